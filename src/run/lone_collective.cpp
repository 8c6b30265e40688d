#include "run/lone_collective.hpp"

#include "gpu/replay.hpp"
#include "run/tally.hpp"
#include "trace/limits.hpp"
#include "trace/writer.hpp"

namespace warpstack::run {

CollectiveResult time_collective(trace::Collective collective, std::uint32_t gpus, const gpu::Settings& machine) {
  collective.source = trace::max_collective_bytes;
  collective.destination = 2 * trace::max_collective_bytes;
  const trace::Trace calls = trace::Trace::written_by("collective", [&](trace::TraceWriter& writer) {
    writer.add_group({.id = collective.group, .size = gpus});
    for (int call = 0; call < 2; ++call) writer.add({.action = collective});
  });
  // What they leave in L2 is nobody's concern, and takes long to put there.
  gpu::Settings forgetful = machine;
  forgetful.l2.keeps_copies = false;
  Tally tally(calls, forgetful);
  gpu::replay(calls, forgetful, {}, {.communicated = [&](const gpu::CollectiveRun& run) { tally.add(run); }});
  const Time end = tally.end();
  return std::move(tally).finish(end).communication.collectives.at(1);
}

double bus_factor(trace::Collective::Kind kind, std::uint32_t gpus) {
  using enum trace::Collective::Kind;
  if (kind == broadcast || kind == reduce || kind == send_receive) return 1;
  return (kind == all_reduce ? 2.0 : 1.0) * (gpus - 1) / gpus;
}

}  // namespace warpstack::run
