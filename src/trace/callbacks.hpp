#pragma once

#include <functional>
#include <string>

#include "trace/kernel.hpp"

namespace warpstack::trace {

/// Chooses the kernels to keep; an empty filter keeps all. It is asked once for each launch, in order. For a text trace
/// it sees only the header's fields, since a rejected kernel is not parsed.
using KernelFilter = std::function<bool(const Kernel&)>;

/// Hears how much of the input has been read, from 0 to 1.
using ImportProgress = std::function<void(double fraction)>;

/// Hears of something in the input that can be read, but looks wrong.
using ImportWarning = std::function<void(const std::string& message)>;

}  // namespace warpstack::trace
