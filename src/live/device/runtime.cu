// The functions that probes call. Their machine code is copied into each kernel; see rewrite/runtime_code.hpp. Without
// WARPSTACK_ASKS_HOST they are compiled to PTX, for rewrite/ptx_probes.hpp.

#include "live/device/accesses.hpp"
#include "live/device/copies.hpp"
#include "live/device/paging.hpp"

using namespace warpstack::live;

namespace {

template <class Item>
WARPSTACK_PROBE Item* in_local_memory(std::uint32_t address) {
  return static_cast<Item*>(__cvta_local_to_generic(address));
}

}  // namespace

#ifdef WARPSTACK_ASKS_HOST
// Probes keep nothing in the registers that a function uses, so it preserves as few as the compiler allows.
#define WARPSTACK_FUNCTION(name) _Pragma("nv_abi preserve_n_data(1)") extern "C" __device__ __noinline__ void name
#else
#define WARPSTACK_FUNCTION(name) extern "C" __device__ __noinline__ void warpstack_##name
#endif

// All take the same arguments: the time, the local addresses of the thread's state and of the operands, and a word.
#define WARPSTACK_ENTRY(name, ...)                                                                                 \
  WARPSTACK_FUNCTION(name)                                                                                         \
  (const World* in_global, Nanoseconds entered, std::uint32_t state, std::uint32_t operands, std::uint32_t word) { \
    const World& world = *platform::global(in_global);                                                             \
    ThreadState& thread = *in_local_memory<ThreadState>(state);                                                    \
    __VA_ARGS__;                                                                                                   \
  }

WARPSTACK_ENTRY(group, on_group(world, entered, thread, word))
WARPSTACK_ENTRY(blocking_copy, on_blocking_copy(world, entered, thread, *in_local_memory<Copy>(operands), word))
WARPSTACK_ENTRY(paged_access, on_paged_access(world, *in_local_memory<PagedAccess>(operands), word))
WARPSTACK_ENTRY(paged_copy, on_paged_copy(world, thread, *in_local_memory<Copy>(operands), word))

#ifdef WARPSTACK_ASKS_HOST
WARPSTACK_ENTRY(accesses, on_accesses(world, entered, thread, in_local_memory<Cell>(operands), word))
WARPSTACK_ENTRY(load, on_load(world, entered, thread, *in_local_memory<Copy>(operands), word))
// An mbarrier's address is a multiple of 8, which leaves room for the outcome.
WARPSTACK_ENTRY(barrier, on_barrier(world, entered, thread, word & ~7U, (word & 1) != 0))
#else
// Probes in machine code look at the memos themselves.
WARPSTACK_ENTRY(accesses, Cell* const slots = in_local_memory<Cell>(operands);
                on_accesses(world, entered, thread, slots, unknown_among(thread, slots, word)))
#endif
