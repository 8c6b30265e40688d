#pragma once

#include <bitset>
#include <cstdint>

#include "sass/assembler.hpp"
#include "sass/kernel_code.hpp"

namespace warpstack::probe {

/// A warpgroup MMA goes on using its registers while later instructions run.
std::bitset<512> registers_in_background(const sass::KernelCode& kernel);

/// The registers that inserted code may use. Many kernels have none to spare, so they are borrowed: `enter` saves them
/// just below the thread's stack, and `leave` puts them back.
class Scratch {
 public:
  static constexpr std::uint32_t stack_bytes = 48;

  /// Throws InputError if the kernel leaves no room.
  explicit Scratch(const sass::KernelCode& kernel);

  /// Four registers in a row, aligned for a 128-bit access.
  sass::Register quad;
  /// Two, aligned for an address.
  sass::Register pair;
  sass::Register single;
  /// Between `enter` and `leave` it holds the program's predicates, and all predicates are free to use.
  sass::Register predicates;

  /// How many registers a thread must have.
  [[nodiscard]] std::uint32_t registers_needed() const;

  void enter(sass::Assembler& code) const;
  void leave(sass::Assembler& code) const;
  /// Gets the value that the program has in a register, borrowed or not.
  void read(sass::Assembler& code, sass::Register to, sass::Register programs) const;

  /// Keeps one value in memory, even from one `enter` to the next.
  static void stash(sass::Assembler& code, sass::Register value);
  static void recall(sass::Assembler& code, sass::Register to);
};

}  // namespace warpstack::probe
