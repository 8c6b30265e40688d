#include "tracer/session/ranks.hpp"

#include <array>
#include <charconv>
#include <utility>

#include "base/process.hpp"
#include "trace/limits.hpp"

namespace warpstack::tracer {
namespace {

std::optional<std::uint32_t> number_in(const char* variable) {
  const std::string text = environment(variable);
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<Membership> membership_from_environment() {
  // Each may be started by those after it.
  constexpr std::array launchers{std::pair("RANK", "WORLD_SIZE"),
                                 std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                 std::pair("PMI_RANK", "PMI_SIZE"), std::pair("SLURM_PROCID", "SLURM_NTASKS")};
  for (const auto& [rank_variable, size_variable] : launchers) {
    const std::optional<std::uint32_t> rank = number_in(rank_variable);
    const std::uint32_t size = number_in(size_variable).value_or(0);
    if (rank && *rank < size && size > 1 && size <= trace::max_ranks) return Membership{*rank, size};
  }
  return std::nullopt;
}

void Ranks::note_collective(std::uint32_t device, Membership membership) {
  Membership& largest = in_largest_group_.try_emplace(device, membership).first->second;
  if (membership.size > largest.size) largest = membership;
}

std::optional<std::uint32_t> Ranks::of(std::uint32_t device) const {
  if (in_largest_group_.empty())
    return of_process_ && device == first_with_kernel_ ? std::optional(of_process_->member) : std::nullopt;
  const auto largest = in_largest_group_.find(device);
  if (largest == in_largest_group_.end()) return std::nullopt;
  const bool is_the_process = of_process_ && in_largest_group_.size() == 1 && of_process_->size >= largest->second.size;
  return is_the_process ? of_process_->member : largest->second.member;
}

}  // namespace warpstack::tracer
