#include "gpu/load_store/shared_banks.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/bits.hpp"

namespace warpstack::gpu {
namespace {

/// Each lane's address in units of the access size, or of a word if that is larger.
using LaneItems = std::array<std::uint32_t, trace::warp_size>;

/// `columns` is the number of items that fit side by side in the banks.
int busiest_column(const LaneItems& items, trace::LaneMask lanes, std::uint32_t columns, bool broadcasts) {
  std::uint32_t used = 0;
  for (const int lane : SetBits(lanes)) used |= 1U << (items[lane] & (columns - 1));
  if (std::popcount(used) == std::popcount(lanes)) return lanes != 0 ? 1 : 0;

  std::array<trace::LaneMask, trace::warp_size> served{};
  int most = 0;
  for (const int lane : SetBits(lanes)) {
    trace::LaneMask& in_column = served[items[lane] & (columns - 1)];
    bool shares_pass = false;
    for (const int other : SetBits(broadcasts ? in_column : 0)) shares_pass |= items[other] == items[lane];
    if (!shares_pass) in_column |= 1U << lane;
    most = std::max(most, std::popcount(in_column));
  }
  return most;
}

bool pairs_agree(const LaneItems& items, trace::LaneMask mask, int distance) {
  for (const int lane : SetBits(mask)) {
    if ((mask >> (lane ^ distance) & 1) != 0 && items[lane] != items[lane ^ distance]) return false;
  }
  return true;
}

}  // namespace

int shared_passes(const Operation& operation, trace::LaneMask mask, const trace::LaneAddresses& addresses,
                  const SharedSettings& settings) {
  const int words = divide_up<int>(operation.access_bytes, word_bytes);
  const bool is_atomic = operation.action == Action::atomic;
  const bool is_linear = addresses.strided && addresses.stride == operation.access_bytes;
  if (is_linear && mask == trace::all_lanes && !is_atomic) {
    return divide_up(operation.address_lanes * operation.access_bytes, settings.banks * word_bytes);
  }

  const int item_shift = std::countr_zero(static_cast<unsigned>(words * word_bytes));
  LaneItems items{};
  std::size_t nth_active = 0;
  for (const int lane : SetBits(mask)) items[lane] = static_cast<std::uint32_t>(addresses[nth_active++] >> item_shift);

  int group_lanes = trace::warp_size / words;
  // When neighbouring lanes load the same data, there is only half as much of it, and two groups go at once.
  const bool can_pair = words > 1 && operation.action == Action::load && !operation.moves_matrices;
  if (can_pair && (pairs_agree(items, mask, 1) || pairs_agree(items, mask, 2))) group_lanes *= 2;

  const auto columns = static_cast<std::uint32_t>(std::max(1, settings.banks / words));
  const trace::LaneMask first_group = trace::all_lanes >> (trace::warp_size - group_lanes);
  const bool merges_lanes = !is_atomic || operation.atomic_kind == Operation::AtomicKind::increment;
  int passes = 0;
  for (int first = 0; first < operation.address_lanes; first += group_lanes) {
    passes += busiest_column(items, mask & first_group << first, columns, merges_lanes);
  }
  const int rounds = operation.atomic_kind == Operation::AtomicKind::compare_and_swap ? 2 : 1;
  return std::max(passes, 1) * (is_atomic ? rounds * settings.atomic_passes : 1);
}

int async_copy_passes(const Operation& operation, trace::LaneMask mask, trace::LaneValues destinations,
                      const SharedSettings& settings) {
  trace::LaneAddresses addresses;
  addresses.strided = destinations.values.empty();
  addresses.stride = operation.access_bytes;
  if (!addresses.strided) {
    for (int n = 0; n < std::popcount(mask); ++n) addresses.listed[n] = destinations[n];
  }
  return shared_passes(operation, mask, addresses, settings);
}

}  // namespace warpstack::gpu
