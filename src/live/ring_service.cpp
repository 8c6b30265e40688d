#include "live/ring_service.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "live/device/platform.hpp"

namespace warpstack::live {
namespace {

using std::chrono::nanoseconds;

/// The model runs this far ahead of the GPU's clock, so that an answer has crossed the bus when it is due.
constexpr nanoseconds answer_lead{5000};
/// The two clocks may drift apart by one part in this many.
constexpr int drift_parts = 10'000;

SmPorts::Sender sender_in(Cell page) {
  return {static_cast<std::uint32_t>((page & RingSlot::content) >> RingSlot::sm_shift), (page & RingSlot::is_tma) != 0};
}

}  // namespace

RingService::RingService(const Options& options, const flash::Settings& settings, Mailbox& mailbox,
                         std::span<RingSlot> ring)
    : settings_(settings),
      request_bytes_(options.request_bytes(settings)),
      mailbox_(mailbox),
      ring_(ring),
      ring_shift_(std::countr_zero(ring.size())),
      picoseconds_per_ns_(1e3 / options.time_scale) {
  if (options.mode != flash::Mode::reference) return;
  device_ = std::make_unique<flash::Device>(settings, options.mode);
  page_cache_ = std::make_unique<flash::PageCache>(settings, *device_);
  if (options.logs_requests) log_.emplace(options.folder);
  if (!options.by_line) return;
  ports_.emplace(*page_cache_);
  page_cache_->on_request = [this](const flash::Request& one) { ++page_requests_[static_cast<int>(one.direction)]; };
}

bool RingService::take_request(nanoseconds host_time) {
  const RingSlot& slot = slot_of(next_ticket_);
  const std::uint16_t lap = RingSlot::lap_of(next_ticket_, ring_shift_);
  const Cell page = platform::load(slot.page);
  const Cell arrival = platform::load(slot.arrival);
  if (page >> RingSlot::lap_shift != lap || arrival >> RingSlot::lap_shift != lap) return false;

  const nanoseconds on_gpu(arrival & RingSlot::content);
  const nanoseconds lead = host_time - on_gpu;
  if (!clock_lead_ || lead < *clock_lead_ + (host_time - clock_lead_seen_) / drift_parts) {
    clock_lead_ = lead;
    clock_lead_seen_ = host_time;
  }
  flash::Request request{
      .arrival = Time{std::llround(static_cast<double>(on_gpu.count()) * picoseconds_per_ns_)},
      .address = std::uint64_t{static_cast<FlashPage>(page)} * request_bytes_,
      .bytes = request_bytes_,
      .direction = (page & RingSlot::is_write) != 0 ? flash::Direction::write : flash::Direction::read,
      .id = next_ticket_++};
  is_answered_.push_back(!page_cache_);
  if (page_cache_) {
    if (unanswered_++ == 0) busy_until_ = std::max(busy_until_, request.arrival);
    if (log_) log_->add(request);
    ports_ ? ports_->submit(request, sender_in(page)) : page_cache_->submit(request);
    answer_completions();
  } else if (std::ssize(samples_) < settings_.hybrid.window) {
    request.address = request.address / request_bytes_ / settings_.geometry.stacks * request_bytes_;
    samples_.push_back(request);
  }
  return true;
}

void RingService::answer_completions() {
  for (const flash::Completion& completion : page_cache_->completions) {
    if (completion.status != flash::Status::ok)
      throw Failure("a request to the flash failed: {}", name_of(completion.status));
    const Cell ticket = completion.request.id;
    const Time end =
        ports_ ? ports_->answer(completion.finished, sender_in(slot_of(ticket).page)) : completion.finished;
    const auto finished = static_cast<Cell>(static_cast<double>(end.count()) / picoseconds_per_ns_);
    --unanswered_;
    platform::store(slot_of(ticket).answer,
                    Cell{RingSlot::lap_of(ticket, ring_shift_)} << RingSlot::lap_shift | finished);
    is_answered_[is_answered_.size() - (next_ticket_ - ticket)] = true;
    ++counts_[Counter::reference_requests];
    counts_[Counter::latency_ps] += completion.latency().count();
    counts_[Counter::busy_ps] += std::max(end - busy_until_, Time{}).count();
    busy_until_ = std::max(busy_until_, end);
  }
  page_cache_->completions.clear();
}

bool RingService::step_until(Time limit) {
  const Time of_ports = ports_ ? ports_->next_event() : flash::no_event;
  const Time of_flash = page_cache_->next_event();
  if (std::min(of_ports, of_flash) > limit) return false;
  of_ports < of_flash ? ports_->step() : static_cast<void>(page_cache_->step());
  answer_completions();
  return true;
}

Time RingService::horizon_at(nanoseconds host_time) const {
  if (!clock_lead_) return busy_until_;
  const nanoseconds horizon = host_time - *clock_lead_ + answer_lead;
  return Time{std::llround(static_cast<double>(horizon.count()) * picoseconds_per_ns_)};
}

Time RingService::write_back(std::span<const FlashPage> pages, nanoseconds host_time) {
  // No warp waits for the write-back of a line, so some may still be on their way.
  while (ports_ && unanswered_ > 0) step_until(flash::longest_run);
  const Time start = std::max(horizon_at(host_time), busy_until_);
  page_cache_->advance(start);
  answer_completions();
  for (const FlashPage page : pages) {
    const flash::Request request{start, std::uint64_t{page} * request_bytes_, request_bytes_, flash::Direction::write};
    if (log_) log_->add(request);
    page_cache_->submit(request);
  }
  Time end = start;
  for (page_cache_->flush(); page_cache_->pending() > 0; page_cache_->flush()) {
    end = page_cache_->next_event();
    page_cache_->step();
  }
  std::erase_if(page_cache_->completions, [&](const flash::Completion& completion) {
    const bool is_ours = completion.request.arrival == start && completion.status == flash::Status::ok;
    if (is_ours) counts_[Counter::latency_ps] += completion.latency().count();
    return is_ours;
  });
  answer_completions();
  counts_[Counter::page_writes] += pages.size();
  counts_[Counter::reference_requests] += pages.size();
  counts_[Counter::busy_ps] += (end - start).count();
  if (end > start) busy_until_ = end;
  return end - start;
}

bool RingService::serve(nanoseconds host_time) {
  // A bound keeps the heartbeat going, and the time fresh, under a flood.
  constexpr int most_at_once = 256;
  platform::add(mailbox_.heartbeat, 1);
  int taken = 0;
  while (taken < most_at_once && take_request(host_time)) ++taken;
  if (page_cache_ && clock_lead_ && taken < most_at_once) {
    const Time limit = horizon_at(host_time);
    // The model stops at its last event, so that a request on its way here still starts when it was made.
    for (int n = 0; n < most_at_once && step_until(limit); ++n) continue;
  }
  if (!is_answered_.empty() && is_answered_.front()) {
    while (!is_answered_.empty() && is_answered_.front()) is_answered_.pop_front();
    platform::store(mailbox_.answered, next_ticket_ - is_answered_.size());
  }
  return taken > 0 || !is_answered_.empty();
}

std::vector<flash::Request> RingService::take_window() {
  if (std::ssize(samples_) < settings_.hybrid.window) return {};
  std::ranges::stable_sort(samples_, {}, &flash::Request::arrival);
  return std::exchange(samples_, {});
}

void RingService::note_range(FlashPage first, FlashPage end) {
  if (!page_cache_) return;
  const std::uint64_t page_bytes = settings_.geometry.page_bytes;
  page_cache_->start_tensor_at(first * page_bytes);
  page_cache_->end_prefetch_at(end * page_bytes);
}

void RingService::add_to(Record& record) {
  if (log_) log_->flush();
  record.counts += counts_;
  if (!device_) return;
  if (ports_) {
    // The GPU has counted lines. The latency is scaled so that its mean stays theirs.
    Counts& counts = record.counts;
    counts[Counter::page_reads] = page_requests_[0];
    counts[Counter::page_writes] = page_requests_[1];
    counts[Counter::latency_ps] = counts_[Counter::latency_ps] /
                                  std::max<std::uint64_t>(counts_[Counter::reference_requests], 1) *
                                  (page_requests_[0] + page_requests_[1]);
  }
  flash::add_policy_counts(record.flash_counts, page_cache_->counts());
  for (const flash::StackRecord& stack : device_->records())
    record.merge({.flash_counts = stack.activity.counts, .thermal = stack.thermal});
}

}  // namespace warpstack::live
