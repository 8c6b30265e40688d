#pragma once

#include <filesystem>

#include "trace/callbacks.hpp"
#include "trace/trace.hpp"

namespace warpstack::trace::accelsim {

/// Writes the list `list`, and a version-5 .traceg or a .tracez beside it for each kernel. What the format has no place
/// for is left out; a kernel that would lose its TMA or mbarrier operands is refused.
void export_trace(const Trace& trace, const std::filesystem::path& list, bool tracez, const ImportProgress& progress);

}  // namespace warpstack::trace::accelsim
