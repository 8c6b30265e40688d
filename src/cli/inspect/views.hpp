#pragma once

#include <optional>

#include "base/text_sink.hpp"
#include "cli/inspect/warp_walk.hpp"
#include "trace/trace.hpp"

namespace warpstack::cli {

/// What to show of each kernel besides its launch.
struct Listings {
  bool code = false;
  /// With the code, how often each instruction ran.
  bool counts = false;
  bool waits = false;
  bool paths = false;
  std::optional<WarpPlace> warp;

  [[nodiscard]] bool any() const { return code || waits || paths || warp; }
};

void write_trace_text(const trace::Trace& trace, const Listings& listings, const TextSink& out);
void write_trace_json(const trace::Trace& trace, const Listings& listings, const TextSink& out);

}  // namespace warpstack::cli
