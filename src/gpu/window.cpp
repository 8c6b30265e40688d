// One window of a GPU: its components run in turn, on one thread or on all, and their messages are delivered.
#include <algorithm>

#include "gpu/gpu.hpp"
#include "gpu/noc/crossbar_port.hpp"
#include "gpu/sm/sm.hpp"

namespace warpstack::gpu {
namespace {

/// With fewer components at work, handing them to other threads takes longer than running them.
constexpr int fewest_components_to_share = 8;

template <class Send>
void deliver(std::vector<Packet>& outbox, Send send) {
  for (const Packet& packet : outbox) send(packet);
  outbox.clear();
}

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace

inline void Gpu::to_sm(const Packet& packet) { sms_.wake(packet.sm, packet.at).receive(packet); }
inline void Gpu::to_crossbar(const Packet& packet) {
  crossbar_.wake(topology_.gpc_of(packet.sm), packet.at).receive(packet);
}
inline void Gpu::to_slice(const Packet& packet) { slices_.wake(packet.slice, packet.at).receive(packet); }
inline void Gpu::to_engine(const Packet& reply) {
  const auto engine = static_cast<Engine>(reply.part);
  if (engine == Engine::collective) return collectives_->flows().receive(reply);
  engine == Engine::peer ? peers_->receive_reply(reply) : copies_.receive(reply);
}

/// Calls `run(id, statistics)` for each component that is due. In a shared window, `together` neighbours are run by one
/// thread, which first calls `collect(id)` for each. Otherwise packets have gone straight to them, in the same order.
template <class Component, class Collect, class Run>
void Gpu::run_step(ComponentGroup<Component>& components, int together, Collect collect, Run run) {
  const auto run_if_due = [&](int id, int thread) {
    if (!components.is_due(id, window_end_)) return;
    run(id, statistics_.of_thread(thread));
    components.reschedule(id);
  };
  if (!is_shared_) return components.for_each_awake([&](int id) { run_if_due(id, 0); });
  const auto run_neighbours = [&](std::size_t item, int thread) {
    const int first = static_cast<int>(item) * together;
    for (int id = first; id < first + together; ++id) collect(id);
    for (int id = first; id < first + together; ++id) run_if_due(id, thread);
  };
  system_.workers().for_each(components.size() / together, std::ref(run_neighbours));
}

void Gpu::run_window(Time end) {
  window_end_ = end;
  is_shared_ =
      system_.workers().can_help() && sms_.count_due(end) + slices_.count_due(end) >= fewest_components_to_share;
  run_sms();
  run_requests();
  run_slices();
  if (l2_prefetcher_.is_active() || events_.wanted().l2_accesses || events_.wanted().dram_requests) read_slice_logs();
  if (!tiers_.empty()) run_tiers();
  run_replies();
}

void Gpu::run_sms() {
  const auto run = [this](int id, Statistics& statistics) {
    Sm& sm = sms_[id];
    sm.run_until(window_end_, statistics);
    const int gpc = topology_.gpc_of(id);
    deliver(sm.requests(),
            [&](const Packet& packet) { is_shared_ ? from_sms_.post(id, gpc, packet) : to_crossbar(packet); });
    if (!sm.messages().empty()) has_messages_[id] = 1;
  };
  const auto collect_nothing = [](int) {};
  run_step(sms_, 1, collect_nothing, run);
  // An SM that has just run is still awake.
  sms_.for_each_awake([this](int id) {
    if (std::exchange(has_messages_[id], 0) != 0) deliver_messages_of(id);
  });
}

void Gpu::deliver_messages_of(int sm) {
  const auto launch_with = [this](auto value, auto member) -> Launch& {
    return **std::ranges::find(running_, value, member);
  };
  const Overloaded deliver_one{
      [&](const DispatchMessage& message) { dispatcher_.receive(message); },
      [&](const ClusterMessage& message) { sms_.wake(message.to.sm, sm_clock_.time_of(message.at)).receive(message); },
      [&](const SpinWaitMessage& message) {
        const auto& [kernel, flag, writes, at] = message;
        SpinWaits& waits = launch_with(kernel, &Launch::slot).spin_waits;
        writes == 0 ? waits.write(flag, at, pollers_) : waits.wait(flag, writes, sm, pollers_);
      },
      [&](const SwapAttempt& attempt) { launch_with(attempt.kernel, &Launch::slot).swaps.decide(attempt); },
      [&](const CtaRun& run) { events_.cta_ended(launch_with(run.command, &Launch::command), run); },
      [&](const WarpIssue& issue) { events_.issued(launch_with(issue.command, &Launch::command), sm, issue); },
      [&](const L1Event& event) { events_.l1_accessed(event); },
  };
  for (const SmMessage& message : sms_[sm].messages()) std::visit(deliver_one, message);
  sms_[sm].messages().clear();
  wake_pollers(window_end_);
}

void Gpu::run_requests() {
  const auto collect = [this](int id) { from_sms_.collect(id, [this](const Packet& packet) { to_crossbar(packet); }); };
  run_step(crossbar_, 1, collect, [this](int id, Statistics& statistics) {
    CrossbarPort& port = crossbar_[id];
    port.send_requests_until(window_end_, statistics);
    deliver(port.to_slices,
            [&](const Packet& packet) { is_shared_ ? to_slices_.post(id, packet.slice, packet) : to_slice(packet); });
    deliver(port.to_sms, [this](const Packet& packet) { to_sm(packet); });
  });
}

/// Peers share a thread, so what they send each other needs no exchange.
void Gpu::run_slices() {
  const int peers = settings_.l2.partitions;
  const auto collect = [this](int id) { to_slices_.collect(id, [this](const Packet& packet) { to_slice(packet); }); };
  run_step(slices_, peers, collect, [this, peers](int id, Statistics& statistics) {
    L2Slice& slice = slices_[id];
    slice.run_until(window_end_, statistics);
    const int sender = id / peers;
    deliver(slice.outbox, [&](const Packet& packet) {
      if (packet.route == Route::reply && packet.from_engine) {
        is_shared_ ? to_engines_.post(sender, 0, packet) : to_engine(packet);
      } else if (packet.route == Route::reply) {
        is_shared_ ? from_slices_.post(sender, topology_.gpc_of(packet.sm), packet) : to_crossbar(packet);
      } else if (packet.route == Route::tier) {
        is_shared_ ? to_tiers_.post(sender, 0, packet) : tiers_[packet.tier]->receive(packet);
      } else {
        to_slice(packet);
      }
    });
  });
  if (is_shared_) to_engines_.collect(0, [this](const Packet& packet) { to_engine(packet); });
}

void Gpu::read_slice_logs() {
  const auto in_order_of_time = [this](std::vector<LoggedRequest> L2Slice::Logs::*log) {
    std::vector<LoggedRequest> requests;
    slices_.for_each_awake([&](int id) {
      std::vector<LoggedRequest>& logged = slices_[id].logs.*log;
      requests.insert(requests.end(), logged.begin(), logged.end());
      logged.clear();
    });
    std::ranges::stable_sort(requests, {}, [](const LoggedRequest& request) { return request.packet.at; });
    return requests;
  };
  const std::vector<LoggedRequest> accesses = in_order_of_time(&L2Slice::Logs::accesses);
  events_.l2_accessed(accesses);
  events_.dram_requested(in_order_of_time(&L2Slice::Logs::dram_requests));
  l2_prefetcher_.train(accesses, statistics_.of_thread(), [this](const Packet& packet) { to_slice(packet); });
}

void Gpu::run_tiers() {
  if (is_shared_) to_tiers_.collect(0, [this](const Packet& packet) { tiers_[packet.tier]->receive(packet); });
  for (MemoryTier* tier : tiers_) {
    tier->run_until(window_end_);
    deliver(tier->outbox, [this](const Packet& packet) { to_slice(packet); });
  }
}

void Gpu::run_replies() {
  const auto collect = [this](int id) {
    from_slices_.collect(id, [this](const Packet& packet) { to_crossbar(packet); });
  };
  run_step(crossbar_, 1, collect, [this](int id, Statistics& statistics) {
    crossbar_[id].send_replies_until(window_end_, statistics);
    deliver(crossbar_[id].to_sms, [this](const Packet& packet) { to_sm(packet); });
  });
}

}  // namespace warpstack::gpu
