#include "instrument/host/detour.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/units.hpp"

namespace warpstack::instrument {
namespace {

constexpr std::size_t near_jump_bytes = 5;
/// Whatever is moved ends within this.
constexpr std::size_t prologue_bytes = 24;

/// Of the byte that names an instruction's operands, with the index and displacement that follow it.
std::optional<std::size_t> operand_length(std::uint8_t operands, std::uint8_t index) {
  const int mode = operands >> 6;
  const int base = operands & 7;
  if (mode == 3) return 1;
  const bool is_relative_to_code = mode == 0 && base == 5;
  if (is_relative_to_code) return std::nullopt;
  const bool has_no_base = mode == 0 && base == 4 && (index & 7) == 5;
  return (base == 4 ? 2 : 1) + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

/// A page that a near jump from `code` can reach.
std::uint8_t* page_near(const void* code, std::size_t page_bytes) {
  const Address origin = reinterpret_cast<Address>(code) / page_bytes * page_bytes;
  for (std::uint64_t distance = mib; distance < 2000 * mib; distance += mib) {
    for (const Address place : {origin - distance, origin + distance}) {
      void* const page = ::mmap(reinterpret_cast<void*>(place), page_bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (page == MAP_FAILED) continue;
      const auto got = reinterpret_cast<Address>(page);
      if (std::max(got, origin) - std::min(got, origin) < 2000 * mib) return static_cast<std::uint8_t*>(page);
      ::munmap(page, page_bytes);
    }
  }
  throw Failure("no memory is free near its code");
}

/// Returns its end.
std::uint8_t* write_far_jump(std::uint8_t* at, const void* target) {
  constexpr std::array<std::uint8_t, 6> jump_through_next_word{0xff, 0x25};
  at = std::ranges::copy(jump_through_next_word, at).out;
  std::memcpy(at, static_cast<const void*>(&target), sizeof target);
  return at + sizeof target;
}

/// With one store, so that another thread runs either the old instructions or the jump.
void write_near_jump(std::uint8_t* at, const std::uint8_t* target, std::size_t page_bytes) {
  std::array<std::uint8_t, 8> word{};
  std::memcpy(word.data(), at, word.size());
  const auto distance = static_cast<std::int32_t>(target - (at + near_jump_bytes));
  word[0] = 0xe9;
  std::memcpy(&word[1], &distance, sizeof distance);

  std::uint8_t* const first = at - reinterpret_cast<Address>(at) % page_bytes;
  const auto bytes = static_cast<std::size_t>(at + word.size() - first);
  if (::mprotect(first, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) throw Failure("its code may not be changed");
  std::memcpy(at, word.data(), word.size());
  ::mprotect(first, bytes, PROT_READ | PROT_EXEC);
}

}  // namespace

std::optional<std::size_t> movable_length(std::span<const std::uint8_t> code) {
  const auto byte = [&](std::size_t n) { return n < code.size() ? code[n] : std::uint8_t{0}; };
  const auto within_code = [&](std::size_t length) {
    return length <= code.size() ? std::optional(length) : std::nullopt;
  };
  const bool is_branch_target_mark = byte(0) == 0xf3 && byte(1) == 0x0f && byte(2) == 0x1e && byte(3) == 0xfa;
  if (is_branch_target_mark) return 4;

  const std::size_t prefix = (byte(0) & 0xf0) == 0x40 ? 1 : 0;
  const std::uint8_t opcode = byte(prefix);
  const bool pushes = (opcode & 0xf8) == 0x50;
  const bool loads_constant = (opcode & 0xf8) == 0xb8;
  if (pushes) return within_code(prefix + 1);
  if (loads_constant) return within_code(prefix + 1 + (prefix == 1 && (byte(0) & 8) != 0 ? 8 : 4));

  // Moves, address arithmetic, tests and exclusive ors; then arithmetic and stores with a constant.
  constexpr std::array<std::uint8_t, 6> plain{0x89, 0x8b, 0x63, 0x8d, 0x85, 0x31};
  const std::size_t constant = opcode == 0x83 || opcode == 0xc6 ? 1 : opcode == 0x81 || opcode == 0xc7 ? 4 : 0;
  const std::optional<std::size_t> operands = operand_length(byte(prefix + 1), byte(prefix + 2));
  if (!operands || (constant == 0 && std::ranges::count(plain, opcode) == 0)) return std::nullopt;
  return within_code(prefix + 1 + *operands + constant);
}

void divert(void* function, void* replacement, void*& original) {
#ifndef __x86_64__
  throw Failure("this host is not an x86-64");
#endif
  auto* const code = static_cast<std::uint8_t*>(function);
  std::size_t moved = 0;
  while (moved < near_jump_bytes) {
    const std::optional<std::size_t> length = movable_length({code + moved, prologue_bytes - moved});
    if (!length) throw Failure("it starts with an instruction that cannot be moved");
    moved += *length;
  }

  const auto page_bytes = static_cast<std::size_t>(::getpagesize());
  std::uint8_t* const page = page_near(code, page_bytes);
  std::uint8_t* const prologue = write_far_jump(page, replacement);
  write_far_jump(std::copy_n(code, moved, prologue), code + moved);
  if (::mprotect(page, page_bytes, PROT_READ | PROT_EXEC) != 0) throw Failure("no code may be added to this process");
  original = prologue;
  write_near_jump(code, page, page_bytes);
}

}  // namespace warpstack::instrument
