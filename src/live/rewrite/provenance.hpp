#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "isa/kernel_code.hpp"
#include "live/rewrite/indices.hpp"

namespace warpstack::live {

/// Where the value of each register may have come from, at one place in a kernel. It is a state for `solve_dataflow`.
///
/// An address can lead to a range if it depends on a parameter that points to one, or on a pointer from memory.
/// Whatever is loaded may be a pointer, with one exception: a number that ends up as an offset from a parameter, and
/// that has up to 32 bits unless indices stay in their arrays.
class Provenance {
 public:
  /// `pointers` are the offsets of the parameters that point to a range.
  Provenance(const isa::KernelCode& kernel, std::span<const std::uint32_t> pointers, Indices indices);

  void step(const isa::Decoded& decoded);
  void assume(const isa::Operand& predicate);
  bool merge(const Provenance& other);

  /// Of an instruction that would run next.
  [[nodiscard]] bool may_lead_to_range(const isa::Decoded& decoded) const;

 private:
  /// Each bit says that something may be so.
  using Facts = std::uint8_t;
  /// It depends on a parameter that points to a range.
  static constexpr Facts from_range = 1;
  /// It depends on a load of over 32 bits.
  static constexpr Facts from_pointer = 2;
  /// It depends on a smaller load, or on something that looked like a pointer to a range until it was multiplied.
  static constexpr Facts from_number = 4;
  /// That number has not been scaled since, so it could be the upper half of a pointer.
  static constexpr Facts unscaled = 8;
  /// It is not the upper half of a parameter, plus something.
  static constexpr Facts unanchored = 16;

  /// A predicate and its sense, or `unguarded`.
  using Guard = std::uint8_t;
  static constexpr Guard unguarded = 0;

  struct Place {
    Facts facts = 0;
    /// Compilers use one register for several things at once, each under its own predicate. So this keeps what the last
    /// write left in the lanes that ran it, until their predicate changes.
    Guard guard = unguarded;
    Facts under_guard = 0;

    bool operator==(const Place&) const = default;
  };

  // The registers come first, then the uniform registers, then the words on the stack that registers are spilled to.
  static constexpr std::size_t first_uniform = 256;
  static constexpr std::size_t first_spill = first_uniform + isa::max_uniform_registers;
  static constexpr std::size_t all_places = first_spill + 192;
  static constexpr std::size_t nowhere = all_places;

  static Guard guard_of(const isa::Operand& predicate);
  static Guard guard_of(const isa::Instruction& instruction);
  [[nodiscard]] std::size_t place_of(const isa::Operand& operand, int word) const;
  [[nodiscard]] std::size_t spill_of(const isa::Decoded& decoded, int word) const;

  [[nodiscard]] Facts read(std::size_t place, Guard guard) const;
  [[nodiscard]] Facts read(const isa::Instruction& instruction, const isa::Operand& source, int word) const;
  /// Of one word of an instruction's result.
  [[nodiscard]] Facts result_of(const isa::Decoded& decoded, int word) const;
  void write(std::size_t place, Facts facts, Guard guard);

  const isa::Generation* generation_;
  std::span<const std::uint32_t> pointers_;
  Indices indices_;
  bool follows_spills_;
  std::bitset<all_places> changed_by_calls_;
  std::array<Place, all_places> places_{};
};

}  // namespace warpstack::live
