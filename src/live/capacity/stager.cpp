#include "live/capacity/stager.hpp"

#include <xxhash.h>

#include <algorithm>

#include "base/error.hpp"

namespace warpstack::live {

Stager::Stager(Gpu& gpu, const MappedFiles& files, std::uint64_t cache_bytes, TransferClock& clock)
    : gpu_(gpu), files_(files), most_frames_(cache_bytes / granule_bytes), clock_(clock), buffer_(gpu, granule_bytes) {}

Stager::~Stager() {
  for (const Frame& frame : frames_) {
    if (frame.granule != 0) gpu_.unmap(frame.granule, granule_bytes);
    gpu_.delete_frame(frame.memory);
  }
}

std::vector<Address> Stager::granules_of(std::span<const Span> spans) const {
  std::vector<Address> granules;
  for (const Span span : spans) {
    const Address first = span.first / granule_bytes * granule_bytes;
    for (Address at = first; at < span.end && at <= first + most_frames_ * granule_bytes; at += granule_bytes) {
      granules.push_back(at);
    }
  }
  std::sort(granules.begin(), granules.end());
  granules.erase(std::unique(granules.begin(), granules.end()), granules.end());
  return granules;
}

std::vector<std::size_t> Stager::frames_within(Span span) const {
  std::vector<std::size_t> frames;
  for (auto next = resident_.lower_bound(span.first / granule_bytes * granule_bytes);
       next != resident_.end() && next->first < span.end; ++next) {
    frames.push_back(next->second);
  }
  return frames;
}

void Stager::stage(std::span<const Span> spans, Errand& errand) {
  is_writing_ = false;
  const std::vector<Address> needed = granules_of(spans);
  if (needed.size() > most_frames_)
    throw InputError("it needs more at once than the cache's {} MiB", most_frames_ * granule_bytes / mib);

  ++stagings_;
  std::vector<Address> missing;
  for (const Address granule : needed) {
    if (const auto found = resident_.find(granule); found == resident_.end()) {
      missing.push_back(granule);
    } else {
      frames_[found->second].is_referenced = true;
      frames_[found->second].needed_by = stagings_;
      ++counts_[Counter::cache_hits];
    }
  }
  bool is_quiet = false;
  for (const Address granule : missing) {
    free_.push_back(free_frame(is_quiet, errand));
    load(granule, free_.back(), errand);
    free_.pop_back();
  }
}

/// `is_quiet` says that no kernel runs, and that the frames know of all changes.
std::size_t Stager::free_frame(bool& is_quiet, Errand& errand) {
  if (!free_.empty()) {
    const std::size_t frame = free_.back();
    free_.pop_back();
    return frame;
  }
  if (frames_.size() < most_frames_) {
    frames_.push_back({gpu_.new_frame(granule_bytes)});
    return frames_.size() - 1;
  }
  if (!std::exchange(is_quiet, true)) {
    gpu_.finish();
    for (const auto& [first, file] : files_.all()) learn_of_changes(*file);
  }
  while (frames_[hand_].needed_by == stagings_ || std::exchange(frames_[hand_].is_referenced, false)) {
    hand_ = (hand_ + 1) % frames_.size();
  }
  Frame& victim = frames_[hand_];
  is_writing_ = true;
  write_back(victim, errand);
  is_writing_ = false;
  evict(victim);
  ++counts_[Counter::evictions];
  return std::exchange(hand_, (hand_ + 1) % frames_.size());
}

void Stager::learn_of_changes(const MappedFiles::File& file) {
  if (!file.is_writable || frames_within(file.span).empty()) return;
  std::vector<std::uint8_t> changed(divide_up(file.span.bytes(), granule_bytes));
  gpu_.read(changed.data(), file.changed.address(), changed.size());
  for (const std::size_t frame : frames_within(file.span))
    frames_[frame].is_dirty |= changed[(frames_[frame].granule - file.span.first) / granule_bytes] != 0;
  std::ranges::fill(changed, 0);
  gpu_.write(file.changed.address(), changed.data(), changed.size());
}

void Stager::note_written(Span span) {
  for (const std::size_t frame : frames_within(span))
    frames_[frame].is_dirty = files_.at(frames_[frame].granule)->is_writable;
}

void Stager::load(Address granule, std::size_t frame, Errand& errand) {
  const MappedFiles::File& file = *files_.at(granule);
  const Span piece = file.piece(granule, granule_bytes);
  char* const buffer = buffer_.on_host<char>();
  file.read(piece, buffer);
  gpu_.map(granule, frames_[frame].memory, granule_bytes);
  try {
    gpu_.write(granule, buffer, piece.bytes());
  } catch (...) {
    gpu_.unmap(granule, granule_bytes);
    throw;
  }
  frames_[frame] = {.memory = frames_[frame].memory,
                    .granule = granule,
                    .is_referenced = true,
                    .needed_by = stagings_,
                    .checksum = checksum_of_buffer(piece.bytes())};
  resident_[granule] = frame;
  ++counts_[Counter::cache_misses];
  clock_.add(errand, file, piece, flash::Direction::read);
}

Stager::Checksum Stager::checksum_of_buffer(std::size_t bytes) const {
  const XXH128_hash_t hash = XXH3_128bits(buffer_.on_host<char>(), bytes);
  return {hash.low64, hash.high64};
}

void Stager::write_back(Frame& frame, Errand& errand) {
  MappedFiles::File& file = *files_.at(frame.granule);
  const Span piece = file.piece(frame.granule, granule_bytes);
  gpu_.read(buffer_.on_host<char>(), piece.first, piece.bytes());
  const Checksum checksum = checksum_of_buffer(piece.bytes());
  frame.is_dirty |= std::exchange(frame.checksum, checksum) != checksum;
  if (!frame.is_dirty) return;
  if (file.is_writable) {
    file.write(piece, buffer_.on_host<char>());
    ++counts_[Counter::write_backs];
    clock_.add(errand, file, piece, flash::Direction::write);
  } else if (forbidden_write_.empty()) {
    forbidden_write_ = fmt::format("{}: the granule at {:#x} was changed, but is in a read-only range",
                                   file.backing.path().string(), piece.first);
  }
}

void Stager::write_back(MappedFiles::File& file, Errand& errand) {
  learn_of_changes(file);
  for (const std::size_t frame : frames_within(file.span)) write_back(frames_[frame], errand);
}

void Stager::mark_clean(Span span) {
  for (const std::size_t frame : frames_within(span)) frames_[frame].is_dirty = false;
}

void Stager::forget(Span span) {
  for (const std::size_t frame : frames_within(span)) {
    evict(frames_[frame]);
    free_.push_back(frame);
  }
}

void Stager::evict(Frame& frame) {
  gpu_.unmap(frame.granule, granule_bytes);
  resident_.erase(std::exchange(frame.granule, 0));
}

}  // namespace warpstack::live
