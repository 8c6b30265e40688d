#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gpu/sync/data_waits.hpp"
#include "gpu/sync/racing_loops.hpp"

namespace warpstack::gpu {

/// What one launch's warps wait for outside their own barriers: words of memory that they poll, and the end of the
/// kernel before. A trace holds one turn of each polling loop, and how many writes had come by then.
///
/// SMs read this for themselves, which is safe because it changes only while none of them runs.
class SpinWaits {
 public:
  /// The kernel before has ended once this flag has been written.
  static constexpr std::uint32_t predecessor = 0;

  /// What a warp does before one of its steps.
  struct Event {
    trace::StepPlace place;
    std::uint32_t flag = 0;
    /// It waits for this many writes. With none, its previous step was a write.
    std::uint64_t writes = 0;
    /// If not 0, it does nothing but leave out so many steps.
    std::uint64_t skipped = 0;
    /// Before that, it runs this one of `RacingLoops::passages` in their place.
    std::optional<std::uint32_t> passage{};
  };

  explicit SpinWaits(std::span<const trace::Flag> flags, const DataWaits& data_waits = {},
                     const RacingLoops& racing = {});

  /// The number of a flag at this position in the trace's.
  static constexpr std::uint32_t number_of_traced(std::uint32_t position) { return position + 1; }

  /// The trace has no poll for such a wait, so the warp still has to read the data.
  [[nodiscard]] bool is_data(std::uint32_t flag) const { return flag >= first_data_flag_; }
  /// Its waits on data follow from addresses alone, so one may be for a store that came later.
  [[nodiscard]] bool has_guesses() const { return first_data_flag_ < flags_.size(); }

  /// In order.
  [[nodiscard]] std::span<const Event> events_of(std::uint64_t cta, int warp) const;
  /// When a poll could first succeed, or `never` if that is not known yet.
  [[nodiscard]] Cycle ready_at(std::uint32_t flag, std::uint64_t writes) const;
  [[nodiscard]] std::string describe(std::uint32_t flag, std::uint64_t writes) const;

  /// Each of these appends the SMs that should look again.
  void write(std::uint32_t flag, Cycle visible_at, std::vector<int>& woken);
  void wait(std::uint32_t flag, std::uint64_t writes, int sm, std::vector<int>& woken);
  /// Ends the waits on memory without their writes.
  void waive_waits(Cycle at, std::vector<int>& woken);

  void serialize(auto& archive) {
    archive.add_targets(std::span(events_));
    archive(flags_);
  }

 private:
  struct Waiter {
    std::uint64_t writes;
    int sm;
  };
  struct Flag {
    Address address = 0;
    std::vector<Cycle> written_at;
    std::vector<Waiter> waiters;
    std::uint64_t waived = 0;
    Cycle waived_at = 0;

    void serialize(auto& archive) { archive(written_at, waiters, waived, waived_at); }
  };

  void add(std::span<const trace::Flag> flags);
  void wake(std::uint32_t flag, std::vector<int>& woken);

  std::vector<Flag> flags_;
  std::vector<Event> events_;
  std::size_t first_data_flag_ = 0;
};

}  // namespace warpstack::gpu
