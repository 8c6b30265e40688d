#pragma once

#include <filesystem>
#include <vector>

#include "trace/callbacks.hpp"

namespace warpstack::trace {

struct ConvertOptions {
  /// An Accel-Sim list gets .tracez kernel files, and not version-5 text.
  bool tracez = false;
  ImportProgress progress;
  ImportWarning warn;
};

/// Rewrites any trace that `Trace::open` reads. The name of `out` chooses the format: `.wst`, or `.g` for an Accel-Sim
/// list with its kernel files beside it. Nothing is written unless all goes well.
void convert(const std::filesystem::path& in, const std::filesystem::path& out, const ConvertOptions& options = {});

/// Writes one .wst with the commands of each trace in turn. Each keeps streams of its own. `are_whole` says that
/// none has lost anything, even if its file has no end.
void concatenate(const std::vector<std::filesystem::path>& traces, const std::filesystem::path& out,
                 bool are_whole = false);

}  // namespace warpstack::trace
