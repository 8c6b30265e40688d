#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

/// Diverts a function of the host's. This reaches all its callers, however they are linked to it.
namespace warpstack::instrument {

/// An instruction of x86-64.
struct HostInstruction {
  std::size_t length = 0;
  /// Where it has 32 bits that count from its own end, and so must change if it moves.
  std::optional<std::size_t> distance_at;

  bool operator==(const HostInstruction&) const = default;
};

/// The instruction that the bytes start with, if it is of a kind that starts functions.
std::optional<HostInstruction> decode_in_prologue(std::span<const std::uint8_t> code);

/// From now on a call of `function` runs `replacement`. Before that, `original` is set to something that does what the
/// function did. Throws Failure, and leaves the function as it was, if its first instructions cannot be moved.
void divert(void* function, void* replacement, void*& original);

}  // namespace warpstack::instrument
