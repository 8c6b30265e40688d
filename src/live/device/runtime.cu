// The functions that probes call. Their machine code is copied into each kernel; see rewrite/runtime_code.hpp.

#include "live/device/accesses.hpp"
#include "live/device/copies.hpp"

using namespace warpstack::live;

namespace {

template <class Item>
WARPSTACK_PROBE Item* in_local_memory(std::uint32_t address) {
  return static_cast<Item*>(__cvta_local_to_generic(address));
}

}  // namespace

// All take the same arguments: the time, the local addresses of the thread's state and of the operands, and a word.
// Probes keep nothing in the registers that a function uses, so it preserves as few as the compiler allows.
#define WARPSTACK_ENTRY(name, ...)                                                                                    \
  _Pragma("nv_abi preserve_n_data(1)") extern "C" __device__ __noinline__ void name(                                  \
      const World* in_global, Nanoseconds entered, std::uint32_t state, std::uint32_t operands, std::uint32_t word) { \
    const World& world = *platform::global(in_global);                                                                \
    ThreadState& thread = *in_local_memory<ThreadState>(state);                                                       \
    __VA_ARGS__;                                                                                                      \
  }

WARPSTACK_ENTRY(accesses, on_accesses(world, entered, thread, in_local_memory<Cell>(operands), word))
WARPSTACK_ENTRY(group, on_group(world, entered, thread, word))
WARPSTACK_ENTRY(load, on_load(world, entered, thread, *in_local_memory<Copy>(operands), word))
WARPSTACK_ENTRY(store, on_store(world, entered, thread, *in_local_memory<Copy>(operands), word))
// An mbarrier's address is a multiple of 8, which leaves room for the outcome.
WARPSTACK_ENTRY(barrier, on_barrier(world, entered, thread, word & ~7U, (word & 1) != 0))
