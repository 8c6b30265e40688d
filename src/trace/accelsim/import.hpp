#pragma once

#include "trace/callbacks.hpp"
#include "trace/source.hpp"
#include "trace/writer.hpp"

namespace warpstack::trace::accelsim {

struct ImportOptions {
  KernelFilter keep;
  ImportProgress progress;
  /// Hears of the warnings that are stored in the trace.
  ImportWarning warn;
  /// Store each kernel's text file and line as its origin. A file that outlives the text should not.
  bool record_origins = false;
};

/// Adds the commands of an Accel-Sim list, or of one kernel file, to `trace`. Throws InputError.
void import_trace(const Source& source, TraceWriter& trace, const ImportOptions& options);

}  // namespace warpstack::trace::accelsim
