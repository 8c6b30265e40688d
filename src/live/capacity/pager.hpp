#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "live/capacity/transfer_clock.hpp"

namespace warpstack::live {

/// The host's side of demand paging; device/paging.hpp has the GPU's. It maps one block of device memory over the
/// files' addresses again and again, and its threads fill and empty the buffers of the doors. Those never call the
/// driver.
class Pager {
 public:
  /// Hears, on any thread, why a page could not be exchanged. The kernel then traps.
  using Complaint = std::function<void(std::string_view problem)>;

  Pager(Gpu& gpu, const MappedFiles& files, std::uint64_t cache_bytes, TransferClock& clock, Complaint complain);
  /// Changes that were not written back are lost.
  ~Pager();

  /// Of the `Paging`.
  [[nodiscard]] Address address() const { return description_.address(); }
  /// Lets the addresses of all files lead to the cache, or of none.
  void show();
  void hide();

  // These three need the GPU to be idle.
  /// Writes the changed pages to their file. They count as changed until `mark_clean`.
  void write_back(MappedFiles::File& file, TransferClock::Errand& errand);
  void mark_clean(Span span) { keep_bits(span, ~Paging::Frame::is_changed); }
  void forget(Span span) { keep_bits(span, 0); }

  [[nodiscard]] Counts counts() const;

 private:
  /// What the host knows of a door.
  struct Visit {
    std::uint32_t serial = 0;
    /// The answer that waits for the flash, or nothing.
    std::optional<Cell> answer;
    TransferClock::Errand errand;
    TransferClock::Clock::duration worked{};
  };

  void serve(std::uint32_t first_door, std::uint32_t step);
  /// Returns whether the door has a request.
  bool serve_door(std::uint32_t number);
  void move_page(FilePage page, flash::Direction direction, char* buffer, TransferClock::Errand& errand);
  [[nodiscard]] std::vector<Paging::Frame> read_frames();
  void keep_bits(Span span, Cell bits);

  Gpu& gpu_;
  const MappedFiles& files_;
  std::uint64_t cache_bytes_;
  TransferClock& clock_;
  Complaint complain_;
  DeviceMemory description_;
  DeviceMemory frames_;
  DeviceMemory turns_;
  MappedMemory doors_;
  /// One for each door, and one for `write_back`.
  MappedMemory buffers_;
  Paging paging_;
  Gpu::Frame cache_ = 0;
  Address shown_until_;

  std::vector<Visit> visits_{Paging::doors};
  std::atomic<std::uint64_t> pages_in_ = 0;
  std::atomic<std::uint64_t> pages_out_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace warpstack::live
