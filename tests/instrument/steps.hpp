#pragma once

#include <bit>
#include <map>

#include "trace/trace.hpp"

namespace warpstack::test {

struct SeenStep {
  std::uint32_t pc = 0;
  std::uint32_t mask = 0;
  std::vector<std::uint64_t> addresses;

  bool operator==(const SeenStep&) const = default;
};

/// By CTA and warp.
using WarpSteps = std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<SeenStep>>;

/// Of a trace's last command.
inline WarpSteps steps_in(const trace::Trace& trace) {
  const auto& kernel = std::get<trace::Kernel>(trace.commands().back().action);
  const auto reader = trace.read_kernel(trace.commands().size() - 1);
  std::vector<trace::WarpCursor> cursors(kernel.warps_per_cta());
  WarpSteps steps;
  for (std::uint32_t cta = 0; cta < kernel.traced_ctas; ++cta) {
    reader->open_cta(cta, cursors);
    for (std::uint32_t warp = 0; warp < cursors.size(); ++warp) {
      for (trace::WarpCursor& cursor = cursors[warp]; !cursor.done(); cursor.advance()) {
        const isa::Instruction& instruction = reader->code().instructions[cursor.step().instruction];
        SeenStep& step = steps[{cta, warp}].emplace_back(SeenStep{instruction.pc, cursor.step().mask});
        if (!instruction.has_addresses || step.mask == 0) continue;
        trace::LaneAddresses addresses;
        cursor.read_addresses(addresses);
        for (int n = 0; n < std::popcount(step.mask); ++n) step.addresses.push_back(addresses[n]);
      }
    }
  }
  return steps;
}

}  // namespace warpstack::test
