#pragma once

#include <cstdint>

namespace warpstack::live {

/// What a number of 64 bits can do that a kernel loads, scales and adds to a pointer among its parameters.
enum class Indices : std::uint8_t { may_leave_array, stay_in_array };

}  // namespace warpstack::live
