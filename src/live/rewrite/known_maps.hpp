#pragma once

#include <compare>
#include <cstdint>

namespace warpstack::live {

/// What the host has found out about the tensor maps among a launch's parameters. Bit n stands for one that starts
/// `n × alignment` bytes into the launch's constants.
struct KnownMaps {
  static constexpr std::uint32_t alignment = 64;
  static constexpr std::uint32_t count = 64;

  /// The bit for the map at an offset, or none.
  static std::uint64_t bit_of(std::uint32_t place) {
    return place % alignment == 0 && place / alignment < count ? std::uint64_t{1} << place / alignment : 0;
  }

  std::uint64_t in_flash = 0;
  std::uint64_t outside = 0;

  auto operator<=>(const KnownMaps&) const = default;
};

}  // namespace warpstack::live
