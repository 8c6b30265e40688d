#pragma once

#include <cstdint>

#include "flash/fast/fast_model.hpp"
#include "live/counters.hpp"

/// What the host and the probes on the GPU share. The headers of this folder compile for both, so that tests run on the
/// host the very code that the GPU runs.
namespace warpstack::live {

using flash::Divisor;
using flash::FastModel;
using flash::Picoseconds;
/// The type of CUDA's 64-bit atomics.
using Cell = unsigned long long;
/// Of real time, on the GPU's timer.
using Nanoseconds = long long;
/// Counts the pages of all stacks.
using FlashPage = std::uint32_t;

/// The unit in which the driver maps memory.
inline constexpr int granule_shift = 21;
inline constexpr std::uint64_t granule_bytes = std::uint64_t{1} << granule_shift;

struct alignas(16) DeviceRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  /// In capacity mode, a byte for each granule, which a store sets. Such a range is timed as it is staged.
  std::uint8_t* changed = nullptr;
  /// Where the page that holds `first` lies.
  FlashPage page = 0;
  bool is_writable = false;
  /// Only among `RangeTable::by_start`: it is what lies between two ranges.
  bool is_gap = false;
};

struct RangeTable {
  static constexpr std::uint32_t most_ranges = 0xffff;
  static constexpr std::uint32_t buckets = 1 << 16;
  struct alignas(4) Candidates {
    std::uint16_t first = 0;
    std::uint16_t end = 0;
  };

  WARPSTACK_HOST_DEVICE static std::uint32_t bucket_of(std::uint64_t address) {
    return address >> granule_shift & (buckets - 1);
  }

  /// Probes compute this in machine code too.
  static constexpr std::uint32_t guesses = 4096;
  static constexpr std::uint32_t low_factor = 0x9e37'79b1;
  static constexpr std::uint32_t high_factor = 0x85eb'ca6b;
  static std::uint32_t guess_for(std::uint64_t pointer) {
    const auto hash = static_cast<std::uint32_t>(pointer * low_factor + (pointer >> 32) * high_factor);
    return static_cast<std::uint32_t>(std::uint64_t{hash} * guesses >> 32);
  }

  /// Ranges and the gaps after them, by a hash of their start. That is where a launch's parameters mostly point, so a
  /// thread can fetch these ahead.
  alignas(32) DeviceRange by_start[guesses];
  std::uint32_t count = 0;
  /// The ranges that may touch a granule. A search of the whole table would miss the cache at each step.
  Candidates directory[buckets];
  /// In order of address.
  DeviceRange ranges[most_ranges];
};

struct alignas(128) GpuCounts {
  static constexpr int counters = static_cast<int>(Counter::late_ns) + 1;

  WARPSTACK_HOST_DEVICE Cell& operator[](Counter counter) { return cells[static_cast<int>(counter)]; }

  Cell cells[counters] = {};
  /// Modelled time before `Shared::busy_until` in which the flash had no request.
  Cell idle_ps = 0;
};

enum class Fault : std::uint8_t { none, read_only, timed_out, service_lost, cache_too_small, paging_failed };

/// The head of the host memory that the GPU can reach. The GPU cannot use atomics there, so each word has one writer.
struct Mailbox {
  static constexpr int fault_shift = 56;

  /// From the GPU: a `Fault` above `fault_shift`, and an address below.
  alignas(128) Cell fault = 0;
  /// From the host: it changes for as long as the service runs.
  alignas(128) Cell heartbeat = 0;
  /// From the host: all tickets below this have been answered, so their slots are free.
  alignas(128) Cell answered = 0;
};

/// A request or an answer in the ring. Only 8 bytes cross the bus as one, so each word says which lap it belongs to.
struct RingSlot {
  static constexpr int lap_shift = 48;
  static constexpr Cell content = (Cell{1} << lap_shift) - 1;
  // Above the page.
  static constexpr Cell is_write = Cell{1} << 32;
  static constexpr Cell is_tma = Cell{1} << 33;
  static constexpr int sm_shift = 34;

  WARPSTACK_HOST_DEVICE static std::uint16_t lap_of(Cell ticket, std::uint32_t ring_shift) {
    return static_cast<std::uint16_t>((ticket >> ring_shift) + 1);
  }

  Cell page = 0;
  Cell arrival = 0;
  /// When the request ended.
  Cell answer = 0;
  Cell unused = 0;
};

/// Rows of bytes that an asynchronous copy has asked for. A fence would delay the copy, so each word has a tag instead,
/// which says what job it belongs to.
struct alignas(64) Job {
  /// A job is known by a token: a number, and this mark, so that it is never 0.
  static constexpr std::uint32_t mark = 1 << 23;
  static constexpr std::uint32_t number_bits = mark - 1;
  static constexpr std::uint32_t kept = 1 << 16;
  static constexpr int tag_shift = 48;
  static constexpr Cell content = (Cell{1} << tag_shift) - 1;

  /// It is never 0, and differs between jobs that are made close together, or are kept in the same place.
  WARPSTACK_HOST_DEVICE static Cell tag_of(std::uint32_t token) {
    return Cell{(token + token / kept) | 0x8000} << tag_shift;
  }

  Cell address = 0;
  Cell stride = 0;
  /// The number of rows, above 32 bits for the bytes in each.
  Cell shape = 0;
  Cell issued = 0;
  /// The token of an earlier job that the same mbarrier waits for.
  Cell earlier = 0;
  /// The last `Due` of this job and of those before it, once a warp has found that out.
  Cell due = 0;
};

/// What probes change in device memory, apart from the model and the tag cache. It starts as zeros.
struct Shared {
  static constexpr int stripes = 32;
  static constexpr std::uint32_t displaced_pages = 1 << 18;

  /// Once this is set, nothing waits any more.
  alignas(128) Cell gave_up = 0;
  alignas(128) Cell tickets = 0;
  /// The latest `Mailbox::answered` that a probe has seen.
  alignas(128) Cell answered = 0;
  alignas(128) std::uint32_t requests_seen = 0;
  alignas(128) Cell busy_until = 0;
  alignas(128) std::uint32_t jobs_made = 0;
  /// Spread out, since atomics on one address take turns.
  GpuCounts counts[stripes];
  Job jobs[Job::kept];
  /// See pages.hpp.
  Cell displaced[displaced_pages] = {};
};

/// Counts the pages of `Paging` from 1.
using FilePage = std::uint32_t;
inline constexpr FilePage no_page = 0;

/// The cache through which kernels page. See paging.hpp.
struct Paging {
  /// Small enough for random accesses, and large enough that the host spends its time on copying.
  static constexpr std::uint32_t page_bytes = 1 << 16;
  static constexpr int page_bits = 28;
  /// So many misses are served at once.
  static constexpr std::uint32_t doors = 256;

  /// Page n can be only in frame `(n - 1) % frame_count`.
  struct Frame {
    static constexpr Cell pin_bits = (1 << 24) - 1;
    static constexpr Cell is_changed = 1 << 24;
    /// A warp is exchanging its content.
    static constexpr Cell is_busy = 1 << 25;
    /// Another page waits for it, so it gets no more pins until it has none.
    static constexpr Cell is_wanted = 1 << 26;

    WARPSTACK_HOST_DEVICE static Cell holding(FilePage page) { return Cell{page} << 32; }
    WARPSTACK_HOST_DEVICE static FilePage page_in(Cell state) { return static_cast<FilePage>(state >> 32); }

    Cell state = 0;
    /// On the GPU's timer.
    Cell kept_until = 0;
  };

  /// Where a warp asks the host to write back one page from the door's buffer, and to read another into it.
  struct alignas(128) Door {
    WARPSTACK_HOST_DEVICE static std::uint32_t serial_of(Cell turns) { return (turns / 2 + 1) & 0xff; }
    WARPSTACK_HOST_DEVICE static Cell request_for(std::uint32_t serial, FilePage leaving, FilePage coming) {
      return (Cell{serial} << page_bits | leaving) << page_bits | coming;
    }
    static std::uint32_t serial_in(Cell request) { return request >> 2 * page_bits; }
    static FilePage leaving_in(Cell request) { return coming_in(request >> page_bits); }
    static FilePage coming_in(Cell request) { return request & ((1 << page_bits) - 1); }

    Cell request = 0;
    /// Twice the request's serial number, and 1 more if it failed.
    alignas(64) Cell answer = 0;
  };

  [[nodiscard]] WARPSTACK_HOST_DEVICE FilePage page_at(Cell address) const {
    return address - first < bytes ? static_cast<FilePage>((address - first) / page_bytes) + 1 : no_page;
  }
  [[nodiscard]] WARPSTACK_HOST_DEVICE Cell address_of(FilePage page) const {
    return first + Cell{page - 1} * page_bytes;
  }

  /// The addresses that files may have.
  Cell first = 0;
  Cell bytes = 0;
  Divisor frame_count;
  Frame* frames = nullptr;
  /// For each door, how often it has been taken and given back.
  Cell* turns = nullptr;
  // In the host's memory.
  Door* door_list = nullptr;
  Cell buffers = 0;
};

/// One side of a copy or a fill, for transfer.cu.
struct Transfer {
  Cell address = 0;
  Cell pitch = 0;
  Cell row_bytes = 0;
  Cell rows = 0;
  /// `Access::reads` or `Access::writes`.
  std::uint32_t action = 0;
};

// X(type, name, description)
#define WARPSTACK_LIVE_CONSTANTS(X)                                                                                   \
  X(Shared*, shared, "")                                                                                              \
  X(Cell*, tag_cache, "Which pages were read lately. See pages.hpp.")                                                 \
  X(Divisor, frames, "Of the tag cache.")                                                                             \
  X(std::uint32_t, page_shift, "")                                                                                    \
  X(std::uint32_t, grace, "For how many ns after its arrival a page is found, whatever has taken its frame.")         \
  X(Divisor, stacks, "")                                                                                              \
  X(Picoseconds*, state, "Of the fast model: `state_size` numbers for each stack.")                                   \
  X(std::uint32_t, state_size, "")                                                                                    \
  X(FastModel::Wiring, wiring, "")                                                                                    \
  X(std::uint32_t, sample_window, "Of every `sample_period` requests to the first stack, the host hears of so many.") \
  X(Divisor, sample_period, "")                                                                                       \
  X(double, picoseconds_per_ns, "Modelled time for each unit of real time.")                                          \
  X(double, ns_per_picosecond, "")                                                                                    \
  X(Picoseconds, page_cache_latency, "")                                                                              \
  X(Mailbox*, mailbox, "")                                                                                            \
  X(RingSlot*, ring, "")                                                                                              \
  X(std::uint32_t, ring_shift, "")                                                                                    \
  X(Nanoseconds, timeout, "The longest that any wait may take.")                                                      \
  X(Nanoseconds, heartbeat_timeout, "The longest that the heartbeat may stand still.")

/// What stays the same during a run.
struct Constants {
  /// In machine code, this plus an offset stands for a word of the struct. See `World::fixed`.
  static constexpr std::uint32_t placeholder = 0x5eed'0000;

  /// 1 if the host answers every request. Otherwise the fast model does.
  std::uint32_t asks_host = 0;
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define WARPSTACK_LIVE_MEMBER(type, name, description) type name{};
  WARPSTACK_LIVE_CONSTANTS(WARPSTACK_LIVE_MEMBER)
#undef WARPSTACK_LIVE_MEMBER
  // NOLINTEND(bugprone-macro-parentheses)
};

/// All that a probe needs. Each warp fetches the first line into its SM's cache as it starts.
struct alignas(128) World {
  /// The GPU's timer at the first access. All other times count from it. Only the host writes the other members.
  mutable Cell epoch = 0;
  const RangeTable* table = nullptr;
  /// The part that temperature and calibration change during a run.
  struct Timing {
    FastModel::Costs read;
    FastModel::Costs write;
    /// How long an overheated stack holds a request back.
    Picoseconds hold = 0;

    bool operator==(const Timing&) const = default;
  } timing;
  const Paging* paging = nullptr;
  Constants constants;

#define WARPSTACK_LIVE_GETTER(type, name, description) \
  [[nodiscard]] WARPSTACK_HOST_DEVICE type name() const { return fixed(constants.name); }
  WARPSTACK_LIVE_CONSTANTS(WARPSTACK_LIVE_GETTER)
#undef WARPSTACK_LIVE_GETTER

#ifdef __CUDA_ARCH__
#ifdef WARPSTACK_ASKS_HOST
  /// The machine code is compiled for each answer.
  [[nodiscard]] __device__ static constexpr bool asks_host() { return WARPSTACK_ASKS_HOST; }
#else
  [[nodiscard]] __device__ bool asks_host() const { return fixed(constants.asks_host) != 0; }
#endif

  /// Loading constants would take a third of a probe's time. So each word is an instruction that the compiler cannot
  /// see through, and that `RuntimeCode` or `add_ptx_probes` replaces with the word's value.
  template <class Value>
  [[nodiscard]] __device__ __forceinline__ Value fixed(const Value& member) const {
    const auto offset =
        static_cast<std::uint32_t>(reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&constants));
    std::uint32_t words[sizeof(Value) / 4];
#pragma unroll
    for (std::uint32_t n = 0; n < sizeof(Value) / 4; ++n) {
#ifdef WARPSTACK_ASKS_HOST
      const auto unknown = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(this));
      asm volatile("prmt.b32 %0, %1, %2, %1;"
                   : "=r"(words[n])
                   : "r"(unknown), "r"(Constants::placeholder + offset + 4 * n));
#else
      asm volatile("mov.b32 %0, %1;" : "=r"(words[n]) : "r"(Constants::placeholder + offset + 4 * n));
#endif
    }
    Value value;
    memcpy(&value, words, sizeof value);
    return value;
  }
#else
  [[nodiscard]] WARPSTACK_HOST_DEVICE bool asks_host() const { return constants.asks_host != 0; }
  template <class Value>
  [[nodiscard]] WARPSTACK_HOST_DEVICE static Value fixed(const Value& member) {
    return member;
  }
#endif
};

}  // namespace warpstack::live
