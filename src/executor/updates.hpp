#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/units.hpp"

namespace warpstack::executor {

/// What an atomic instruction does to memory.
struct Update {
  enum class Kind : std::uint8_t {
    add,
    min,
    max,
    increment,
    decrement,
    bit_and,
    bit_or,
    bit_xor,
    exchange,
    compare_and_swap
  };
  enum class Type : std::uint8_t { u8, u16, u32, s32, u64, s64, b128, half, bfloat, f32, f32_flushed, f64 };

  /// Several elements may lie side by side.
  Update(Kind kind, Type type, int elements = 1);

  /// The operand of a compare-and-swap is the value expected, and then the new one. `old` may be null. If
  /// `concurrent`, the host's threads may be using the same memory.
  void apply(std::byte* place, const std::byte* operand, std::byte* old, bool concurrent) const;

  void (*combine)(std::byte* value, const std::byte* operand) = nullptr;
  std::int16_t element_bytes = 0;
  std::int16_t bytes = 0;
};

/// A cluster's writes to global memory that other clusters may be watching or adding to. They wait here for its turn,
/// so that their order does not depend on the host's threads.
class UpdateQueue {
 public:
  void add(const Update& update, Address address, std::byte* place, const std::byte* operand);
  void apply_all(bool concurrent);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] bool full() const { return entries_.size() >= 2048; }
  [[nodiscard]] bool may_touch(Address first, Address end) const { return first < end_ && first_ < end; }

 private:
  struct Entry {
    Update update;
    std::byte* place = nullptr;
    std::array<std::byte, 16> operand{};
  };

  std::vector<Entry> entries_;
  Address first_ = ~Address{0};
  Address end_ = 0;
};

}  // namespace warpstack::executor
