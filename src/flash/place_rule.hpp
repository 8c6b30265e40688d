#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace warpstack::flash {

/// Chooses memory that is to live in flash. docs/guides/flash.md gives the forms.
struct PlaceRule {
  enum class Kind : std::uint8_t { addresses, size, order, name };

  /// Throws `InputError`.
  static PlaceRule parse(std::string_view text);

  /// `number` counts a program's allocations from 1.
  [[nodiscard]] bool chooses_allocation(std::uint64_t number, std::uint64_t bytes) const;
  [[nodiscard]] bool chooses_name(const std::string& name) const;

  Kind kind = Kind::name;
  std::string text;
  /// Of the address, size or number. Both are included.
  std::uint64_t least = 0;
  std::uint64_t most = ~std::uint64_t{0};
  /// This much of each range that it chooses is in flash, at the range's end. `text` does not include it.
  double share = 1;
  /// What it chooses stays in HBM while there is room, so its share has yet to be worked out.
  bool fills_hbm_first = false;
  /// Its share was worked out for a whole program, of which a trace may hold only a part.
  bool is_planned = false;
};

}  // namespace warpstack::flash
