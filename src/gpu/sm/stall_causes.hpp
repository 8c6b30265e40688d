#pragma once

#include <array>
#include <optional>
#include <vector>

#include "gpu/sm/warp.hpp"

namespace warpstack::gpu {

/// Tells which access to memory a warp has waited for.
class StallCauses {
 public:
  void forget(int slot) { accesses_[slot].clear(); }

  /// The warp's instruction will have its result, or have read its sources, at that time.
  void note(int slot, const Warp& warp, const Operation& operation, Wait ends) {
    const std::span<const Operation> code = warp.launch->program.operations();
    std::size_t position = warp.launch->program.position_of(operation);
    // A commit only stands for the copies before it.
    if (operation.action == Action::async_commit) {
      std::size_t copy = position;
      while (copy > 0 && code[copy].action != Action::async_copy) --copy;
      if (code[copy].action == Action::async_copy) position = copy;
    }
    accesses_[slot].push_back({position, ends});
  }

  /// For a warp that issues now: the position in its code of the access that ended last in its wait, if one did.
  std::optional<std::size_t> take_cause(int slot, const Warp& warp, Cycle now) {
    std::optional<Access> latest;
    for (const Access& access : accesses_[slot]) {
      const bool fits = access.ends.reason() == warp.ready.reason() && access.ends.until() <= warp.ready.until();
      if (fits && (!latest || access.ends.until() >= latest->ends.until())) latest = access;
    }
    std::erase_if(accesses_[slot], [now](const Access& access) { return access.ends.until() <= now; });
    return latest ? std::optional(latest->position) : std::nullopt;
  }

  void serialize(auto& archive) { archive(accesses_); }

 private:
  struct Access {
    std::size_t position = 0;
    Wait ends;
  };

  std::array<std::vector<Access>, most_warps_per_sm> accesses_;
};

}  // namespace warpstack::gpu
