#pragma once

#include <cstddef>
#include <cstdint>

#include "trace/kernel.hpp"

/// What a trace may hold. Each limit is far above real use, and keeps a bad file from taking all memory.
namespace warpstack::trace {

inline constexpr std::uint64_t max_block_threads = 32 * kib;
inline constexpr std::size_t max_static_instructions = 1 * mib;
inline constexpr std::size_t max_values_per_step = 1 * mib;
/// Of one TMA copy. None that fits shared memory comes near it.
inline constexpr std::int64_t max_copy_bytes = 16 * mib;
inline constexpr std::size_t max_commands = 16 * mib;
inline constexpr std::size_t max_devices = 4 * kib;
inline constexpr std::uint32_t max_ranks = 1 * mib;
inline constexpr std::uint64_t max_collective_bytes = std::uint64_t{1} << 40;
/// Later ones are not shown.
inline constexpr std::size_t max_warnings = 100;

/// Each throws Malformed if no launch could have that shape.
void check_grid(const Dim3& grid);
void check_block(const Dim3& block);
void check_cta(const Dim3& coordinate, const Dim3& grid);

}  // namespace warpstack::trace
