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

/// `operands` is the byte that names them, at position `at`, and `index` is the next.
HostInstruction with_operands(std::size_t at, std::uint8_t operands, std::uint8_t index, std::size_t constant_bytes) {
  const int mode = operands >> 6;
  const int base = operands & 7;
  if (mode == 0 && base == 5) return {at + 5 + constant_bytes, at + 1};
  const bool has_index = mode != 3 && base == 4;
  const bool has_no_base = mode == 0 && has_index && (index & 7) == 5;
  return {at + (has_index ? 2 : 1) + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0) + constant_bytes};
}

/// It may read past the instruction's end.
std::optional<HostInstruction> decode_padded(const std::array<std::uint8_t, prologue_bytes>& code) {
  const auto is_among = [](std::uint8_t value, std::initializer_list<int> values) {
    return std::ranges::count(values, value) > 0;
  };
  const bool has_prefix = is_among(code[0], {0x66, 0xf3});
  std::size_t at = has_prefix ? 1 : 0;
  const bool is_wide = (code[at] & 0xf8) == 0x48;
  at += (code[at] & 0xf0) == 0x40 ? 1 : 0;
  const std::uint8_t opcode = code[at++];

  if (opcode == 0x0f) {
    const std::uint8_t second = code[at++];
    const bool branches = (second & 0xf0) == 0x80;
    if (branches) return HostInstruction{at + 4, at};
    // Moves that widen, moves and exclusive ors of vectors, and `endbr64` and other no-ops.
    if (!is_among(second, {0xb6, 0xb7, 0xbe, 0xbf, 0x10, 0x11, 0x28, 0x29, 0x6e, 0x6f, 0x57, 0xef, 0x1e, 0x1f}))
      return std::nullopt;
    return with_operands(at, code[at], code[at + 1], 0);
  }
  // Otherwise the prefix would shorten constants. It only pads the wide instructions that find a thread's variables.
  if (has_prefix && !is_wide) return std::nullopt;
  const bool pushes = (opcode & 0xf8) == 0x50;
  const bool loads_constant = (opcode & 0xf8) == 0xb8;
  const bool calls_or_jumps = is_among(opcode, {0xe8, 0xe9});
  if (pushes) return HostInstruction{at};
  if (loads_constant) return HostInstruction{at + (is_wide ? 8 : 4)};
  if (calls_or_jumps) return HostInstruction{at + 4, at};

  const bool is_arithmetic = (opcode & 0xc4) == 0;
  const bool moves_or_tests = is_among(opcode, {0x63, 0x84, 0x85, 0x88, 0x89, 0x8a, 0x8b, 0x8d});
  const std::size_t constant_bytes = is_among(opcode, {0x80, 0x83, 0xc6}) ? 1 : is_among(opcode, {0x81, 0xc7}) ? 4 : 0;
  if (!is_arithmetic && !moves_or_tests && constant_bytes == 0) return std::nullopt;
  return with_operands(at, code[at], code[at + 1], constant_bytes);
}

/// Copies the instructions that a near jump would overwrite, and returns their length.
std::size_t move_prologue(const std::uint8_t* from, std::uint8_t* to) {
  std::size_t moved = 0;
  while (moved < near_jump_bytes) {
    const std::optional<HostInstruction> next = decode_in_prologue({from + moved, prologue_bytes - moved});
    if (!next) throw Failure("it starts with an instruction that cannot be moved");
    std::copy_n(from + moved, next->length, to + moved);
    if (std::int32_t distance = 0; next->distance_at) {
      std::uint8_t* const field = to + moved + *next->distance_at;
      std::memcpy(&distance, field, sizeof distance);
      if (__builtin_add_overflow(distance, from - to, &distance)) throw Failure("no memory is free near its code");
      std::memcpy(field, &distance, sizeof distance);
    }
    moved += next->length;
  }
  return moved;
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

std::optional<HostInstruction> decode_in_prologue(std::span<const std::uint8_t> code) {
  std::array<std::uint8_t, prologue_bytes> padded{};
  std::copy_n(code.begin(), std::min(code.size(), padded.size()), padded.begin());
  const std::optional<HostInstruction> instruction = decode_padded(padded);
  return instruction && instruction->length <= code.size() ? instruction : std::nullopt;
}

void divert(void* function, void* replacement, void*& original) {
#ifndef __x86_64__
  throw Failure("this host is not an x86-64");
#endif
  auto* const code = static_cast<std::uint8_t*>(function);
  const auto page_bytes = static_cast<std::size_t>(::getpagesize());
  std::uint8_t* const page = page_near(code, page_bytes);
  std::uint8_t* const prologue = write_far_jump(page, replacement);
  const std::size_t moved = move_prologue(code, prologue);
  write_far_jump(prologue + moved, code + moved);
  if (::mprotect(page, page_bytes, PROT_READ | PROT_EXEC) != 0) throw Failure("no code may be added to this process");
  original = prologue;
  write_near_jump(code, page, page_bytes);
}

}  // namespace warpstack::instrument
