#pragma once

#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "base/fifo.hpp"
#include "flash/counters.hpp"
#include "flash/layout.hpp"
#include "flash/reference/sparse_table.hpp"
#include "flash/request.hpp"
#include "flash/settings.hpp"

namespace warpstack::flash {

/// Refreshes blocks that are too old or too often read, as the OCP specification asks of the host: it reads a block's
/// pages and writes them again in order, with ordinary requests that compete with the application's.
///
/// It looks after the logical blocks that the run has touched. One that is first seen in a read dates from the start.
class Refresher {
 public:
  Refresher(const Settings& settings, DeviceCounts& counts);

  /// Hears of each request of the application as it is admitted.
  void note(const Request& request, Time now);
  /// See `Device::expect`.
  void expect(std::uint64_t page) { blocks_.expect(index_of(page)); }
  /// `damage` is that of data from the start of the run.
  void age(double damage, Time now);
  /// Hears of the end of each of its own requests.
  void finish(const Request& request, Time now);
  /// The damage at which the next block may fall due.
  [[nodiscard]] double next_due() const;

  /// Waiting to be admitted.
  Fifo<Request> requests;

  void serialize(auto& archive) { archive(requests, damage_, blocks_, ageing_, due_, running_); }

 private:
  /// A block is named by its first page.
  using BlockId = std::uint64_t;
  using Dated = std::pair<double, BlockId>;

  struct Block {
    /// The run's damage when it was last written.
    double written_at = 0;
    double reads = 0;
    bool is_touched = false;
    bool is_due = false;
    bool is_ageing = false;
  };

  [[nodiscard]] std::uint64_t index_of(std::uint64_t page) const {
    return page / layout_.planes / layout_.pages_per_block * layout_.planes + page % layout_.planes;
  }
  Block& block_at(BlockId id) { return blocks_[index_of(id)]; }
  void watch(BlockId id, Block& block);
  void make_due(BlockId id, Block& block);
  void start_due(Time now);
  void request_page(BlockId id, std::uint64_t page, Direction direction, Time now);

  const RetentionSettings& settings_;
  DeviceCounts& counts_;
  Layout layout_;
  std::uint64_t pages_;
  double damage_ = 0;
  SparseTable<Block> blocks_;
  /// Oldest first. A date may be earlier than the block's own, if it was written since.
  std::priority_queue<Dated, std::vector<Dated>, std::greater<>> ageing_;
  Fifo<BlockId> due_;
  int running_ = 0;
};

}  // namespace warpstack::flash
