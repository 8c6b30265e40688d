#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpu/sm/racing_turns.hpp"
#include "gpu/sm/sm_state.hpp"

namespace warpstack::gpu {

/// Turns an SM's spin waits into blocking ones. A trace holds only the turn of a polling loop that succeeded, so the
/// warp is held before that instruction until it could succeed in the simulation.
class BlockingWaits {
 public:
  /// `wake(warp)` makes the issue stage look at a blocked warp again.
  BlockingWaits(SmState& sm, std::function<void(int warp)> wake) : sm_(sm), wake_(std::move(wake)) {}

  /// Notes what the warp's next instruction waits for.
  void prepare(Warp& warp);
  /// Returns false if the warp has to wait for `retry`.
  bool lets_through(int slot);
  /// Something has changed that warps may wait for.
  void retry();

  /// A check of an mbarrier that lets its warp go on, until an instruction needs the answer.
  void start_check(int slot);
  void drop_checks(int slot);
  /// The warp's previous instruction may have written words that others spin on, and its next ones may only repeat a
  /// poll.
  void pass_events(Warp& warp);
  void read_operands(Warp& warp, trace::LaneMask mask, Operands& operands) const {
    warp.cursor.is_inserting() ? turns_.read_operands(warp, operands) : operands.read(warp, mask);
  }

  /// What the warp waits for here, or nothing.
  [[nodiscard]] std::string describe(int slot, Stall reason) const;

  void serialize(auto& archive) { archive(blocked_warps_, open_checks_, turns_); }

 private:
  struct Check {
    const Operation* operation = nullptr;
    int warp = 0;
    SharedAddress mbarrier;
    bool parity = false;
    Cycle issued_at = 0;

    void serialize(auto& archive) { archive(operation, warp, mbarrier, parity, issued_at); }
  };

  /// Returns false while the phase lasts.
  bool answer(const Check& check);
  void publish(const Warp& warp, const SpinWaits::Event& write);
  void skip(Warp& warp, std::uint64_t steps);
  Wait wait_for_instruction(Warp& warp);
  Wait wait_for_flags(Warp& warp);
  Wait wait_for_tiles(Warp& warp);
  Cycle poll(Warp& warp, std::uint32_t flag, std::uint64_t writes);

  SmState& sm_;
  std::function<void(int warp)> wake_;
  /// Of a line that another SM has just written.
  Cycle read_latency_ =
      sm_.clock.cycle_at(Clock(sm_.settings.l2.clock)
                             .time_of(sm_.settings.interconnect.request_latency + sm_.settings.l2.latency +
                                      sm_.settings.l2.fabric_latency + sm_.settings.interconnect.reply_latency)) +
      sm_.settings.l1.fill_latency;
  RacingTurns turns_{sm_};
  SmWarpSet blocked_warps_ = 0;
  std::vector<Check> open_checks_;
  Operands operands_;
};

}  // namespace warpstack::gpu
