#include "live/emulator.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/scope_exit.hpp"
#include "live/device/thread.hpp"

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
      cache_(gpu, options_, profile_.settings, [this](std::string_view problem) {
        timing_.fail(problem);
        complain(problem);
      }) {}

void Emulator::edit(const std::function<void()>& change) {
  const std::lock_guard lock(record_mutex_);
  change();
  Record sum = own_;
  sum.merge(of_timing_);
  sum.merge(of_cache_);
  sum.counts -= before_reset_;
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
  with_cache([&] { timing_.publish(); });
  const std::lock_guard lock(record_mutex_);
  return record_;
}

void Emulator::reset_counts() {
  gpu_.finish();
  const Record record = update_record();
  Counts counted = record.counts;
  // These describe the run, and count nothing.
  for (const Counter level : {Counter::most_ranges, Counter::most_placed_bytes}) counted[level] = 0;
  edit([&] {
    before_reset_ += counted;
    own_.was_used_earlier = record.was_used();
  });
}

void Emulator::add(const FlashRange& range) {
  const FlashRange& added = ranges_.add(range);
  ranges_changed_ = true;
  const FlashPage end = ranges_.page_of(added, added.span.end - 1) + 1;
  timing_.note_range(added.page, end);
  cache_.fill_until(end);
  edit([&] {
    own_.counts[Counter::most_ranges] = std::max<std::uint64_t>(own_.counts[Counter::most_ranges], ranges_.size());
    own_.counts[Counter::most_placed_bytes] = std::max(own_.counts[Counter::most_placed_bytes], ranges_.bytes());
  });
}

Address Emulator::map_file(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes,
                           bool is_writable) {
  return cache_.map(path, offset, bytes, is_writable, [&](const FlashRange& range) {
    add(range);
    name(range.span.first, path.filename().string());
    return ranges_.holding(range.span.first)->page;
  });
}

void Emulator::remove(Address first) {
  ranges_.starting_at(first).changed == 0 ? gpu_.finish() : with_cache([&] { cache_.unmap(first); });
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
      if (rest.first < rest.end)
        add({.span = rest,
             .object = range.object,
             .is_writable = range.is_writable,
             .indices = range.indices,
             .name = range.name});
    }
  }
}

void Emulator::back(Address address) {
  if (cache_.arena().holds(address)) with_cache([&] { cache_.back(address); });
}

std::vector<Transfer> Emulator::prepare_copy(const trace::Copy& copy, bool can_wait) {
  std::vector<Transfer> timed;
  std::vector<Span> staged;
  std::size_t staged_reads = 0;
  for (const Transfer side :
       {Transfer{copy.source, copy.source_pitch, copy.row_bytes(), copy.rows, Access::reads},
        {copy.destination, copy.destination_pitch, copy.row_bytes(), copy.rows, Access::writes}}) {
    staged_reads = staged.size();
    if (copy.bytes == 0 || ranges_.within({side.address, side.address + copy.extent(side.pitch)}).empty()) continue;
    if (!cache_.arena().holds(side.address)) timed.push_back(side);
    for (Address row = 0; cache_.arena().holds(side.address) && row < side.rows; ++row)
      staged.push_back({side.address + row * side.pitch, side.address + row * side.pitch + side.row_bytes});
  }
  if (timed.empty() && staged.empty()) return {};
  try {
    with_cache([&] { cache_.stage(staged); });
    for (const Span written : std::span(staged).subspan(staged_reads)) cache_.note_written(written);
    if (!timed.empty()) refuse_after_fault();
    publish_ranges();
  } catch (const std::exception& error) {
    count(Counter::untimed_copies);
    throw Failure("a copy or a fill cannot use the flash: {}", error.what());
  }
  count(can_wait || timed.empty() ? Counter::modeled_copies : Counter::untimed_copies);
  return can_wait ? timed : std::vector<Transfer>();
}

void Emulator::stage_collective(const instrument::CollectiveCall& call) {
  std::vector<Span> spans;
  for (const auto& [address, bytes, is_written] : buffers_of(call)) spans.push_back({address, address + bytes});
  if (has_files()) with_cache([&] { cache_.stage(spans); });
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
  with_cache([&] { cache_.narrow_to(span); });
}

void Emulator::flush() {
  with_cache([&] { cache_.flush(); });
  const Record programmed = timing_.write_back();
  edit([&] { own_.merge(programmed); });
  update_record();
  const std::string forbidden_write = std::exchange(forbidden_write_, "");
  if (const std::string fault = timing_.fault(); !fault.empty()) throw Failure("{}", fault);
  if (!forbidden_write.empty()) throw Failure("{}", forbidden_write);
}

void Emulator::refuse_after_fault() {
  if (const std::string fault = timing_.fault(); !fault.empty()) throw Failure("{}", fault);
  if (!cache_.unwritten().empty()) throw Failure("changes must be flushed first, after {}", cache_.unwritten());
}

void Emulator::publish_ranges() {
  if (ranges_changed_) timing_.set_ranges(ranges_);
  ranges_changed_ = false;
}

Verdict Emulator::admit(const Candidate& launch) {
  const std::vector<const FlashRange*> reached = ranges_.reached_from(launch.parameters);
  if (ranges_.size() == 0 || launch.reach == Reach::nowhere || (launch.reach == Reach::parameters && reached.empty())) {
    count(Counter::native_launches);
    return Verdict::native;
  }
  try {
    refuse_after_fault();
    std::vector<Address> files;
    for (const FlashRange* range : reached) {
      if (range->changed != 0) files.push_back(range->span.first);
    }
    Address paging = 0;
    if (has_files()) with_cache([&] { paging = cache_.prepare_launch(files, launch.reach == Reach::anywhere); });
    if (const std::string obstacle = launch.cover(paging != 0 ? cache_.arena() : Span{}); !obstacle.empty()) {
      edit([&] { own_.note_uncovered(fmt::format("{}: {}", launch.kernel, obstacle)); });
      if (!options_.allow_unmodeled || has_files()) throw Failure("it could reach the flash, and {}", obstacle);
      count(Counter::unmodeled_launches);
      return Verdict::unmodeled;
    }
    publish_ranges();
    if (paging != 0) timing_.set_paging(paging);
    if (paging != 0) count(Counter::paged_launches);
    count(Counter::modeled_launches);
    return Verdict::modeled;
  } catch (const std::exception& error) {
    count(Counter::refused_launches);
    complain(fmt::format("refused to launch {}: {}", launch.kernel, error.what()));
    return Verdict::refused;
  }
}

void Emulator::with_cache(const std::function<void()>& work) {
  const ScopeExit take_up([&] {
    const Record latest = cache_.record();
    edit([&] { of_cache_ = latest; });
    if (std::string problem = cache_.take_forbidden_write(); !problem.empty()) {
      // A probe that saw the write knows its address.
      const std::string fault = timing_.fault();
      complain(fault.empty() ? problem : fault);
      forbidden_write_ = std::move(problem);
    }
  });
  try {
    work();
  } catch (const Failure&) {
    // Once a kernel has trapped, every call to the GPU fails, and none says why.
    if (!timing_.has_stopped_kernel()) throw;
    complain(timing_.fault());
    throw Failure("{}", timing_.fault());
  }
}

}  // namespace warpstack::live
