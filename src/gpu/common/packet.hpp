#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/pool.hpp"
#include "policies/cache_access.hpp"

namespace warpstack::gpu {

inline constexpr int word_bytes = 4;

/// A byte address divided by the line size.
enum class LineAddress : std::uint64_t {};

constexpr LineAddress line_of(Address address) { return LineAddress{address / line_bytes}; }
constexpr std::uint64_t number_of(LineAddress line) { return static_cast<std::uint64_t>(line); }
constexpr Address address_of(LineAddress line) { return number_of(line) * line_bytes; }
constexpr LineAddress operator+(LineAddress line, std::uint64_t lines) { return LineAddress{number_of(line) + lines}; }

/// Programs use the lower half of the address space. The model keeps what they never address in the upper half.
inline constexpr Address local_memory_base = 0x8000'0000'0000'0000;
inline constexpr Address channel_base = 0x9000'0000'0000'0000;
inline constexpr Address stand_in_base = 0x9800'0000'0000'0000;
inline constexpr Address stand_in_bytes = 0x0800'0000'0000'0000;
inline constexpr Address zeros_base = 0xa000'0000'0000'0000;
inline constexpr Address foreign_base = 0xb000'0000'0000'0000;
inline constexpr Address code_base = 0xc000'0000'0000'0000;
inline constexpr Address constant_base = 0xe000'0000'0000'0000;

constexpr int count_of(SectorMask sectors) { return std::popcount(sectors); }
constexpr SectorMask without(SectorMask sectors, SectorMask removed) { return sectors & ~removed; }

/// Names a running kernel, so that each component can count its work against it.
using KernelSlot = std::uint8_t;

/// What a packet is for. A reply keeps the type of its request.
enum class RequestType : std::uint8_t {
  read,           ///< Fills an L1 line
  uncached_read,  ///< Goes straight to a load
  coherent_read,  ///< The same, and must see the latest write, so it is never merged with another read
  bulk_read,      ///< Goes to TMA
  prefetch,       ///< Goes no further than L2
  write,
  atomic,
  reduction,  ///< An atomic that returns nothing
  code,
  constant,
};

constexpr bool is_atomic(RequestType type) { return type == RequestType::atomic || type == RequestType::reduction; }
constexpr bool modifies(RequestType type) { return type == RequestType::write || is_atomic(type); }
constexpr bool returns_data(RequestType type) {
  return type != RequestType::prefetch && type != RequestType::write && type != RequestType::reduction;
}
constexpr bool is_fetch(RequestType type) { return type == RequestType::code || type == RequestType::constant; }

/// Where a packet is going.
enum class Route : std::uint8_t {
  request,     ///< From an SM to a slice in its own partition
  forwarded,   ///< From there to the line's home in another partition
  prefetch,    ///< From L2's prefetcher to a slice
  fill,        ///< Data for a slice, from memory or from the line's home
  invalidate,  ///< From the home to another partition's copy
  tier,        ///< From a line's home to a `MemoryTier`, and for a write back again
  staged,      ///< From such a tier to a slice's DRAM, where its pages are cached
  relayed,     ///< From such a tier across the bus of a slice's DRAM, behind which it lies
  reply,       ///< Data or an acknowledgement for an SM
};

/// The instruction that a request comes from.
struct Origin {
  std::uint32_t pc = 0;
  /// Its warp's slot in the SM.
  std::uint8_t warp = 0;
};

/// A memory request or its reply.
struct Packet {
  /// When it reaches the component that it is sent to.
  Time at{};
  LineAddress line{};
  /// Means something only to the component that sent the request, and comes back in the reply.
  PoolIndex token = no_index;
  /// These four are as in `CacheAccess`.
  std::uint32_t pc = 0;
  std::uint16_t sm = 0;
  std::uint8_t warp = 0;
  std::uint8_t part = 0;
  std::uint16_t slice = 0;
  /// Of an atomic: the sector-wide operations that it takes, given that lanes on one word go one after another.
  std::uint16_t passes = 0;
  RequestType type = RequestType::read;
  Route route = Route::request;
  SectorMask sectors = 0;
  /// Of a write: the sectors that it covers only in part.
  SectorMask partial = 0;
  /// Between partitions of L2: the one that sent it.
  std::uint8_t partition = 0;
  /// On `Route::tier`: which one.
  std::uint8_t tier = 0;
  KernelSlot kernel = 0;
  /// Of an atomic: it works on floating-point numbers.
  bool floating : 1 = false;
  /// Of a read: it was coalesced with an earlier one, whose access serves both.
  bool merged : 1 = false;
  /// That one is from the same GPC, so one reply serves both.
  bool shares_reply : 1 = false;
  /// Of a read: it merges with no other, as when its reply is for several SMs already.
  bool stays_apart : 1 = false;
  bool from_prefetcher : 1 = false;
  bool waited_for_flash : 1 = false;
  /// `part` is then the `Engine`, and `sm` means nothing.
  bool from_engine : 1 = false;

  [[nodiscard]] CacheAccess access() const {
    return {address_of(line), pc, sm, warp, part, sectors, modifies(type), from_prefetcher};
  }

  /// TMA asks for a row of zeros for each row that lies outside its tensor.
  [[nodiscard]] bool reads_zeros() const { return line >= line_of(zeros_base) && line < line_of(foreign_base); }

  /// Sectors' worth of data that travel with the request. The byte mask of a partial write counts as one.
  [[nodiscard]] int payload() const {
    if (!modifies(type)) return 0;
    return type == RequestType::write ? count_of(sectors) + (partial != 0 ? 1 : 0) : passes;
  }

  void serialize(auto& archive) { archive.bytes_of(this); }
};
static_assert(offsetof(Packet, kernel) + 2 == sizeof(Packet), "Padding would make every copy several times slower");

/// Appends a copy that arrives at `at`. Change the copy rather than the original: the host stalls on copying a packet
/// that it has only just written.
inline Packet& post(std::vector<Packet>& outbox, const Packet& packet, Time at) {
  Packet& posted = outbox.emplace_back(packet);
  posted.at = at;
  return posted;
}

}  // namespace warpstack::gpu
