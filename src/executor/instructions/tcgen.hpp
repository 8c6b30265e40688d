#pragma once

#include <array>

#include "executor/warp.hpp"

/// What the instructions on tensor memory share.
namespace warpstack::executor {

/// The CTAs that an instruction acts in: the warp's own, or its pair from the even rank on.
class CtaGroup {
 public:
  CtaGroup(Warp& warp, bool is_paired) : ctas_{&warp.cta()}, size_(is_paired ? 2 : 1) {
    if (!is_paired) return;
    const std::uint32_t first = warp.cta().rank() & ~1U;
    ctas_ = {warp.cluster().cta_of_rank(first), warp.cluster().cta_of_rank(first + 1)};
    if (ctas_[1] == nullptr)
      throw LaneFault(FaultKind::instruction, 0, "needs a pair of CTAs, and its cluster has none");
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] Cta& operator[](int n) const { return *ctas_.at(n); }
  [[nodiscard]] auto begin() const { return ctas_.begin(); }
  [[nodiscard]] auto end() const { return ctas_.begin() + size_; }

 private:
  std::array<Cta*, 2> ctas_;
  int size_;
};

/// What `tmem[...]` comes to.
inline TensorMemory::Place place_of(const Warp& warp, const AddressOperand& operand) {
  return TensorMemory::Place(warp.word(operand.uniform) + static_cast<std::uint32_t>(operand.offset));
}

}  // namespace warpstack::executor
