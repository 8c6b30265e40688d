#include "live/capacity/file_cache.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/scope_exit.hpp"

namespace warpstack::live {

FileCache::FileCache(Gpu& gpu, const Options& options, const flash::Settings& settings, Pager::Complaint complain)
    : gpu_(gpu),
      bytes_(static_cast<std::uint64_t>(settings.front_end.cache * mib) / granule_bytes * granule_bytes),
      complain_(std::move(complain)),
      files_(gpu, settings.geometry.total_bytes(), bytes_),
      clock_(options, settings) {}

void FileCache::with_owner(const auto& use) {
  if (stager_) use(*stager_);
  if (pager_) use(*pager_);
}

void FileCache::timed(const std::function<void(Errand&)>& work) {
  Errand errand;
  errand.start();
  const ScopeExit wait([&] {
    const auto worked = TransferClock::Clock::now() - errand.started;
    clock_.wait_for(errand);
    clock_.count_wait(errand, worked);
    if (stager_ && forbidden_write_.empty()) forbidden_write_ = stager_->take_forbidden_write();
  });
  work(errand);
}

Address FileCache::map(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes, bool is_writable,
                       const std::function<FlashPage(const FlashRange&)>& place) {
  if (bytes_ == 0) throw InputError("capacity mode needs a front_end.cache of at least {} MiB", granule_bytes / mib);
  MappedFiles::File& file = files_.add(path, offset, bytes, is_writable);
  try {
    file.page = place({.span = file.span, .is_writable = is_writable, .changed = file.changed.address()});
  } catch (...) {
    files_.remove(file.span.first);
    throw;
  }
  return file.span.first;
}

void FileCache::unmap(Address first) {
  const Span span = files_.at(first)->span;
  flush_within(span);
  with_owner([&](auto& owner) { owner.forget(span); });
  windows_.erase(first);
  files_.remove(first);
  if (empty() && pager_) change_hands();
}

void FileCache::flush_within(Span span) {
  gpu_.finish();
  // One file's trouble must not keep the others' changes from their disks.
  std::string first_problem;
  timed([&](Errand& errand) {
    for (auto next = files_.all().lower_bound(span.first); next != files_.all().lower_bound(span.end); ++next) {
      MappedFiles::File& file = *next->second;
      if (pager_ && !file.is_writable) continue;
      try {
        with_owner([&](auto& owner) { owner.write_back(file, errand); });
        // Until this succeeds, the system may drop what it could not write.
        file.backing.sync();
        with_owner([&](auto& owner) { owner.mark_clean(file.span); });
      } catch (const Failure& error) {
        if (first_problem.empty()) first_problem = error.what();
      }
    }
  });
  if (!first_problem.empty()) throw Failure("{}", unwritten_ = first_problem);
}

void FileCache::flush() {
  flush_within({0, ~Address{0}});
  unwritten_.clear();
}

void FileCache::change_hands() {
  if (!stager_ && !pager_) return;
  {
    // Whatever wanted the stager must not find the pager's memory, which holds other pages.
    const ScopeExit hide([&] {
      if (pager_) pager_->hide();
    });
    flush();
  }
  with_owner([&](auto& owner) { counts_ += owner.counts(); });
  stager_.reset();
  pager_.reset();
}

Stager& FileCache::stager() {
  if (stager_) return *stager_;
  change_hands();
  return stager_.emplace(gpu_, files_, bytes_, clock_);
}

Pager& FileCache::pager() {
  if (!pager_) {
    change_hands();
    pager_.emplace(gpu_, files_, bytes_, clock_, complain_);
  }
  pager_->show();
  return *pager_;
}

void FileCache::stage(std::span<const Span> spans) {
  std::vector<Span> parts;
  for (const Span span : spans) {
    const MappedFiles::File* const file = files_.at(span.first);
    if (file != nullptr) parts.push_back(file->piece(span.first, span.bytes()));
  }
  if (parts.empty()) return;
  Stager& owner = stager();
  try {
    timed([&](Errand& errand) { owner.stage(parts, errand); });
  } catch (const Failure& error) {
    if (owner.has_failed_to_write()) unwritten_ = error.what();
    throw;
  }
}

void FileCache::narrow_to(Span span) {
  const MappedFiles::File* const file = files_.at(span.first);
  if (file == nullptr || span.end <= span.first || span.end > file->span.end)
    throw InputError("{} bytes at {:#x} are not part of a mapped file", span.bytes(), span.first);
  stage({&span, 1});
  windows_[file->span.first] = span;
}

void FileCache::back(Address address) {
  const MappedFiles::File* const file = files_.at(address);
  if (file == nullptr || (stager_ && stager_->holds(address))) return;
  const Span byte{address, address + 1};
  holds_all_files() || windows_.contains(file->span.first) ? stage({&byte, 1}) : static_cast<void>(pager());
}

void FileCache::note_written(Span span) {
  if (stager_) stager_->note_written(span);
}

Address FileCache::prepare_launch(std::span<const Address> named, bool finds_others) {
  if (empty() || (named.empty() && !finds_others)) return 0;
  if (stager_ && stager_->has_all_files() && named.empty()) return 0;
  const auto part_of = [&](Address first) {
    return windows_.contains(first) ? windows_.at(first) : files_.at(first)->span;
  };
  std::vector<Span> spans;
  for (const Address first : named) spans.push_back(part_of(first));
  bool can_stage = holds_all_files();
  if (!can_stage) {
    can_stage = finds_others ? windows_.size() == files_.all().size()
                             : std::ranges::all_of(named, [&](Address first) { return windows_.contains(first); });
  } else if (finds_others && !stager().has_all_files()) {
    for (const auto& [first, file] : files_.all()) spans.push_back(part_of(first));
  }
  if (!can_stage || !stager().has_room_for(spans)) return pager().address();
  stage(spans);
  return 0;
}

Record FileCache::record() {
  Record record = clock_.record();
  record.counts += counts_;
  with_owner([&](auto& owner) { record.counts += owner.counts(); });
  return record;
}

}  // namespace warpstack::live
