#include "gpu/dispatch/dispatcher.hpp"

#include <algorithm>
#include <numeric>

#include "gpu/common/link.hpp"

namespace warpstack::gpu {

Dispatcher::Dispatcher(const Settings& settings, const Topology& topology, const SmClock& clock)
    : settings_(settings),
      clock_(clock),
      cta_interval_(time_per_item(Clock(settings.sm.clock), 1 / settings.launch.cta_interval)),
      retire_interval_(time_per_item(Clock(settings.sm.clock), 1 / settings.launch.retire_interval)),
      sms_(topology.sms()),
      allocator_(settings, topology) {}

void Dispatcher::start(Launch& launch, Time first_cta_at, Statistics& statistics) {
  if (running_.empty()) allocator_.on_idle_start(statistics[launch.slot]);
  const auto later = std::find_if(running_.begin(), running_.end(),
                                  [&](const Running& kernel) { return kernel.first_cta_at > first_cta_at; });
  Running& kernel = *running_.insert(later, {.launch = &launch,
                                             .first_cta_at = first_cta_at,
                                             .last_retired_at = first_cta_at,
                                             .active_cycles = std::vector<Cycle>(sms_)});
  end_if_done(kernel, first_cta_at);
}

void Dispatcher::receive(const DispatchMessage& message) {
  messages_.emplace(clock_.time_of(message.at + settings_.launch.retire_latency), message);
}

Time Dispatcher::next_event() const {
  Time next = std::min(next_placement(), next_message());
  for (const Running& kernel : running_) next = std::min(next, kernel.ends_at);
  return next;
}

std::optional<KernelEnd> Dispatcher::run_until(Time end, Statistics& statistics) {
  for (Time next = next_event(); next < end; next = next_event()) {
    now_ = next;
    if (next_message() == now_) {
      Launch* const triggered = handle(messages_.begin()->second, statistics);
      messages_.erase(messages_.begin());
      if (triggered != nullptr) return KernelEnd{triggered, now_, 0, true};
      continue;
    }
    const auto ending =
        std::find_if(running_.begin(), running_.end(), [&](const Running& kernel) { return kernel.ends_at == now_; });
    if (ending == running_.end()) {
      place(statistics);
      continue;
    }
    const KernelEnd ended{ending->launch, now_,
                          *std::max_element(ending->active_cycles.begin(), ending->active_cycles.end())};
    running_.erase(ending);
    return ended;
  }
  return std::nullopt;
}

std::int64_t Dispatcher::ended_ctas() const {
  std::uint64_t ended = 0;
  for (const Running& kernel : running_) ended += kernel.ended;
  return static_cast<std::int64_t>(ended);
}

Time Dispatcher::next_message() const {
  return messages_.empty() ? end_of_time : std::max(messages_.begin()->first, retirement_free_at_);
}

std::size_t Dispatcher::next_to_place() const {
  const auto has_ctas_left = [](const Running& kernel) { return kernel.placed < kernel.launch->ctas; };
  for (std::size_t n = 0; n < running_.size(); ++n) {
    const auto goes_first = [&](const Running& earlier) {
      return has_ctas_left(earlier) && earlier.launch->usable_sms == running_[n].launch->usable_sms;
    };
    if (has_ctas_left(running_[n]) && !running_[n].waits_for_room &&
        std::ranges::none_of(std::span(running_).first(n), goes_first))
      return n;
  }
  return running_.size();
}

Time Dispatcher::next_placement() const {
  const std::size_t next = next_to_place();
  return next == running_.size() ? end_of_time : std::max({now_, free_at_, running_[next].first_cta_at});
}

void Dispatcher::place(Statistics& statistics) {
  Running& kernel = running_[next_to_place()];
  Counts& counts = statistics[kernel.launch->slot];
  chosen_sms_.clear();
  kernel.launch->clusters.empty() ? place_batch(kernel, counts) : place_cluster(kernel, counts);
  if (kernel.launch->spread && !chosen_sms_.empty()) {
    if (kernel.placed == 0) allocator_.close_other_sms(*kernel.launch, 1);
    counts[Counter::spread_ctas] += std::ssize(chosen_sms_);
  }
  kernel.placed += chosen_sms_.size();
  free_at_ = now_ + cta_interval_ * std::ssize(chosen_sms_);
}

void Dispatcher::place_batch(Running& kernel, Counts& counts) {
  const int sms = std::reduce(kernel.launch->gpc_sizes.begin(), kernel.launch->gpc_sizes.end());
  const auto most = std::min<std::uint64_t>(sms, kernel.launch->ctas - kernel.placed);
  while (chosen_sms_.size() < most && !kernel.waits_for_room) {
    const ClusterMember cta{.position = kernel.placed + chosen_sms_.size()};
    kernel.waits_for_room = !allocator_.place(*kernel.launch, {&cta, 1}, chosen_sms_, counts);
  }
  allocator_.order_batch(chosen_sms_);
  for (int n = 0; n < std::ssize(chosen_sms_); ++n) {
    const Cycle at = clock_.cycle_at(now_ + cta_interval_ * n);
    outbox.push_back(
        {kernel.launch, {.position = kernel.launch->position_of(kernel.placed + n)}, chosen_sms_[n], at, true});
  }
}

void Dispatcher::place_cluster(Running& kernel, Counts& counts) {
  const auto members = kernel.launch->clusters.members_of(kernel.clusters_placed);
  kernel.waits_for_room = !allocator_.place(*kernel.launch, members, chosen_sms_, counts);
  if (kernel.waits_for_room) return;
  for (std::size_t n = 0; n < members.size(); ++n) {
    outbox.push_back({kernel.launch, members[n], chosen_sms_[n], clock_.cycle_at(now_), n + 1 == members.size()});
  }
  ++kernel.clusters_placed;
}

Launch* Dispatcher::handle(const DispatchMessage& message, Statistics& statistics) {
  Running& kernel = *std::find_if(running_.begin(), running_.end(),
                                  [&](const Running& running) { return running.launch->slot == message.kernel; });
  if (message.kind == DispatchMessage::Kind::cta_ended) {
    allocator_.remove(kernel.launch->occupancy, message.sm);
    for (Running& waiting : running_) waiting.waits_for_room = false;
    if (++kernel.ended == kernel.launch->ctas && kernel.launch->spread) allocator_.close_other_sms(*kernel.launch, -1);
    kernel.last_retired_at = now_;
    retirement_free_at_ = now_ + retire_interval_;
    statistics[message.kernel][Unit::dispatch] += retire_interval_.count();
  } else if (message.kind == DispatchMessage::Kind::drained) {
    kernel.drained += message.ctas;
    kernel.active_cycles[message.sm] += clock_.machine_cycles(message.at - message.active_cycles, message.at);
  }
  end_if_done(kernel, now_);
  const bool triggers = message.kind == DispatchMessage::Kind::triggered || message.triggers;
  const bool was_last = triggers && ++kernel.triggered == kernel.launch->ctas;
  return was_last && kernel.launch->has_dependent ? kernel.launch : nullptr;
}

void Dispatcher::end_if_done(Running& kernel, Time now) const {
  const std::uint64_t ctas = kernel.launch->ctas;
  if (kernel.ended < ctas || kernel.drained < ctas) return;
  kernel.ends_at = std::max(now, kernel.last_retired_at + settings_.launch.completion);
  // A profiler counts an SM as active until its writes have landed.
  *std::ranges::max_element(kernel.active_cycles) +=
      Clock(settings_.sm.clock).cycle_at(kernel.ends_at - kernel.last_retired_at - settings_.launch.completion);
}

}  // namespace warpstack::gpu
