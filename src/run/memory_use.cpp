#include "run/memory_use.hpp"

#include <algorithm>

#include "run/address_set.hpp"

namespace warpstack::run {

MemoryUse::MemoryUse(std::span<const trace::Command> commands, std::uint32_t device,
                     std::span<const flash::PlaceRule> rules) {
  using enum trace::Allocation::Kind;
  AddressSet held;
  for (const flash::PlaceRule& rule : rules) {
    if (rule.kind == flash::PlaceRule::Kind::addresses) held.add(rule.least, rule.most - rule.least + 1);
  }
  for (const trace::Command& command : commands) {
    if (command.device != device) continue;
    const bool has_changed = moments_.empty() || moments_.back().after < allocations_.size();
    if (has_changed && std::holds_alternative<trace::Kernel>(command.action))
      moments_.push_back({allocations_.size(), held.bytes()});
    const auto* memory = std::get_if<trace::Allocation>(&command.action);
    if (memory == nullptr) continue;
    allocations_.push_back({*memory});
    if (memory->kind == allocate || memory->kind == tensor) held.add(memory->address, memory->bytes);
    if (memory->kind == managed || (memory->kind == release && memory->name.empty()))
      held.remove(memory->address, memory->bytes);
  }
  if (moments_.empty()) moments_.push_back({allocations_.size(), held.bytes()});
}

MemoryUse::Split MemoryUse::split_by(const gpu::FlashOptions& options) const {
  Split split{.placement = options.placement_of(allocations_)};
  for (const auto [after, bytes] : moments_) {
    split.placement.follow_until(after);
    split.hbm_bytes = std::max(split.hbm_bytes, bytes - std::min(bytes, split.placement.held_bytes()));
  }
  split.placement.follow_until(allocations_.size());
  return split;
}

std::uint64_t MemoryUse::peak_bytes() const { return std::ranges::max(moments_, {}, &Moment::bytes).bytes; }

}  // namespace warpstack::run
