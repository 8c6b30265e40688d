#pragma once

#include <filesystem>
#include <vector>

#include "trace/callbacks.hpp"

namespace warpstack::trace {

class Trace;

struct ConvertOptions {
  /// An Accel-Sim list gets .tracez kernel files, and not version-5 text.
  bool tracez = false;
  ImportProgress progress;
  ImportWarning warn;
};

/// Rewrites any trace that `Trace::open` reads. The name of `out` chooses the format: `.wst`, or `.g` for an Accel-Sim
/// list with its kernel files beside it. Nothing is written unless all goes well.
void convert(const std::filesystem::path& in, const std::filesystem::path& out, const ConvertOptions& options = {});

/// Writes a .wst of a trace that was put together in memory.
void save(const Trace& trace, const std::filesystem::path& out);

/// Writes one .wst with the commands of each trace in turn. Each keeps streams of its own. `are_whole` says that
/// none has lost anything, even if its file has no end.
void concatenate(const std::vector<std::filesystem::path>& traces, const std::filesystem::path& out,
                 bool are_whole = false);

}  // namespace warpstack::trace
