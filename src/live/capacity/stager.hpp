#pragma once

#include <array>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "live/capacity/transfer_clock.hpp"

namespace warpstack::live {

/// Puts memory behind whole granules of the files before they are used, through a fixed number of frames. Eviction is
/// by the clock algorithm.
///
/// A frame is taken from a granule only once no kernel runs, so nobody can read it in its next use. If anything fails,
/// every change is still in its frame or in its file.
///
/// Probes and known copies mark the frames that they write. Since anything else may write one too, a frame that seems
/// clean is compared with its checksum before it is given up.
class Stager {
 public:
  using Errand = TransferClock::Errand;

  Stager(Gpu& gpu, const MappedFiles& files, std::uint64_t cache_bytes, TransferClock& clock);
  /// Changes that were not written back are lost.
  ~Stager();

  [[nodiscard]] bool has_room_for(std::span<const Span> spans) const {
    return granules_of(spans).size() <= most_frames_;
  }
  [[nodiscard]] bool has_all_files() const { return resident_.size() == files_.granules(); }
  [[nodiscard]] bool holds(Address address) const {
    return resident_.contains(address / granule_bytes * granule_bytes);
  }
  /// Puts memory with the files' content behind all of `spans`. Throws InputError if they do not fit at once.
  void stage(std::span<const Span> spans, Errand& errand);
  /// A copy has written there, which programs the flash even if the bytes are the same.
  void note_written(Span span);
  /// Describes the first change to a read-only file since the last call, if there was one.
  std::string take_forbidden_write() { return std::exchange(forbidden_write_, ""); }
  /// Whether the last staging failed in writing a change back.
  [[nodiscard]] bool has_failed_to_write() const { return is_writing_; }

  // These three need the GPU to be idle.
  /// Writes the changed granules to their file. They count as changed until `mark_clean`.
  void write_back(MappedFiles::File& file, Errand& errand);
  void mark_clean(Span span);
  void forget(Span span);

  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  using Checksum = std::array<std::uint64_t, 2>;
  struct Frame {
    Gpu::Frame memory = 0;
    /// 0 while it is free.
    Address granule = 0;
    bool is_referenced = false;
    bool is_dirty = false;
    /// The staging that needs it last.
    std::uint64_t needed_by = 0;
    /// Of its bytes as they were last seen.
    Checksum checksum{};
  };

  /// In order. It stops soon after there are too many.
  [[nodiscard]] std::vector<Address> granules_of(std::span<const Span> spans) const;
  [[nodiscard]] std::vector<std::size_t> frames_within(Span span) const;
  void learn_of_changes(const MappedFiles::File& file);
  std::size_t free_frame(bool& is_quiet, Errand& errand);
  void load(Address granule, std::size_t frame, Errand& errand);
  void write_back(Frame& frame, Errand& errand);
  [[nodiscard]] Checksum checksum_of_buffer(std::size_t bytes) const;
  void evict(Frame& frame);

  Gpu& gpu_;
  const MappedFiles& files_;
  std::size_t most_frames_;
  TransferClock& clock_;
  MappedMemory buffer_;
  std::vector<Frame> frames_;
  std::vector<std::size_t> free_;
  /// From granule to frame.
  std::map<Address, std::size_t> resident_;
  std::size_t hand_ = 0;
  std::uint64_t stagings_ = 0;
  bool is_writing_ = false;
  std::string forbidden_write_;
  Counts counts_;
};

}  // namespace warpstack::live
