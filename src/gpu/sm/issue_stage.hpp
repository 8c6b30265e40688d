#pragma once

#include <array>
#include <vector>

#include "gpu/sm/async_copies.hpp"
#include "gpu/sm/cta_manager.hpp"
#include "gpu/sm/fetch_unit.hpp"
#include "gpu/sm/flash_stalls.hpp"
#include "gpu/sm/stall_causes.hpp"
#include "gpu/sm/tcgen_unit.hpp"

namespace warpstack::gpu {

/// Takes an instruction through an SM. `load_next_step` reads it from the trace, `check_ready` works out what it waits
/// for, `issue` hands it to its unit when the warp scheduler picks it, and `take_completions` delivers a result that
/// came from memory.
class IssueStage {
 public:
  struct Units {
    CtaManager& ctas;
    FetchUnit& fetch;
    LoadStoreUnit& load_store;
    TensorUnit& tensor;
    BlockingWaits& waits;
    SyncUnit& sync;
    AsyncCopies& copies;
    TcgenUnit& tcgen;
  };

  IssueStage(SmState& sm, const Units& units) : sm_(sm), units_(units) {}

  [[nodiscard]] Cycle next_issue() const {
    Cycle next = never;
    for (const SubCore& sub_core : sm_.sub_cores) next = std::min(next, sub_core.next_issue());
    return next;
  }
  void start_warps(SmWarpSet warps);
  /// Issues instructions in all cycles before `end`.
  void run_until(Cycle end);
  /// Hands the warp to its scheduler if the cycle at which it can issue is known, and blocks it otherwise.
  void check_ready(int warp);
  void receive(const Packet& reply);

  void serialize(auto& archive) {
    archive(memory_handover_free_, sm_wide_unit_free_, fetching_warps_, constant_loads_, flash_stalls_, causes_);
  }

 private:
  void load_next_step(int warp);
  void skip_other_lanes(int warp);
  /// Returns false if the warp has to wait for L2, whose reply resumes it.
  bool fetch(int warp);
  FetchUnit::Reader reader_for(const Warp& warp) {
    return {*warp.launch, sm_.now, sm_.counts_of(warp), sm_.origin_of(warp)};
  }

  void issue(int warp);
  void report_issue(int warp, Cycle passed_over);
  void profile_stalls(int warp, Cycle passed_over);
  void execute(int warp, trace::LaneMask mask);
  void execute_in_unit(int warp, trace::LaneMask mask);
  void access_memory(int warp, trace::LaneMask mask);
  /// Returns when the unit for special registers and constants starts on the instruction.
  Cycle take_turn(const Operation& operation);
  void load_constant(int warp, Cycle turn);
  void update_memory_pipe(int sub_core);

  void receive_fetched(const Packet& reply);
  void take_completions();
  void resume(const Release& release);
  void finish_issuing(int warp);
  void end_warp(Warp& warp, Cycle at);

  SmState& sm_;
  Units units_;
  FlashStalls flash_stalls_;
  /// Of the instruction that is being issued.
  Operands operands_;
  std::array<Cycle, most_sub_cores> memory_handover_free_{};
  Cycle sm_wide_unit_free_ = 0;
  /// Who waits for code or constants from L2.
  SmWarpSet fetching_warps_ = 0;
  std::vector<Completion> constant_loads_;
  StallCauses causes_;
};

}  // namespace warpstack::gpu
