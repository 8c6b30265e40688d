#pragma once

#include <cstdint>

#include "live/device/world.hpp"

#ifdef __CUDACC__
#define WARPSTACK_PROBE __device__ __forceinline__
/// Keeps the next loop from being unrolled, which would cost registers that probes do not have.
#define WARPSTACK_ROLLED _Pragma("unroll 1")
/// Makes the next loop's indices constants, so that its arrays can stay in registers.
#define WARPSTACK_UNROLLED _Pragma("unroll")
#else
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>
#include <stdexcept>
#include <thread>
#define WARPSTACK_PROBE inline
#define WARPSTACK_ROLLED
#define WARPSTACK_UNROLLED
#endif

/// The few things that probes need from the machine. On the host, a thread stands for a warp of one lane.
namespace warpstack::live::platform {

// What one lane moves in a call of `copy_pieces`.
inline constexpr std::uint32_t piece_bytes = 16;
inline constexpr std::uint32_t pieces_at_once = 4;

#ifdef __CUDACC__

/// Spares the compiler the code for a pointer that might lead to shared memory.
template <class Item>
WARPSTACK_PROBE Item* global(Item* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

WARPSTACK_PROBE Nanoseconds timer() {
  Nanoseconds time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}
/// It may take twice as long. Only a whole warp sleeps: a part of one would let the other lanes run on, past a point
/// where the kernel's compiler counts on their waiting, and they would overwrite the uniform registers that it needs.
WARPSTACK_PROBE void nap(std::uint32_t nanoseconds) {
  if (__activemask() == ~0U) __nanosleep(nanoseconds);
}

/// May come from the SM's cache.
WARPSTACK_PROBE Cell peek(const Cell& cell) { return cell; }
WARPSTACK_PROBE Cell load(const Cell& cell) { return *static_cast<const volatile Cell*>(&cell); }
WARPSTACK_PROBE Cell load_if(bool condition, const Cell& cell, Cell otherwise) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p ld.volatile.global.u64 %0, [%2]; }"
               : "+l"(otherwise)
               : "r"(condition ? 1 : 0), "l"(__cvta_generic_to_global(&cell))
               : "memory");
  return otherwise;
}
WARPSTACK_PROBE void store(Cell& cell, Cell value) { *static_cast<volatile Cell*>(&cell) = value; }
/// The compiler cannot move this out of a loop, as it would a store on the way out.
WARPSTACK_PROBE void store_if(bool condition, Cell& cell, Cell value) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.volatile.global.u64 [%1], %2; }" ::"r"(condition ? 1 : 0),
               "l"(__cvta_generic_to_global(&cell)), "l"(value)
               : "memory");
}
WARPSTACK_PROBE Cell add(Cell& cell, Cell amount) { return atomicAdd(&cell, amount); }
/// Nothing waits for the result until it is used, as it would at the end of a branch.
WARPSTACK_PROBE std::uint32_t add_if(bool condition, std::uint32_t& counter, std::uint32_t amount) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p atom.global.add.u32 %0, [%2], %0; }"
               : "+r"(amount)
               : "r"(condition ? 1 : 0), "l"(__cvta_generic_to_global(&counter))
               : "memory");
  return amount;
}
WARPSTACK_PROBE Cell raise_if(bool condition, Cell& cell, Cell value) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p atom.global.max.u64 %0, [%2], %0; }"
               : "+l"(value)
               : "r"(condition ? 1 : 0), "l"(__cvta_generic_to_global(&cell))
               : "memory");
  return value;
}
// Nothing ever waits for these, as it does for an atomic operation whose result is dropped.
WARPSTACK_PROBE void count(Cell& cell, Cell amount) {
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(&cell)), "l"(amount) : "memory");
}
WARPSTACK_PROBE void keep_largest(Cell& cell, Cell value) {
  asm volatile("red.global.max.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(&cell)), "l"(value) : "memory");
}
WARPSTACK_PROBE void set_bits(Cell& cell, Cell bits) {
  asm volatile("red.global.or.b64 [%0], %1;" ::"l"(__cvta_generic_to_global(&cell)), "l"(bits) : "memory");
}
WARPSTACK_PROBE Cell swap_if(Cell& cell, Cell expected, Cell value) { return atomicCAS(&cell, expected, value); }

/// It also empties the SM's cache.
WARPSTACK_PROBE void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
WARPSTACK_PROBE void fence_with_host() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
// For older GPUs than these two need, the PTX pass writes them itself.
WARPSTACK_PROBE void finish_async_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
WARPSTACK_PROBE void finish_bulk_copies() {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
#endif
}
WARPSTACK_PROBE void trap() { asm volatile("trap;"); }
/// They lie `step` bytes apart, and are read past all caches.
WARPSTACK_PROBE void copy_pieces(Cell to, Cell from, std::uint32_t step) {
  Cell low[pieces_at_once];
  Cell high[pieces_at_once];
  WARPSTACK_UNROLLED
  for (std::uint32_t n = 0; n < pieces_at_once; ++n)
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(low[n]), "=l"(high[n]) : "l"(from + n * step));
  WARPSTACK_UNROLLED
  for (std::uint32_t n = 0; n < pieces_at_once; ++n)
    asm volatile("st.global.v2.u64 [%0], {%1, %2};" ::"l"(to + n * step), "l"(low[n]), "l"(high[n]) : "memory");
}

WARPSTACK_PROBE int lowest_bit(std::uint64_t mask) { return __ffsll(static_cast<long long>(mask)) - 1; }
WARPSTACK_PROBE int lowest_bit(std::uint32_t mask) { return __ffs(static_cast<int>(mask)) - 1; }
WARPSTACK_PROBE std::uint32_t highest_bit(std::uint32_t mask) { return 31 - __clz(static_cast<int>(mask)); }
WARPSTACK_PROBE std::uint32_t count_bits(std::uint32_t mask) { return __popc(mask); }
WARPSTACK_PROBE std::uint32_t lane_number() {
  std::uint32_t lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}
WARPSTACK_PROBE std::uint32_t warp_number() { return threadIdx.x / 32; }
WARPSTACK_PROBE std::uint32_t sm_number() {
  std::uint32_t sm = 0;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  return sm;
}

// These need sm_90.
WARPSTACK_PROBE std::uint32_t load_shared(std::uint32_t address) {
  asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(address)::"memory");
  return address;
}
WARPSTACK_PROBE Cell load_shared_cell(std::uint32_t address) {
  Cell cell = 0;
  asm volatile("ld.volatile.shared.u64 %0, [%1];" : "=l"(cell) : "r"(address) : "memory");
  return cell;
}
WARPSTACK_PROBE void store_shared(std::uint32_t address, Cell value) {
  asm volatile("st.volatile.shared.u64 [%0], %1;" ::"r"(address), "l"(value) : "memory");
}
WARPSTACK_PROBE std::uint32_t keep_bits_in_shared(std::uint32_t address, std::uint32_t bits) {
  asm volatile("atom.shared.and.b32 %0, [%1], %0;" : "+r"(bits) : "r"(address) : "memory");
  return bits;
}
WARPSTACK_PROBE Cell swap_shared_if(std::uint32_t address, Cell expected, Cell value) {
  asm volatile("atom.shared.cas.b64 %0, [%1], %2, %0;" : "+l"(value) : "r"(address), "l"(expected) : "memory");
  return value;
}
WARPSTACK_PROBE void deliver_byte(std::uint32_t mbarrier) {
  asm volatile("mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [%0], 1;" ::"r"(mbarrier) : "memory");
}

// These take a shared address in any CTA of the cluster, and are slower.
WARPSTACK_PROBE std::uint32_t in_cta(std::uint32_t address, std::uint32_t rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}
// The compiler would fetch the `window` of generic addresses into a uniform register, which probes may not use.
WARPSTACK_PROBE Cell swap_in_cluster_if(std::uint32_t window, std::uint32_t address, Cell expected, Cell value) {
  asm volatile("atom.relaxed.cluster.cas.b64 %0, [%1], %2, %0;"
               : "+l"(value)
               : "l"(Cell{window} << 32 | address), "l"(expected)
               : "memory");
  return value;
}
WARPSTACK_PROBE void store_in_cluster(std::uint32_t window, std::uint32_t address, Cell value) {
  asm volatile("st.relaxed.cluster.u64 [%0], %1;" ::"l"(Cell{window} << 32 | address), "l"(value) : "memory");
}
WARPSTACK_PROBE void set_bits_in_cluster(std::uint32_t window, std::uint32_t address, std::uint32_t bits) {
  asm volatile("red.relaxed.cluster.or.b32 [%0], %1;" ::"l"(Cell{window} << 32 | address), "r"(bits) : "memory");
}
WARPSTACK_PROBE void expect_byte_in_cluster(std::uint32_t mbarrier) {
  asm volatile("mbarrier.expect_tx.relaxed.cluster.shared::cluster.b64 [%0], 1;" ::"r"(mbarrier) : "memory");
}

/// The lanes that entered a probe together. All of them must make the same calls. The probe gathers them at its end.
class Lanes {
 public:
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t count() const { return __popc(mask_); }
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t rank() const { return rank_among(mask_); }
  [[nodiscard]] WARPSTACK_PROBE static std::uint32_t rank_among(std::uint32_t lanes) {
    return __popc(lanes & lanes_below());
  }
  [[nodiscard]] WARPSTACK_PROBE bool any(bool fact) const { return __any_sync(mask_, fact) != 0; }
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t having(bool fact) const { return __ballot_sync(mask_, fact); }
  /// The lanes that have the same key.
  template <class Key>
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t sharing(Key key) const {
    return __match_any_sync(mask_, key);
  }
  template <class Value>
  [[nodiscard]] WARPSTACK_PROBE Value of(int lane, Value value) const {
    return __shfl_sync(mask_, value, lane);
  }
  template <class Value>
  [[nodiscard]] WARPSTACK_PROBE Value of_first(Value value) const {
    return of(lowest_bit(mask_), value);
  }
  /// The value of the first lane in which it is not 0.
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t first_of(std::uint32_t value) const {
    const std::uint32_t having = __ballot_sync(mask_, value != 0);
    return having == 0 ? 0 : __shfl_sync(mask_, value, __ffs(static_cast<int>(having)) - 1);
  }
  [[nodiscard]] WARPSTACK_PROBE Nanoseconds latest(Nanoseconds time) const {
    Nanoseconds best = 0;
    for (std::uint32_t later = 0; (later = __ballot_sync(mask_, time > best)) != 0;) {
      best = __shfl_sync(mask_, time, 31 - __clz(static_cast<int>(later)));
    }
    return best;
  }
  [[nodiscard]] WARPSTACK_PROBE bool is_first_with(Cell key) const { return (sharing(key) & lanes_below()) == 0; }

 private:
  WARPSTACK_PROBE static std::uint32_t lanes_below() {
    std::uint32_t mask = 0;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
    return mask;
  }

  std::uint32_t mask_ = __activemask();
};

#else

/// What stands for the shared memory of the calling thread's cluster, by rank.
inline thread_local char* shared_memory[16] = {};

template <class Item>
Item* global(Item* pointer) {
  return pointer;
}

inline Nanoseconds timer() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}
inline void nap(std::uint32_t /*nanoseconds*/) { std::this_thread::yield(); }

inline Cell load(const Cell& cell) { return std::atomic_ref(const_cast<Cell&>(cell)).load(); }
inline Cell load_if(bool condition, const Cell& cell, Cell otherwise) { return condition ? load(cell) : otherwise; }
inline Cell peek(const Cell& cell) { return load(cell); }
inline void store(Cell& cell, Cell value) { std::atomic_ref(cell).store(value); }
inline void store_if(bool condition, Cell& cell, Cell value) {
  if (condition) store(cell, value);
}
inline Cell add(Cell& cell, Cell amount) { return std::atomic_ref(cell).fetch_add(amount); }
inline std::uint32_t add_if(bool condition, std::uint32_t& counter, std::uint32_t amount) {
  return condition ? std::atomic_ref(counter).fetch_add(amount) : amount;
}
inline Cell swap_if(Cell& cell, Cell expected, Cell value) {
  std::atomic_ref(cell).compare_exchange_strong(expected, value);
  return expected;
}
inline Cell raise(Cell& cell, Cell value) {
  Cell before = load(cell);
  while (before < value && !std::atomic_ref(cell).compare_exchange_weak(before, value)) continue;
  return before;
}
inline void count(Cell& cell, Cell amount) { add(cell, amount); }
inline void keep_largest(Cell& cell, Cell value) { raise(cell, value); }
inline void set_bits(Cell& cell, Cell bits) { std::atomic_ref(cell).fetch_or(bits); }
inline Cell raise_if(bool condition, Cell& cell, Cell value) { return condition ? raise(cell, value) : value; }

// The operations above order memory already, and no copy here is asynchronous.
inline void fence() {}
inline void fence_with_host() {}
inline void finish_async_copies() {}
inline void finish_bulk_copies() {}
inline void trap() { throw std::runtime_error("the kernel has trapped"); }
inline void copy_pieces(Cell to, Cell from, std::uint32_t step) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), std::size_t{pieces_at_once} * step);
}

inline int lowest_bit(std::uint64_t mask) { return std::countr_zero(mask); }
inline std::uint32_t highest_bit(std::uint32_t mask) { return 31 - std::countl_zero(mask); }
inline std::uint32_t count_bits(std::uint32_t mask) { return std::popcount(mask); }
inline std::uint32_t lane_number() { return 0; }
inline std::uint32_t warp_number() { return 0; }
inline std::uint32_t sm_number() { return 0; }

inline std::uint32_t in_cta(std::uint32_t address, std::uint32_t rank) { return (address & 0xff'ffff) | rank << 24; }
template <class Item>
std::atomic_ref<Item> in_shared(std::uint32_t address) {
  return std::atomic_ref(*reinterpret_cast<Item*>(shared_memory[address >> 24] + (address & 0xff'ffff)));
}
inline std::uint32_t load_shared(std::uint32_t address) { return in_shared<std::uint32_t>(address); }
inline Cell load_shared_cell(std::uint32_t address) { return in_shared<Cell>(address); }
inline void store_shared(std::uint32_t address, Cell value) { in_shared<Cell>(address) = value; }
inline std::uint32_t keep_bits_in_shared(std::uint32_t address, std::uint32_t bits) {
  return in_shared<std::uint32_t>(address).fetch_and(bits);
}
inline Cell swap_shared_if(std::uint32_t address, Cell expected, Cell value) {
  in_shared<Cell>(address).compare_exchange_strong(expected, value);
  return expected;
}
inline Cell swap_in_cluster_if(std::uint32_t /*window*/, std::uint32_t address, Cell expected, Cell value) {
  return swap_shared_if(address, expected, value);
}
inline void store_in_cluster(std::uint32_t /*window*/, std::uint32_t address, Cell value) {
  store_shared(address, value);
}
inline void set_bits_in_cluster(std::uint32_t /*window*/, std::uint32_t address, std::uint32_t bits) {
  in_shared<std::uint32_t>(address) |= bits;
}
// An mbarrier is only the count of the bytes that it expects.
inline void expect_byte_in_cluster(std::uint32_t mbarrier) { ++in_shared<Cell>(mbarrier); }
inline void deliver_byte(std::uint32_t mbarrier) { --in_shared<Cell>(mbarrier); }

struct Lanes {
  [[nodiscard]] std::uint32_t count() const { return 1; }
  [[nodiscard]] std::uint32_t rank() const { return 0; }
  [[nodiscard]] static std::uint32_t rank_among(std::uint32_t /*lanes*/) { return 0; }
  [[nodiscard]] bool any(bool fact) const { return fact; }
  [[nodiscard]] std::uint32_t having(bool fact) const { return fact ? 1 : 0; }
  [[nodiscard]] std::uint32_t sharing(Cell /*key*/) const { return 1; }
  template <class Value>
  [[nodiscard]] Value of(int /*lane*/, Value value) const {
    return value;
  }
  template <class Value>
  [[nodiscard]] Value of_first(Value value) const {
    return value;
  }
  [[nodiscard]] std::uint32_t first_of(std::uint32_t value) const { return value; }
  [[nodiscard]] Nanoseconds latest(Nanoseconds time) const { return time < 0 ? 0 : time; }
  [[nodiscard]] bool is_first_with(Cell /*key*/) const { return true; }
};

#endif

}  // namespace warpstack::live::platform
