#include "gpu/load_store/coalescer.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/bits.hpp"

namespace warpstack::gpu {
namespace {

constexpr std::uint32_t whole_sector = 0xffffffff;

/// Collects the bytes that lanes touch.
class LineGatherer {
 public:
  explicit LineGatherer(LineAccesses& out) : out_(out) { out.count = 0; }

  /// Accesses are aligned to their size, so one never leaves its sector. Returns the line's position.
  int add(Address address, int bytes) {
    const int position = position_of(line_of(address));
    bytes_[position][address % line_bytes / sector_bytes] |= whole_sector >> (sector_bytes - bytes)
                                                                                 << address % sector_bytes;
    return position;
  }

  void finish() {
    std::array<int, sectors_per_line> uses{};
    int touched_bytes = 0;
    for (int n = 0; n < out_.count; ++n) {
      LineAccess& access = out_.lines[n];
      for (int sector = 0; sector < sectors_per_line; ++sector) {
        const std::uint32_t touched = bytes_[n][sector];
        access.sectors |= (touched != 0 ? 1 : 0) << sector;
        access.partial |= (touched != 0 && touched != whole_sector ? 1 : 0) << sector;
        uses[sector] += touched != 0 ? 1 : 0;
        touched_bytes += std::popcount(touched);
      }
    }
    out_.sectors = std::reduce(uses.begin(), uses.end());
    out_.needed_sectors = divide_up(touched_bytes, sector_bytes);
    out_.data_passes = *std::max_element(uses.begin(), uses.end());
  }

 private:
  int position_of(LineAddress line) {
    // Lanes mostly ascend, and then no search is needed.
    if (out_.count > 0 && line <= highest_) {
      for (int n = out_.count - 1; n >= 0; --n) {
        if (out_.lines[n].line == line) return n;
      }
    }
    highest_ = std::max(highest_, line);
    out_.lines[out_.count] = {.line = line};
    bytes_[out_.count] = {};
    return out_.count++;
  }

  LineAccesses& out_;
  LineAddress highest_{};
  std::array<std::array<std::uint32_t, sectors_per_line>, std::tuple_size_v<decltype(LineAccesses::lines)>> bytes_;
};

/// The common case of whole consecutive sectors needs no look at each lane.
void coalesce_sectors(Address first, int sectors, LineAccesses& out) {
  out.count = 0;
  out.sectors = out.needed_sectors = sectors;
  out.data_passes = divide_up(sectors, sectors_per_line);
  for (auto rest = ((std::uint64_t{1} << sectors) - 1) << first % line_bytes / sector_bytes; rest != 0;
       rest >>= sectors_per_line) {
    out.lines[out.count] = {.line = line_of(first) + out.count, .sectors = static_cast<SectorMask>(rest & all_sectors)};
    ++out.count;
  }
}

}  // namespace

void coalesce(const trace::LaneAddresses& addresses, int lanes, int bytes, LineAccesses& out) {
  if (addresses.strided && addresses.stride == bytes && addresses.base % sector_bytes == 0 &&
      lanes * bytes % sector_bytes == 0) {
    return coalesce_sectors(addresses.base, lanes * bytes / sector_bytes, out);
  }
  if (addresses.strided && addresses.stride == 0) lanes = 1;
  LineGatherer gatherer(out);
  for (int lane = 0; lane < lanes; ++lane) gatherer.add(addresses[lane], bytes);
  gatherer.finish();
}

void coalesce_atomic(const trace::LaneAddresses& addresses, int lanes, int bytes, LineAccesses& out) {
  constexpr int words_per_line = line_bytes / word_bytes;
  constexpr int words_per_sector = sector_bytes / word_bytes;
  std::array<std::array<std::uint8_t, words_per_line>, trace::warp_size> lanes_on_word{};
  LineGatherer gatherer(out);
  for (int lane = 0; lane < lanes; ++lane) {
    ++lanes_on_word[gatherer.add(addresses[lane], bytes)][addresses[lane] % line_bytes / word_bytes];
  }
  gatherer.finish();
  for (int n = 0; n < out.count; ++n) {
    for (int first = 0; first < words_per_line; first += words_per_sector) {
      const auto* const words = lanes_on_word[n].data() + first;
      out.lines[n].passes += *std::max_element(words, words + words_per_sector);
    }
  }
}

void coalesce_local(const trace::LaneAddresses& offsets, trace::LaneMask mask, int bytes, Address stack,
                    LineAccesses& out) {
  const auto row_of = [&](Address offset) { return stack + offset / word_bytes * line_bytes % local_bytes_per_warp; };
  const int words = divide_up(bytes, word_bytes);
  if (offsets.strided && offsets.stride == 0 && mask == trace::all_lanes && bytes >= word_bytes) {
    return coalesce_sectors(row_of(offsets.base), words * sectors_per_line, out);
  }
  LineGatherer gatherer(out);
  std::size_t nth_active = 0;
  for (const int lane : SetBits(mask)) {
    const Address offset = offsets[nth_active++];
    const Address first = row_of(offset) + Address{word_bytes} * lane + offset % word_bytes;
    for (int word = 0; word < words; ++word)
      gatherer.add(first + Address{line_bytes} * word, std::min(bytes, word_bytes));
  }
  gatherer.finish();
}

void make_consecutive(std::uint64_t item, LineAccesses& accesses) {
  const int sectors = accesses.needed_sectors;
  if (sectors == accesses.sectors) return;
  const int lines = divide_up(sectors, sectors_per_line);
  const auto choices = static_cast<std::uint64_t>(accesses.count / lines);
  const int in_each = std::min(sectors, sectors_per_line);
  const auto first_sector = static_cast<int>(item / choices % (sectors_per_line / in_each)) * in_each;
  for (int n = 0; n < lines; ++n) {
    const int left = std::min(sectors - n * sectors_per_line, sectors_per_line);
    accesses.lines[n] = {.line = accesses.lines[item % choices * lines + n].line,
                         .sectors = static_cast<SectorMask>(((1U << left) - 1) << first_sector)};
  }
  accesses.count = accesses.data_passes = lines;
  accesses.sectors = sectors;
}

}  // namespace warpstack::gpu
