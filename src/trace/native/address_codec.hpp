#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "trace/native/bytes.hpp"
#include "trace/step.hpp"

/// Addresses are coded so that warps which do the same thing in different places get the same bytes.
///
/// A *site* is a memory instruction, numbered in order of first use, and its *anchor* is the first address that the
/// launch used there. A warp first reaches a site at the anchor plus one of its own few *shifts*, and from then on
/// moves by deltas. The stream names sites and shifts only by number: anchors are stored with the launch, and shifts
/// with the warp.
namespace warpstack::trace::native {

inline constexpr std::size_t max_shifts = 64;
/// A warp remembers its latest address for each site number modulo this.
inline constexpr std::size_t site_slots = 512;

/// A launch's sites, as its writer finds them.
class Sites {
 public:
  struct Site {
    std::uint32_t number = 0;
    Address anchor = 0;
  };

  /// Several threads may ask at once about the instructions below `instructions`.
  explicit Sites(std::size_t instructions) : by_instruction_(instructions) {}

  /// `address` becomes the anchor if the site is new.
  Site site_of(std::uint32_t instruction, Address address);
  [[nodiscard]] const std::vector<Address>& anchors() const { return anchors_; }

 private:
  void add(Site& site, Address anchor);

  /// Each number is the site's plus one, or 0.
  std::vector<Site> by_instruction_;
  std::mutex adding_;
  std::vector<Address> anchors_;
};

/// How far each lane's address is from the one before. It serves for any access whose lanes lie the same way.
class LaneSpacing {
 public:
  LaneSpacing() = default;
  /// `lanes` is at least 1.
  LaneSpacing(const LaneAddresses& addresses, int lanes);
  /// For more than one lane.
  explicit LaneSpacing(std::int64_t stride) { set_stride(static_cast<Address>(stride)); }

  [[nodiscard]] unsigned code() const { return code_; }
  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  void set_stride(Address stride);

  unsigned code_ = 0;
  std::uint32_t size_ = 0;
  std::array<char, warp_size * longest_varint> bytes_;
};

class AddressEncoder {
 public:
  /// Without the bytes of its spacing.
  static constexpr std::size_t longest_record = 2 + 2 * longest_varint;

  void encode(Sites& sites, std::uint32_t instruction, Address first, const LaneSpacing& spacing, ByteCursor& out);
  [[nodiscard]] const std::vector<Address>& shifts() const { return shifts_; }
  /// Starts another warp.
  void reset();

 private:
  struct Slot {
    std::uint32_t site = ~0U;
    Address latest = 0;
  };

  std::size_t choose_shift(Address wanted);

  std::vector<Slot> slots_;
  std::vector<Address> shifts_;
  std::uint32_t next_site_ = 0;
};

class AddressDecoder {
 public:
  /// Starts a warp. `anchors` must outlast it.
  void reset(std::span<const Address> anchors, std::span<const Address> shifts);
  void decode(ByteReader& in, LaneAddresses& out);

  void serialize(auto& archive) { archive(next_site_, shift_count_, table_); }

 private:
  std::span<const Address> anchors_;
  std::uint32_t next_site_ = 0;
  std::uint32_t shift_count_ = 0;
  /// The shifts, then each slot's latest address. In one place, a small kernel's take a single cache line.
  std::vector<Address> table_;
};

}  // namespace warpstack::trace::native
