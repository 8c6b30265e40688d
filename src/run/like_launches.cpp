#include "run/like_launches.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace warpstack::run {

std::uint64_t function_key(const trace::Kernel& kernel, const trace::Code& code) {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
  std::uint64_t key = std::hash<std::string>()(kernel.name);
  for (const isa::Instruction& instruction : code.instructions)
    key = (std::rotl(key, 5) ^
           (std::uint64_t{instruction.pc} << 8 | static_cast<std::uint64_t>(instruction.opcode.op_class()))) *
          odd;
  return key;
}

std::string likeness_of(const trace::Kernel& kernel) {
  return fmt::format("{} {} {}", kernel.grid.text(), kernel.block.text(), kernel.name);
}

std::vector<LikeLaunches> group_like_launches(const trace::Trace& trace, std::span<const KernelResult> kernels) {
  std::vector<LikeLaunches> groups;
  std::unordered_map<std::string, std::size_t> positions;
  for (const KernelResult& kernel : kernels) {
    const auto [entry, is_new] = positions.try_emplace(likeness_of(trace.kernel_at(kernel.command)), groups.size());
    LikeLaunches& group = is_new ? groups.emplace_back() : groups[entry->second];
    group.kernels.push_back(&kernel);
    group.duration += kernel.figures.duration;
  }
  std::ranges::stable_sort(groups, std::greater(), &LikeLaunches::duration);
  return groups;
}

}  // namespace warpstack::run
