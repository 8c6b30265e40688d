#include "live/capacity/transfer_clock.hpp"

#include <fmt/format.h>

#include <cmath>
#include <thread>

namespace warpstack::live {

using std::chrono::nanoseconds;

TransferClock::TransferClock(const Options& options, const flash::Settings& settings)
    : options_(options), settings_(settings) {
  if (settings.mapping.kind == "sequential") ftl_.emplace(settings.geometry);
}

void TransferClock::fill_until(FlashPage end) {
  const std::lock_guard lock(mutex_);
  if (ftl_) ftl_->fill_until(end);
}

Time TransferClock::modeled(Clock::time_point time) const {
  return from_nanoseconds(static_cast<double>(nanoseconds(time - epoch_).count()) / options_.time_scale);
}

void TransferClock::submit(Errand& errand, std::uint64_t page, flash::Direction direction) {
  const auto page_bytes = static_cast<std::uint32_t>(settings_.geometry.page_bytes);
  latest_arrival_ = std::max(latest_arrival_, modeled(errand.started));
  if (device_->pending() == 0) busy_until_ = latest_arrival_ = std::max(busy_until_, latest_arrival_);
  ++errand.requests_left;
  ++counts_[direction == flash::Direction::read ? Counter::page_reads : Counter::page_writes];
  device_->submit({.arrival = latest_arrival_,
                   .address = page * page_bytes,
                   .bytes = page_bytes,
                   .direction = direction,
                   .id = reinterpret_cast<std::uintptr_t>(&errand)});
  take_completions();
}

void TransferClock::add(Errand& errand, const MappedFiles::File& file, Span piece, flash::Direction direction) {
  const std::uint64_t page_bytes = settings_.geometry.page_bytes;
  const std::lock_guard lock(mutex_);
  if (!device_) device_.emplace(settings_, options_.mode);
  for (Address at = piece.first; at < piece.end; at += page_bytes) {
    const std::uint64_t page = file.page + (at - file.span.first) / page_bytes;
    if (!ftl_ || direction == flash::Direction::read) {
      submit(errand, ftl_ ? ftl_->locate(page) : page, direction);
      continue;
    }
    const auto [moves, to] = ftl_->write(page);
    for (const flash::HostFtl::Move& move : moves) submit(errand, move.from, flash::Direction::read);
    for (const flash::HostFtl::Move& move : moves) submit(errand, move.to, flash::Direction::write);
    submit(errand, to, direction);
  }
}

void TransferClock::take_completions() {
  for (const flash::Completion& completion : device_->completions) {
    counts_[Counter::latency_ps] += completion.latency().count();
    counts_[Counter::busy_ps] += std::max(completion.finished - busy_until_, Time{}).count();
    busy_until_ = std::max(busy_until_, completion.finished);
    if (completion.status != flash::Status::ok && error_.text().empty())
      error_.set(fmt::format("a request to the flash failed: {}", name_of(completion.status)));
    auto& errand = *reinterpret_cast<Errand*>(completion.request.id);
    errand.ends = std::max(
        errand.ends, epoch_ + nanoseconds(std::llround(to_nanoseconds(completion.finished) * options_.time_scale)));
    --errand.requests_left;
  }
  device_->completions.clear();
}

bool TransferClock::is_over(Errand& errand) {
  if (errand.requests_left == 0) return true;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    for (const Time now = modeled(Clock::now()); device_->pending() > 0 && device_->next_event() <= now;)
      device_->step();
    take_completions();
  }
  return errand.requests_left == 0;
}

void TransferClock::wait_for(Errand& errand) {
  while (errand.requests_left > 0) {
    const std::lock_guard lock(mutex_);
    if (device_->pending() > 0) device_->step();
    take_completions();
  }
  std::this_thread::sleep_until(errand.ends);
}

void TransferClock::count_wait(const Errand& errand, Clock::duration worked) {
  if (errand.ends == errand.started) return;
  const std::lock_guard lock(mutex_);
  ++counts_[Counter::waits];
  counts_[Counter::waited_ns] += nanoseconds(errand.ends - errand.started).count();
  counts_[Counter::late_ns] += nanoseconds(std::max(Clock::now(), errand.ends) - errand.ends).count();
  counts_[Counter::service_ns] += nanoseconds(worked).count();
}

Record TransferClock::record() {
  const std::lock_guard lock(mutex_);
  Record record{.counts = counts_, .error = error_};
  if (!device_) return record;
  for (const flash::StackRecord& stack : device_->records()) record.merge({.thermal = stack.thermal});
  return record;
}

}  // namespace warpstack::live
