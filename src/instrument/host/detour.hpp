#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

/// Diverts a function of the host's. This reaches all its callers, however they are linked to it.
namespace warpstack::instrument {

/// The length of the x86-64 instruction that the bytes start with, if it is of a kind that starts functions, and means
/// the same at another address.
std::optional<std::size_t> movable_length(std::span<const std::uint8_t> code);

/// From now on a call of `function` runs `replacement`. Before that, `original` is set to something that does what the
/// function did. Throws Failure, and leaves the function as it was, if its first instructions cannot be moved.
void divert(void* function, void* replacement, void*& original);

}  // namespace warpstack::instrument
