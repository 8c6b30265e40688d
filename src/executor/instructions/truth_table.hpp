#pragma once

#include <array>
#include <cstdint>

#include "executor/lanes.hpp"

namespace warpstack::executor {

/// Any function of three bits, as the immediate of `LOP3` gives it.
class TruthTable {
 public:
  /// It is kept as an exclusive or of products, which needs no branch.
  explicit TruthTable(std::int64_t rows) {
    rows ^= (rows & 0x55) << 1;
    rows ^= (rows & 0x33) << 2;
    rows ^= (rows & 0x0f) << 4;
    for (std::size_t n = 0; n < terms_.size(); ++n) terms_.at(n) = (rows >> n & 1) != 0 ? ~0U : 0;
  }

  template <class Bits>
  HWY_INLINE Bits operator()(const Bits& a, const Bits& b, const Bits& c) const {
    const auto of_b_and_c = [&](std::size_t n) {
      return (c & terms_[n + 1]) ^ terms_[n] ^ (b & ((c & terms_[n + 3]) ^ terms_[n + 2]));
    };
    return of_b_and_c(0) ^ (a & of_b_and_c(4));
  }

 private:
  std::array<std::uint32_t, 8> terms_{};
};

}  // namespace warpstack::executor
