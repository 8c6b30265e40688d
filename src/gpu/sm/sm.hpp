#pragma once

#include <string>
#include <vector>

#include "engine/inbox.hpp"
#include "gpu/common/sm_clock.hpp"
#include "gpu/sm/issue_stage.hpp"

namespace warpstack::gpu {

/// One streaming multiprocessor: its units, the wires between them, and its clock.
class Sm {
 public:
  /// With `reports_l1`, each access to L1 becomes a message. All times that go in or come out are the chip's.
  Sm(const Settings& settings, const SmClock& clock, int id, const GpcCache& gpc_cache, bool reports_l1);
  Sm(const Sm&) = delete;
  Sm& operator=(const Sm&) = delete;

  /// The dispatcher has made sure that there is room. Not to be called while the SM runs.
  CtaHandle accept_cta(Launch& launch, const trace::TracedCta& traced, Cycle at);
  CtaManager& ctas() { return ctas_; }
  void receive(const ClusterMessage& message) { sync_.receive(message); }
  void receive(const Packet& reply) { clock_.has_drifted() ? receive_in_own_time(reply) : inbox_.push(reply); }
  void run_until(Time end, Statistics& statistics);
  [[nodiscard]] Time next_event() const {
    const Cycle own = std::min({issue_.next_issue(), ctas_.next_start(), sync_.next_message()});
    return clock_.chip_time(std::min(state_.clock.time_of(own), inbox_.next_event()));
  }

  /// Whoever delivers these clears them.
  std::vector<Packet>& requests() { return port_.outbox; }
  std::vector<SmMessage>& messages() { return state_.outbox; }

  /// Appends a line for each warp that cannot go on, saying what it waits for.
  void describe_blocked_warps(std::vector<std::string>& lines) const;

  /// Between windows, when all that is meant for other components has been delivered.
  void serialize(auto& archive) {
    archive(state_, inbox_, latest_launch_, port_, fetch_, load_store_, tma_, ctas_, tensor_, waits_, sync_, tcgen_,
            issue_);
  }

 private:
  void advance_to(Cycle cycle);
  void receive_in_own_time(Packet reply);
  void send_in_chip_time();

  const SmClock& clock_;
  SmState state_;
  Inbox<Packet> inbox_{state_.clock};
  std::int64_t latest_launch_ = -1;
  SmPort port_{state_.settings, state_.id};
  FetchUnit fetch_;
  LoadStoreUnit load_store_{state_.settings, port_, state_.id};
  TmaUnit tma_{state_.settings.tma, state_.clock, port_, load_store_.completions()};
  CtaManager ctas_{state_, load_store_.l1(), tma_};
  TensorUnit tensor_{state_, load_store_};
  BlockingWaits waits_{state_, [this](int warp) { issue_.check_ready(warp); }};
  SyncUnit sync_{state_, waits_, load_store_, tensor_};
  TcgenUnit tcgen_{state_, tensor_, sync_};
  AsyncCopies copies_{state_, tma_, load_store_, sync_};
  IssueStage issue_{state_, {ctas_, fetch_, load_store_, tensor_, waits_, sync_, copies_, tcgen_}};
};

}  // namespace warpstack::gpu
