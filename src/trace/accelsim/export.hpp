#pragma once

#include <filesystem>

#include "trace/trace.hpp"

namespace warpstack::trace::accelsim {

struct ExportOptions {
  /// Kernel files are Accel-Sim 2.0's .tracez, and not version-5 text.
  bool tracez = false;
  ImportProgress progress;
  /// Hears of what the text cannot hold, where that changes the trace's timing.
  ImportWarning warn;
};

/// Writes the list, and a file for each kernel beside it. Throws InputError for a trace of several GPUs, and for a
/// kernel that would lose its TMA or mbarrier operands.
void export_trace(const Trace& trace, const std::filesystem::path& list, const ExportOptions& options);

}  // namespace warpstack::trace::accelsim
