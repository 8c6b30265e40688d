#include "cli/inspect/warp_walk.hpp"

#include <bit>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text_table.hpp"
#include "trace/launches.hpp"

namespace warpstack::cli {

void refuse_missing_warp(const trace::Trace& trace, WarpPlace place) {
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    if (place.cta < kernel.traced_ctas && place.warp < kernel.warps_per_cta()) continue;
    throw InputError("kernel {} has no warp {} in CTA {}: it has {} of {}, counted from 0", kernel.id, place.warp,
                     place.cta, counted(kernel.traced_ctas, "CTA"), counted(kernel.warps_per_cta(), "warp"));
  }
}

void walk_warp(trace::KernelReader& reader, const trace::Kernel& kernel, WarpPlace place,
               const std::function<void(const Execution&)>& visit) {
  std::vector<trace::WarpCursor> warps(kernel.warps_per_cta());
  reader.open_cta(place.cta, warps);
  for (trace::WarpCursor& cursor = warps.at(place.warp); !cursor.done(); cursor.advance()) {
    Execution execution{.step = cursor.step()};
    const isa::Instruction& instruction = reader.code().instructions[execution.step.instruction];
    if (instruction.has_addresses && execution.step.mask != 0) {
      trace::LaneAddresses lanes;
      cursor.read_addresses(lanes);
      for (int n = 0; n < std::popcount(execution.step.mask); ++n) execution.addresses.push_back(lanes[n]);
    }
    if (instruction.has_values) cursor.read_values(execution.values);
    visit(execution);
  }
}

std::vector<std::uint64_t> count_executions(trace::KernelReader& reader, const trace::Kernel& kernel) {
  std::vector<std::uint64_t> counts(reader.code().instructions.size());
  std::vector<trace::WarpCursor> warps(kernel.warps_per_cta());
  for (std::uint64_t cta = 0; cta < kernel.traced_ctas; ++cta) {
    reader.open_cta(cta, warps);
    for (trace::WarpCursor& cursor : warps) {
      for (; !cursor.done(); cursor.advance()) ++counts[cursor.step().instruction];
    }
  }
  return counts;
}

std::vector<Path> find_paths(trace::KernelReader& reader, const trace::Kernel& kernel) {
  std::vector<Path> paths;
  std::unordered_map<std::uint64_t, std::size_t> positions;
  std::vector<trace::WarpCursor> warps(kernel.warps_per_cta());
  for (std::uint64_t cta = 0; cta < kernel.traced_ctas; ++cta) {
    reader.open_cta(cta, warps);
    for (std::uint32_t warp = 0; warp < warps.size(); ++warp) {
      Path path;
      for (trace::WarpCursor& cursor = warps[warp]; !cursor.done(); cursor.advance(), ++path.steps) {
        const std::uint64_t pc = reader.code().instructions[cursor.step().instruction].pc;
        path.digest = (std::rotl(path.digest, 29) ^ pc << 32 ^ cursor.step().mask) * 0x9e3779b97f4a7c15;
      }
      const auto [found, is_new] = positions.try_emplace(path.digest, paths.size());
      if (is_new) paths.push_back(path);
      paths[found->second].warps.push_back({cta, warp});
    }
  }
  return paths;
}

}  // namespace warpstack::cli
