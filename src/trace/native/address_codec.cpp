#include "trace/native/address_codec.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <optional>

namespace warpstack::trace::native {
namespace {

// An access starts with a tag byte. Its low bits give the lanes' spacing: an index into `common_strides`, or one of
// the two codes after it.
constexpr std::array<Address, 6> common_strides = {0, 1, 2, 4, 8, 16};
constexpr unsigned given_stride = 6;
constexpr unsigned listed_lanes = 7;
constexpr unsigned spacing_bits = 0x07;
constexpr unsigned skips_sites = 0x08;
constexpr unsigned from_anchor = 0x10;
constexpr unsigned has_delta = 0x20;

std::optional<Address> even_stride(const LaneAddresses& addresses, std::size_t lanes) {
  if (lanes == 1) return 0;
  if (addresses.strided) return static_cast<Address>(addresses.stride);
  const Address stride = addresses.listed[1] - addresses.listed[0];
  for (std::size_t lane = 2; lane < lanes; ++lane) {
    if (addresses.listed[lane] - addresses.listed[lane - 1] != stride) return std::nullopt;
  }
  return stride;
}

/// Each lane's distance from the lane before, in the largest power of two that divides them all.
void encode_lanes(std::span<const Address> lanes, ByteCursor& target) {
  // A local copy stays in a register while bytes are written.
  ByteCursor out = target;
  Address differing_bits = 0;
  for (const Address address : lanes) differing_bits |= address ^ lanes.front();
  const int unit_bits = std::countr_zero(differing_bits);

  put_byte(out, static_cast<unsigned>(lanes.size()));
  put_byte(out, static_cast<unsigned>(unit_bits));
  for (std::size_t lane = 1; lane < lanes.size(); ++lane) {
    put_delta(out, static_cast<Address>(static_cast<std::int64_t>(lanes[lane] - lanes[lane - 1]) >> unit_bits));
  }
  target = out;
}

void decode_lanes(ByteReader& source, LaneAddresses& out) {
  // A local copy stays in registers while `out` is written.
  ByteReader in = source;
  const std::size_t lanes = in.byte();
  const unsigned unit_bits = in.byte();
  if (lanes > warp_size || unit_bits >= 64) damaged("a list of addresses is impossible");
  Address address = out.listed[0] = out.base;
  for (std::size_t lane = 1; lane < lanes; ++lane) out.listed[lane] = address += in.delta() << unit_bits;
  source = in;
}

}  // namespace

LaneSpacing::LaneSpacing(const LaneAddresses& addresses, int lanes) : code_(listed_lanes) {
  if (const std::optional<Address> stride = even_stride(addresses, static_cast<std::size_t>(lanes))) {
    set_stride(*stride);
    return;
  }
  ByteCursor out{bytes_.data()};
  encode_lanes(std::span(addresses.listed).first(static_cast<std::size_t>(lanes)), out);
  size_ = static_cast<std::uint32_t>(out.next - bytes_.data());
}

void LaneSpacing::set_stride(Address stride) {
  static_assert(given_stride == common_strides.size());
  code_ = stride <= common_strides.back() && (stride & (stride - 1)) == 0 ? std::bit_width(stride) : given_stride;
  ByteCursor out{bytes_.data()};
  if (code_ == given_stride) put_delta(out, stride);
  size_ = static_cast<std::uint32_t>(out.next - bytes_.data());
}

void Sites::add(Site& site, Address anchor) {
  const std::lock_guard lock(adding_);
  const std::atomic_ref number(site.number);
  if (number != 0) return;
  anchors_.push_back(site.anchor = anchor);
  number = static_cast<std::uint32_t>(anchors_.size());
}

Sites::Site Sites::site_of(std::uint32_t instruction, Address address) {
  if (instruction >= by_instruction_.size()) by_instruction_.resize(std::size_t{instruction} + 1);
  Site& site = by_instruction_[instruction];
  const std::atomic_ref number(site.number);
  if (number.load(std::memory_order_acquire) == 0) add(site, address);
  return {number.load(std::memory_order_relaxed) - 1, site.anchor};
}

void AddressEncoder::encode(Sites& sites, std::uint32_t instruction, Address first, const LaneSpacing& spacing,
                            ByteCursor& out) {
  const auto [site, anchor] = sites.site_of(instruction, first);
  if (site % site_slots >= slots_.size()) slots_.resize(site % site_slots + 1);
  Slot& slot = slots_[site % site_slots];

  const bool anchored = slot.site != site;
  std::size_t shift = 0;
  if (anchored) {
    shift = choose_shift(first - anchor);
    slot = {site, anchor + shifts_[shift]};
  }
  const Address delta = first - slot.latest;
  const std::uint64_t skipped = std::uint64_t{site} - next_site_;

  put_byte(out, spacing.code() | (skipped != 0 ? skips_sites : 0) | (anchored ? from_anchor : 0) |
                    (delta != 0 ? has_delta : 0));
  if (skipped != 0) put_delta(out, skipped);
  if (anchored) put_byte(out, static_cast<unsigned>(shift));
  if (delta != 0) put_delta(out, delta);
  if (!spacing.bytes().empty()) out.append(spacing.bytes());
  slot.latest = first;
  next_site_ = site + 1;
}

std::size_t AddressEncoder::choose_shift(Address wanted) {
  const auto found = static_cast<std::size_t>(std::ranges::find(shifts_, wanted) - shifts_.begin());
  // With no room for another shift, the delta makes up the difference.
  if (found == max_shifts) return max_shifts - 1;
  if (found == shifts_.size()) shifts_.push_back(wanted);
  return found;
}

void AddressEncoder::reset() {
  slots_.clear();
  shifts_.clear();
  next_site_ = 0;
}

void AddressDecoder::reset(std::span<const Address> anchors, std::span<const Address> shifts) {
  anchors_ = anchors;
  next_site_ = 0;
  shift_count_ = static_cast<std::uint32_t>(shifts.size());
  // The slots need no clearing, since a warp comes to each from its anchor first.
  table_.resize(std::max(table_.size(), shifts.size() + std::min(anchors.size(), site_slots)));
  std::copy(shifts.begin(), shifts.end(), table_.begin());
}

void AddressDecoder::decode(ByteReader& in, LaneAddresses& out) {
  const unsigned tag = in.byte();
  const std::uint64_t site = (tag & skips_sites) != 0 ? next_site_ + in.delta() : next_site_;
  if (site >= anchors_.size()) damaged("an address belongs to no instruction");
  next_site_ = static_cast<std::uint32_t>(site + 1);

  Address& latest = table_[shift_count_ + site % site_slots];
  if ((tag & from_anchor) != 0) {
    const std::size_t shift = in.byte();
    if (shift >= shift_count_) damaged("an address belongs to no warp");
    latest = anchors_[site] + table_[shift];
  }
  if ((tag & has_delta) != 0) latest += in.delta();
  out.base = latest;

  const unsigned spacing = tag & spacing_bits;
  out.strided = spacing != listed_lanes;
  if (out.strided) {
    out.stride = static_cast<std::int64_t>(spacing == given_stride ? in.delta() : common_strides[spacing]);
  } else {
    decode_lanes(in, out);
  }
}

}  // namespace warpstack::trace::native
