#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "trace/malformed.hpp"

namespace warpstack::trace::native {

static_assert(std::endian::native == std::endian::little, "fixed-size fields are copied as they lie in memory");

/// It is never inlined, to keep the decoders small.
[[noreturn, gnu::noinline]] inline void damaged(std::string_view what) {
  throw Malformed("the file is damaged: {}", what);
}

/// Takes bytes as a string does, in room that is known to be there.
struct ByteCursor {
  void push_back(char byte) { *next++ = byte; }
  void append(std::string_view bytes) { next += bytes.copy(next, bytes.size()); }

  char* next;
};

inline constexpr std::size_t longest_varint = 10;

void put_byte(auto& out, unsigned byte) { out.push_back(static_cast<char>(byte)); }

/// Seven bits to a byte, lowest first; the top bit says that more follow.
void put_varint(auto& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) put_byte(out, value | 0x80);
  put_byte(out, value);
}

/// The same. Numbers of one and two bytes often come in no order, so it takes no branch between them.
inline void put_varint(ByteCursor& out, std::uint64_t value) {
  for (; value >= 0x4000; value >>= 7) put_byte(out, value | 0x80);
  const unsigned goes_on = value >= 0x80 ? 1 : 0;
  const auto both = static_cast<std::uint16_t>((value & 0x7f) | goes_on << 7 | value >> 7 << 8);
  std::memcpy(out.next, &both, sizeof both);
  out.next += 1 + goes_on;
}

/// A difference modulo 2^64, short when it is near zero on either side.
void put_delta(auto& out, std::uint64_t delta) { put_varint(out, (delta << 1) ^ (0 - (delta >> 63))); }

template <class Fixed>
std::string_view fixed_bytes(const Fixed& value) {
  static_assert(std::has_unique_object_representations_v<Fixed>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void put_fixed(auto& out, const auto& value) { out.append(fixed_bytes(value)); }

/// Reads what the `put_` functions wrote, and throws Malformed rather than pass the end.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(std::string_view bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  [[nodiscard]] bool empty() const { return next_ == end_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - next_); }

  std::uint8_t byte() {
    if (empty()) damaged("a record ends early");
    return static_cast<std::uint8_t>(*next_++);
  }

  std::uint64_t varint() {
    std::uint64_t value = byte();
    if (value < 0x80) return value;
    value &= 0x7f;
    for (int shift = 7; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      value |= (part & 0x7f) << shift;
      if (part < 0x80) return value;
    }
    damaged("a number is too long");
  }

  std::uint64_t delta() {
    const std::uint64_t folded = varint();
    return (folded >> 1) ^ (0 - (folded & 1));
  }

  /// The length of a list whose items take at least a byte each.
  std::size_t count(std::size_t limit) {
    const std::uint64_t items = varint();
    if (items > limit || items > size()) damaged("a list is too long");
    return items;
  }

  std::string_view bytes(std::uint64_t length) {
    if (length > size()) damaged("a record ends early");
    next_ += length;
    return {next_ - length, length};
  }

  template <class Fixed>
  Fixed fixed() {
    Fixed value{};
    const std::string_view stored = bytes(sizeof value);
    std::memcpy(&value, stored.data(), stored.size());
    return value;
  }

 private:
  const char* next_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace warpstack::trace::native
