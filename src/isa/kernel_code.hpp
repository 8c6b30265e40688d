#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "isa/cubin.hpp"
#include "isa/decoded.hpp"
#include "isa/disassembler.hpp"

namespace warpstack::isa {

/// A kernel's decoded machine code, and that of the functions in its module that it may call.
struct KernelCode {
  /// The part of `code` that comes from one section of the cubin.
  struct Section {
    std::size_t index = 0;
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };

  const Generation* generation = nullptr;
  /// The kernel's position in `Cubin::symbols`.
  std::size_t symbol = 0;
  std::vector<Decoded> code;
  /// The kernel's own comes first.
  std::vector<Section> sections;
  /// For each instruction, whether a branch, call or jump table leads to it.
  std::vector<bool> is_target;
  std::vector<std::string> source_files;
  /// Functions that the code names and the driver supplies, such as `vprintf`.
  std::vector<std::string> external_calls;
  /// The module keeps absolute pointers to its functions in variables, and the code calls through pointers.
  bool calls_stored_pointers = false;

  /// Whether any of its opcodes `is` one of these.
  [[nodiscard]] bool uses(auto... kinds) const {
    return std::ranges::any_of(code, [&](const Decoded& one) { return one.instruction.opcode.is(kinds...); });
  }
};

/// Finding them takes the disassembler longer than the code does.
enum class SourceLines : std::uint8_t { wanted, unwanted };

/// Throws InputError if the cubin is damaged, lacks the kernel or is for a generation with no table.
KernelCode read_kernel(const Cubin& cubin, std::string_view name, const Disassembler& disassembler,
                       SourceLines lines = SourceLines::wanted);

}  // namespace warpstack::isa
