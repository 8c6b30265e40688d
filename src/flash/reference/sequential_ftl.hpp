#pragma once

#include <unordered_map>
#include <vector>

#include "base/fifo.hpp"
#include "flash/activity.hpp"
#include "flash/reference/in_place_ftl.hpp"
#include "flash/reference/sparse_table.hpp"

namespace warpstack::flash {

/// The write rules of the OCP specification. Pages stay in their place and the device never moves valid data. Small
/// writes are gathered into whole pages, a block is written in order, and writing its first page erases it.
///
/// A block that this run has not written counts as full of data that was loaded earlier.
class SequentialFtl : public InPlaceFtl {
 public:
  SequentialFtl(const Settings& settings, Activity& activity);

  void write(const SubRequest& piece, Time now) override;
  void finish(const Operation& operation, Time now) override;
  void expire(Time now) override;
  void serialize(Archive& archive) override;

 private:
  struct PageWrite {
    Location place;
    std::uint64_t gathered_bytes = 0;
    PoolIndex first_request = no_index;
    std::vector<PoolIndex> further_requests;
    /// When gathering began, and later when the channel accepted it.
    Time since{};

    void serialize(auto& archive) { archive(place, gathered_bytes, first_request, further_requests, since); }
  };
  struct Timer {
    Time started{};
    std::uint64_t page = 0;
  };
  struct Channel {
    int pending = 0;
    Fifo<PoolIndex> held;

    void serialize(auto& archive) { archive(pending, held); }
  };
  struct Block {
    /// 0 for a full block.
    std::uint32_t free_pages = 0;
    std::uint32_t erases = 0;
  };

  [[nodiscard]] std::uint64_t block_of(const Location& place) const {
    return std::uint64_t{place.row / layout.pages_per_block} * layout.planes + place.plane;
  }
  void offer(PoolIndex write, Time now);
  /// Issues the held writes for which the channel has room.
  void accept(Channel& channel, Time now);
  /// False if it breaks the order and may not be repaired.
  bool issue(PoolIndex write);
  /// Reads the `pages` that the block holds, erases it, and programs them. A page that is replaced is not read.
  void rewrite(const Location& place, std::uint32_t pages, bool replaces_page);
  /// The rows from `first` to before `end`.
  void program(std::uint32_t plane, std::uint32_t first, std::uint32_t end);
  void answer(PoolIndex write, Status status);

  const SequentialSettings& settings_;
  bool repairs_;
  std::uint32_t least_run_;
  Activity& activity_;
  Pool<PageWrite> writes_;
  std::unordered_map<std::uint64_t, PoolIndex> gathering_;
  Fifo<Timer> timers_;
  std::vector<Channel> channels_;
  /// By block, and then by plane.
  SparseTable<Block> blocks_;
};

}  // namespace warpstack::flash
