#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "trace/trace.hpp"

namespace warpstack::test {

struct SeenStep {
  std::uint32_t pc = 0;
  std::uint32_t mask = 0;
  std::vector<std::uint64_t> addresses;
  std::vector<std::uint64_t> values;

  bool operator==(const SeenStep&) const = default;
};

/// By the CTA's number in the grid, and by warp.
using WarpSteps = std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<SeenStep>>;

/// Empty if there is none.
inline std::string first_difference(const WarpSteps& ours, const WarpSteps& theirs) {
  if (ours.size() != theirs.size()) return fmt::format("{} warps, not {}", ours.size(), theirs.size());
  const auto text = [](auto step, auto end) {
    if (step == end) return std::string("the end");
    return fmt::format("{:#x} in {:#x} at [{:#x}] with [{:#x}]", step->pc, step->mask, fmt::join(step->addresses, " "),
                       fmt::join(step->values, " "));
  };
  for (const auto& [place, steps] : ours) {
    const std::vector<SeenStep>& others = theirs.at(place);
    if (steps == others) continue;
    const auto [one, other] = std::ranges::mismatch(steps, others);
    return fmt::format("warp {}.{} has {}, not {}", place.first, place.second, text(one, steps.end()),
                       text(other, others.end()));
  }
  return "";
}

/// Of a trace's last command.
inline WarpSteps steps_in(const trace::Trace& trace) {
  const auto& kernel = std::get<trace::Kernel>(trace.commands().back().action);
  const auto reader = trace.read_kernel(trace.commands().size() - 1);
  std::vector<trace::WarpCursor> cursors(kernel.warps_per_cta());
  WarpSteps steps;
  for (std::uint32_t cta = 0; cta < kernel.traced_ctas; ++cta) {
    reader->open_cta(cta, cursors);
    const auto number = static_cast<std::uint32_t>(kernel.grid.index_of(reader->cta_coordinate(cta)));
    for (std::uint32_t warp = 0; warp < cursors.size(); ++warp) {
      for (trace::WarpCursor& cursor = cursors[warp]; !cursor.done(); cursor.advance()) {
        const isa::Instruction& instruction = reader->code().instructions[cursor.step().instruction];
        SeenStep& step = steps[{number, warp}].emplace_back(SeenStep{instruction.pc, cursor.step().mask});
        if (instruction.has_addresses && step.mask != 0) {
          trace::LaneAddresses addresses;
          cursor.read_addresses(addresses);
          for (int n = 0; n < std::popcount(step.mask); ++n) step.addresses.push_back(addresses[n]);
        }
        if (instruction.has_values) cursor.read_values(step.values);
      }
    }
  }
  return steps;
}

}  // namespace warpstack::test
