#include "flash/stack.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace warpstack::flash {

Stack::Stack(const Settings& settings, std::unique_ptr<Media> media)
    : settings_(settings),
      media_(std::move(media)),
      junction_(settings),
      refresher_(settings, media_->activity.counts),
      gpu_celsius_(settings.thermal.gpu),
      thermal_step_(from_seconds(settings.thermal.step)),
      next_update_(settings.thermal.enabled ? thermal_step_ : no_event) {
  if (settings.thermal.enabled) media_->set_speed(junction_.speed());
}

void Stack::submit(const Request& request, std::vector<Completion>& completions) {
  if (!settings_.thermal.enabled && waiting_.empty() && media_->room_at() <= now_) return start(request);
  waiting_.push(request);
  // An idle stack takes long steps, which must end before it has work again.
  if (settings_.thermal.enabled && next_update_ - updated_at_ > thermal_step_) update_temperature();
  admit(completions);
}

void Stack::advance(Time time, std::vector<Completion>& completions) {
  do {
    const std::size_t first = completions.size();
    const Time limit = std::max(now_, std::min({time, next_update_, next_admission()}));
    const bool reacts = settings_.thermal.enabled || !waiting_.empty();
    now_ = media_->run_until(limit, reacts ? Media::Stop::at_completion : Media::Stop::at_limit, completions);
    in_media_ -= static_cast<std::int64_t>(completions.size() - first);
    if (!reacts) return;
    if (settings_.thermal.enabled) take_refreshes(completions, first);
    if (now_ == next_update_) update_temperature();
    admit(completions);
  } while (now_ < time);
}

Time Stack::next_event() const {
  const Time next = std::min(media_->next_event(), next_admission());
  return waiting_.empty() && in_media_ == 0 ? next : std::min(next, next_update_);
}

inline Time Stack::next_admission() const {
  if (waiting_.empty() && refresher_.requests.empty()) return no_event;
  return settings_.thermal.enabled && !junction_.admits() ? no_event : media_->room_at();
}

inline void Stack::admit(std::vector<Completion>& completions) {
  while (next_admission() <= now_) {
    // They take turns, so that neither a backlog nor endless refresh starves the other.
    admitted_refresh_ = !refresher_.requests.empty() && (waiting_.empty() || !admitted_refresh_);
    Fifo<Request>& queue = admitted_refresh_ ? refresher_.requests : waiting_;
    const Request request = queue.front();
    queue.pop();
    if (queue.size() > look_ahead) {
      const std::uint64_t page = queue[look_ahead].address / settings_.geometry.page_bytes;
      media_->expect(page);
      if (settings_.thermal.enabled) refresher_.expect(page);
    }
    start(request);
  }
  if (!settings_.thermal.enabled || junction_.record().state != ThermalState::shutdown) return;
  for (; !waiting_.empty(); waiting_.pop()) completions.push_back({waiting_.front(), now_, Status::shut_down});
}

inline void Stack::start(const Request& request) {
  media_->start(request, now_);
  ++in_media_;
  if (request.refresh) return;
  using enum DeviceCounter;
  media_->activity.counts[request.direction == Direction::read ? read_bytes : written_bytes] += request.bytes;
  if (settings_.thermal.enabled) refresher_.note(request, now_);
}

void Stack::take_refreshes(std::vector<Completion>& completions, std::size_t first) {
  std::size_t kept = first;
  for (std::size_t n = first; n < completions.size(); ++n) {
    if (completions[n].request.refresh) {
      refresher_.finish(completions[n].request, now_);
    } else {
      completions[kept++] = completions[n];
    }
  }
  completions.resize(kept);
}

std::optional<ThermalRecord> Stack::thermal_record() const {
  if (!settings_.thermal.enabled) return std::nullopt;
  Junction present = junction_;
  present.step(to_seconds(now_ - updated_at_), watts_since_update(), gpu_celsius_);
  return present.record();
}

void Stack::update_temperature() {
  const ThermalState before = junction_.record().state;
  junction_.step(to_seconds(now_ - updated_at_), watts_since_update(), gpu_celsius_);
  if (junction_.record().state != before) media_->set_speed(junction_.speed());
  refresher_.age(junction_.record().damage, now_);
  refuse_endless_hold();
  next_update_ = now_ + time_to_next_update();
  updated_at_ = now_;
  joules_at_update_ = joules_of(work_of(media_->activity.counts), settings_);
}

double Stack::watts_since_update() const {
  if (now_ == updated_at_ || junction_.record().state == ThermalState::shutdown) return 0;
  const double joules = joules_of(work_of(media_->activity.counts), settings_) - joules_at_update_;
  return settings_.energy.idle + joules / to_seconds(now_ - updated_at_);
}

/// While nothing happens the steps double, so that a gap of days in a trace costs a few dozen of them.
Time Stack::time_to_next_update() const {
  const bool has_work = !waiting_.empty() || (junction_.admits() && !refresher_.requests.empty());
  if (has_work || media_->next_event() != no_event) return thermal_step_;
  double seconds = std::min(2 * to_seconds(now_ - updated_at_), to_seconds(longest_run) / 2);
  if (junction_.admits()) {
    seconds = std::min(seconds, (refresher_.next_due() - junction_.record().damage) / junction_.damage_per_second());
  }
  return std::max(thermal_step_, from_seconds(seconds));
}

void Stack::refuse_endless_hold() const {
  if (junction_.record().state != ThermalState::severe || waiting_.empty() || in_media_ > 0) return;
  const double idle_celsius = junction_.target(settings_.energy.idle, gpu_celsius_);
  if (idle_celsius < settings_.thermal.light || idle_celsius > settings_.thermal.shutdown) return;
  throw InputError(
      "the stack would stay in the Severe state for ever: even idle it settles at {:.1f} °C, and "
      "thermal.light is {} °C",
      idle_celsius, settings_.thermal.light);
}

}  // namespace warpstack::flash
