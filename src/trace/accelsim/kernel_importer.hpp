#pragma once

#include "trace/accelsim/kernel_header.hpp"
#include "trace/accelsim/line_reader.hpp"
#include "trace/callbacks.hpp"
#include "trace/writer.hpp"

namespace warpstack::trace::accelsim {

/// Reads the thread blocks or the raw lines that follow a kernel's header. Sets the header's cluster shape, which only
/// they reveal. Throws Malformed.
WrittenKernel import_kernel(LineReader& lines, KernelHeader& header, TraceWriter& trace, const ImportWarning& warn);

}  // namespace warpstack::trace::accelsim
