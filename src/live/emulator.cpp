#include "live/emulator.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/process.hpp"

namespace warpstack::live {

void print_error(std::string_view problem) { write_all(STDERR_FILENO, fmt::format("warpstack: error: {}\n", problem)); }

Emulator::Emulator(Gpu& gpu, Options options, Record& record)
    : gpu_(gpu),
      options_(std::move(options)),
      profile_(options_.load_profile()),
      record_(record),
      own_(record),
      timing_(gpu, options_, profile_.settings, [this](const Record& latest) { edit([&] { of_timing_ = latest; }); }),
      ranges_(profile_.settings.geometry.page_bytes, timing_.pages()),
      cache_(gpu, static_cast<std::uint64_t>(profile_.settings.front_end.cache * mib),
             [this](Span piece, flash::Direction direction) { charge(piece, direction); }) {
  if (profile_.settings.mapping.kind == "sequential") ftl_.emplace(profile_.settings.geometry);
}

void Emulator::edit(const std::function<void()>& change) {
  const std::lock_guard lock(record_mutex_);
  change();
  Record sum = own_;
  sum.merge(of_timing_);
  sum.counts += of_cache_;
  record_ = sum;
}

void Emulator::count(Counter counter, std::uint64_t amount) {
  const std::lock_guard lock(record_mutex_);
  own_.counts[counter] += amount;
  record_.counts[counter] += amount;
}

void Emulator::complain(std::string_view problem) {
  bool is_first = false;
  edit([&] {
    is_first = own_.error.text().empty();
    if (is_first) own_.error.set(problem);
  });
  // Later ones mostly follow from the first.
  if (is_first) print_error(problem);
}

Record Emulator::update_record() {
  timing_.publish();
  const std::lock_guard lock(record_mutex_);
  return record_;
}

void Emulator::add(const FlashRange& range) {
  const FlashRange& added = ranges_.add(range);
  ranges_changed_ = true;
  const FlashPage end = ranges_.page_of(added, added.span.end - 1) + 1;
  timing_.end_prefetch_at(end);
  if (ftl_) ftl_->fill_until(end);
  edit([&] {
    own_.counts[Counter::most_ranges] = std::max<std::uint64_t>(own_.counts[Counter::most_ranges], ranges_.size());
    own_.counts[Counter::most_placed_bytes] = std::max(own_.counts[Counter::most_placed_bytes], ranges_.bytes());
  });
}

Address Emulator::map_file(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes,
                           bool is_writable) {
  const FlashRange range = cache_.map(path, offset, bytes, is_writable);
  try {
    add(range);
  } catch (...) {
    cache_.unmap(range.span.first);
    throw;
  }
  return range.span.first;
}

void Emulator::remove(Address first) {
  const FlashRange* range = ranges_.holding(first);
  if (range == nullptr || range->span.first != first) throw InputError("no range starts at {:#x}", first);
  range->changed == 0 ? gpu_.finish() : timed([&] { cache_.unmap(first); });
  windows_.erase(first);
  ranges_.remove(first);
  ranges_changed_ = true;
}

void Emulator::forget(Span span) {
  for (const Address first : ranges_.within(span)) {
    const FlashRange range = *ranges_.holding(first);
    if (range.changed != 0) continue;
    ranges_.remove(first);
    ranges_changed_ = true;
    for (const Span rest : {Span{first, span.first}, Span{span.end, range.span.end}}) {
      if (rest.first < rest.end) add({rest, range.object, range.is_writable});
    }
  }
}

void Emulator::note_copy(const trace::Copy& copy) {
  const Span to{copy.destination, copy.destination + copy.extent(copy.destination_pitch)};
  const Span from{copy.source, copy.source + copy.extent(copy.source_pitch)};
  const bool writes = !ranges_.within(to).empty();
  if (writes || !ranges_.within(from).empty()) count(Counter::untimed_copies);
  for (std::uint64_t row = 0; writes && has_files() && row < copy.rows; ++row) {
    const Address first = copy.destination + row * copy.destination_pitch;
    cache_.note_written({first, first + copy.row_bytes()});
  }
}

void Emulator::stage_collective(const instrument::CollectiveCall& call) {
  std::vector<Span> spans;
  for (const auto& [address, bytes, is_written] : buffers_of(call)) {
    const FlashRange* range = ranges_.holding(address);
    if (range != nullptr && range->changed != 0) spans.push_back({address, std::min(address + bytes, range->span.end)});
  }
  if (!spans.empty()) timed([&] { cache_.stage(spans); });
}

void Emulator::note_collective(const instrument::CollectiveCall& call) {
  bool uses_flash = false;
  for (const auto& [address, bytes, is_written] : buffers_of(call)) {
    uses_flash |= !ranges_.within({address, address + bytes}).empty();
    if (is_written && has_files()) cache_.note_written({address, address + bytes});
  }
  if (uses_flash) count(Counter::untimed_collectives);
}

void Emulator::stage(Span span) {
  const FlashRange* range = ranges_.holding(span.first);
  if (range == nullptr || range->changed == 0 || span.end <= span.first || span.end > range->span.end) {
    throw InputError("{} bytes at {:#x} are not part of a mapped file", span.bytes(), span.first);
  }
  timed([&] { cache_.stage({&span, 1}); });
  windows_[range->span.first] = span;
}

void Emulator::flush() {
  timed([&] { cache_.flush(); });
  const Record programmed = timing_.write_back();
  edit([&] { own_.merge(programmed); });
  update_record();
  const std::string forbidden_write = std::exchange(forbidden_write_, "");
  if (const std::string fault = timing_.fault(); !fault.empty()) throw Failure("{}", fault);
  if (!forbidden_write.empty()) throw Failure("{}", forbidden_write);
}

void Emulator::stage_for(const std::vector<const FlashRange*>& reached) {
  std::vector<Span> spans;
  for (const FlashRange* range : reached) {
    const auto window = windows_.find(range->span.first);
    if (range->changed != 0) spans.push_back(window == windows_.end() ? range->span : window->second);
  }
  if (!spans.empty()) timed([&] { cache_.stage(spans); });
}

Verdict Emulator::admit(const Candidate& launch) {
  const std::vector<const FlashRange*> reached = ranges_.reached_from(launch.parameters);
  if (ranges_.size() == 0 || launch.reach == Reach::nowhere || (launch.reach == Reach::parameters && reached.empty())) {
    count(Counter::native_launches);
    return Verdict::native;
  }
  try {
    if (const std::string fault = timing_.fault(); !fault.empty()) throw Failure("{}", fault);
    if (!cache_.unwritten().empty()) throw Failure("changes must be flushed first, after {}", cache_.unwritten());
    if (const std::string obstacle = launch.cover(); !obstacle.empty()) {
      edit([&] { own_.note_uncovered(fmt::format("{}: {}", launch.kernel, obstacle)); });
      if (!options_.allow_unmodeled || has_files()) throw Failure("it could reach the flash, and {}", obstacle);
      count(Counter::unmodeled_launches);
      return Verdict::unmodeled;
    }
    if (ranges_changed_) timing_.set_ranges(ranges_);
    ranges_changed_ = false;
    stage_for(reached);
    count(Counter::modeled_launches);
    return Verdict::modeled;
  } catch (const std::exception& error) {
    count(Counter::refused_launches);
    complain(fmt::format("refused to launch {}: {}", launch.kernel, error.what()));
    return Verdict::refused;
  }
}

void Emulator::charge(Span piece, flash::Direction direction) {
  const auto page_bytes = static_cast<std::uint32_t>(profile_.settings.geometry.page_bytes);
  const auto transfer = [&](std::uint64_t page, flash::Direction way) {
    transfers_.push_back({.address = page * page_bytes, .bytes = page_bytes, .direction = way});
  };
  const FlashRange& range = *ranges_.holding(piece.first);
  for (Address at = piece.first; at < piece.end; at += page_bytes) {
    const FlashPage page = ranges_.page_of(range, at);
    if (!ftl_ || direction == flash::Direction::read) {
      transfer(ftl_ ? ftl_->locate(page) : page, direction);
      continue;
    }
    const auto [moves, to] = ftl_->write(page);
    for (const flash::HostFtl::Move& move : moves) transfer(move.from, flash::Direction::read);
    for (const flash::HostFtl::Move& move : moves) transfer(move.to, flash::Direction::write);
    transfer(to, direction);
  }
}

void Emulator::timed(const std::function<void()>& work) {
  using std::chrono::nanoseconds;
  const auto start = std::chrono::steady_clock::now();
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }

  Record spent;
  const Time arrival = std::max(
      device_time_, from_nanoseconds(static_cast<double>(nanoseconds(start - started_).count()) / options_.time_scale));
  if (!device_) device_ = std::make_unique<flash::Device>(profile_.settings, options_.mode);
  for (flash::Request& request : std::exchange(transfers_, {})) {
    request.arrival = arrival;
    device_->submit(request);
    ++spent.counts[request.direction == flash::Direction::read ? Counter::page_reads : Counter::page_writes];
  }
  device_->drain();
  Time end = arrival;
  for (const flash::Completion& completion : std::exchange(device_->completions, {})) {
    end = std::max(end, completion.finished);
    spent.counts[Counter::latency_ps] += completion.latency().count();
    if (completion.status != flash::Status::ok)
      complain(fmt::format("a request to the flash failed: {}", name_of(completion.status)));
  }
  if (end > arrival) {
    device_time_ = end;
    for (const flash::StackRecord& stack : device_->records()) spent.merge({.thermal = stack.thermal});
    const nanoseconds wanted(std::llround(to_nanoseconds(end - arrival) * options_.time_scale));
    spent.counts[Counter::busy_ps] = (end - arrival).count();
    spent.counts[Counter::service_ns] = nanoseconds(std::chrono::steady_clock::now() - start).count();
    std::this_thread::sleep_until(start + wanted);
    spent.counts[Counter::waits] = 1;
    spent.counts[Counter::waited_ns] = wanted.count();
    spent.counts[Counter::late_ns] = nanoseconds(std::chrono::steady_clock::now() - start - wanted).count();
  }
  edit([&] {
    own_.merge(spent);
    of_cache_ = cache_.counts();
  });
  if (std::string problem = cache_.take_forbidden_write(); !problem.empty()) {
    // A probe that saw the write knows its address.
    const std::string fault = timing_.fault();
    complain(fault.empty() ? problem : fault);
    forbidden_write_ = std::move(problem);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace warpstack::live
