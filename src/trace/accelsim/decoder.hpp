#pragma once

#include <cstdint>
#include <span>

namespace warpstack::trace::accelsim {

/// Gives the text that a compressed file stands for.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Returns the number of bytes put in `out`, which is 0 only at the end. Throws Malformed.
  virtual std::size_t read(std::span<char> out) = 0;
  /// How far it has come in the file.
  [[nodiscard]] virtual std::uint64_t consumed() const = 0;
};

}  // namespace warpstack::trace::accelsim
