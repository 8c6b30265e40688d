// The maps are as driver 580 encodes them, and the rows are those that an H200 loaded with them.

#include "trace/tensor_map.hpp"

#include <gmock/gmock.h>

#include <cstring>

namespace warpstack::test {
namespace {

using testing::ElementsAre;
using Row = std::pair<Address, std::int64_t>;

/// `words` follow the base address, which is 0.
std::vector<Row> rows_loaded(const std::array<std::uint32_t, 14>& words, const trace::TensorCopy& copy = {}) {
  std::array<std::uint8_t, 128> bytes{};
  std::memcpy(&bytes[8], words.data(), sizeof words);
  std::vector<Row> rows;
  trace::TensorMap(bytes).for_each_row(copy, [&](Address first, std::int64_t size) { rows.emplace_back(first, size); });
  return rows;
}

TEST(TensorMapLayout, AStrideHasFortyBits) {
  EXPECT_THAT(rows_loaded({0xc0, 0x10, 0x20, 0x40, 0x80, 0xb0, 63, 1, 1, 1, 1, 0x7000000}, {.coordinates = {0, 0, 1}}),
              ElementsAre(Row(0xb0'0000'0200, 16)));
}

TEST(TensorMapLayout, AnInterleavedTileTakesOneGroupOfChannelsForEachPixel) {
  EXPECT_THAT(rows_loaded({0x8a0, 0x7e, 0x400, 0, 0, 0, 19, 5, 4, 0, 0, 0x7000000, 0x102}, {.coordinates = {16, 1, 1}}),
              ElementsAre(Row(18656, 64), Row(35040, 64)));
  EXPECT_THAT(rows_loaded({0x30a0, 0x7e, 0x400, 0, 0, 0, 19, 5, 4, 0, 0, 0x7000001, 0x102}),
              ElementsAre(Row(0, 32), Row(64, 32), Row(128, 32), Row(192, 32), Row(16384, 32), Row(16448, 32),
                          Row(16512, 32), Row(16576, 32)));
}

}  // namespace
}  // namespace warpstack::test
