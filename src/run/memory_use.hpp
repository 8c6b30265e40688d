#pragma once

#include <span>
#include <vector>

#include "gpu/tier/flash_tier.hpp"

namespace warpstack::run {

/// The memory that a program holds on one GPU whenever it runs a kernel: its allocations, any tensors outside them, as
/// `--repeat` makes, and the ranges of addresses that rules name. Managed memory can spill to the host, and is left
/// out.
class MemoryUse {
 public:
  MemoryUse(std::span<const trace::Command> commands, std::uint32_t device, std::span<const flash::PlaceRule> rules);

  struct Split {
    /// The most that is outside the flash at any time.
    std::uint64_t hbm_bytes = 0;
    /// At the end of the program. It points to the options and to this `MemoryUse`.
    gpu::FlashPlacement placement;
  };
  [[nodiscard]] Split split_by(const gpu::FlashOptions& options) const;

  [[nodiscard]] std::uint64_t peak_bytes() const;
  [[nodiscard]] const std::vector<trace::Command>& allocations() const { return allocations_; }

 private:
  struct Moment {
    /// How many of `allocations_` came before it.
    std::size_t after = 0;
    std::uint64_t bytes = 0;
  };

  std::vector<trace::Command> allocations_;
  /// There is at least one.
  std::vector<Moment> moments_;
};

}  // namespace warpstack::run
