#pragma once

#include "flash/layout.hpp"

namespace warpstack::flash {

/// Device code cannot use `Time`. This is the type of CUDA's 64-bit signed atomics.
using Picoseconds = long long;

/// The few operations by which the fast model changes its state. On a GPU each is one atomic instruction, with no lock
/// and no retry, so that thousands of warps can share a model. On the host one thread owns it.
///
/// Each returns the value from before.
namespace cell {

#ifdef __CUDA_ARCH__
WARPSTACK_HOST_DEVICE inline unsigned long long* bits(long long* cell) {
  return reinterpret_cast<unsigned long long*>(cell);
}
WARPSTACK_HOST_DEVICE inline long long add(long long* cell, long long amount) { return atomicAdd(bits(cell), amount); }
WARPSTACK_HOST_DEVICE inline long long exchange(long long* cell, long long value) {
  return atomicExch(bits(cell), value);
}
WARPSTACK_HOST_DEVICE inline long long raise(long long* cell, long long value) { return atomicMax(cell, value); }
/// As `raise`, without an answer that could hold the thread up.
WARPSTACK_HOST_DEVICE inline void keep_later(long long* cell, long long value) {
  asm volatile("red.global.max.s64 [%0], %1;" ::"l"(__cvta_generic_to_global(cell)), "l"(value) : "memory");
}
WARPSTACK_HOST_DEVICE inline long long set_bits(long long* cell, long long mask) { return atomicOr(bits(cell), mask); }
WARPSTACK_HOST_DEVICE inline int count_bits(long long mask) { return __popcll(mask); }
#else
WARPSTACK_HOST_DEVICE inline long long exchange(long long* cell, long long value) {
  const long long before = *cell;
  *cell = value;
  return before;
}
WARPSTACK_HOST_DEVICE inline long long add(long long* cell, long long amount) { return exchange(cell, *cell + amount); }
WARPSTACK_HOST_DEVICE inline long long raise(long long* cell, long long value) {
  return exchange(cell, *cell < value ? value : *cell);
}
WARPSTACK_HOST_DEVICE inline void keep_later(long long* cell, long long value) { raise(cell, value); }
WARPSTACK_HOST_DEVICE inline long long set_bits(long long* cell, long long mask) {
  return exchange(cell, *cell | mask);
}
WARPSTACK_HOST_DEVICE inline int count_bits(long long mask) { return __builtin_popcountll(mask); }
#endif

/// The cell tells when some resource is next free. Takes that resource for `duration`, and returns from when.
WARPSTACK_HOST_DEVICE inline Picoseconds book(Picoseconds* cell, Picoseconds earliest, Picoseconds duration) {
  keep_later(cell, earliest);
  return add(cell, duration);
}

}  // namespace cell
}  // namespace warpstack::flash
