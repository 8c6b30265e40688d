#pragma once

#include <cstdint>
#include <optional>

#include "isa/assembler.hpp"
#include "isa/kernel_code.hpp"

namespace warpstack::instrument {

/// A warpgroup MMA goes on using its registers while later instructions run.
isa::RegisterSet warpgroup_mma_registers(const isa::KernelCode& kernel);

/// Whether an instruction that writes a register takes the top of the stack for it.
bool loads_stack_top(const isa::Generation& generation, const isa::Instruction& instruction);

/// The registers that inserted code may use. Many kernels have none to spare, so they are borrowed: `enter` saves them
/// just below the thread's stack, and `leave` puts them back.
class Scratch {
 public:
  static constexpr std::uint32_t stack_bytes = 48;

  /// Throws InputError if the kernel leaves no room.
  explicit Scratch(const isa::KernelCode& kernel);

  /// Four registers in a row, aligned for a 128-bit access.
  isa::Register quad;
  /// Two, aligned for an address.
  isa::Register pair;
  isa::Register single;
  /// Between `enter` and `leave` it holds the program's predicates, and all predicates are free to use.
  isa::Register predicates;
  /// Holds the top of the stack, if the kernel has other uses for R1.
  std::optional<isa::Uniform> uniform_stack;

  /// How many registers a thread must have.
  [[nodiscard]] std::uint32_t registers_needed() const;

  void enter(isa::Assembler& code) const;
  void leave(isa::Assembler& code) const;
  /// Gets the value that the program has in a register, borrowed or not.
  void read(isa::Assembler& code, isa::Register to, isa::Register original) const;

  /// Keeps one value in memory, even from one `enter` to the next.
  void spill(isa::Assembler& code, isa::Register value) const;
  void reload(isa::Assembler& code, isa::Register to) const;

 private:
  void store(isa::Assembler& code, isa::Assembler::Size size, std::int32_t slot, isa::Register value) const;
  void load(isa::Assembler& code, isa::Assembler::Size size, isa::Register to, std::int32_t slot) const;
};

}  // namespace warpstack::instrument
