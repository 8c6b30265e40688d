#pragma once

#include <optional>

#include "live/capacity/pager.hpp"
#include "live/capacity/stager.hpp"

namespace warpstack::live {

/// The capacity mode: files in the GPU's address space, behind a cache that they all share. At any time that cache is
/// either the stager's or the pager's, and it is written back and emptied as it changes hands.
///
/// Calls return no sooner than the flash would have done their transfers.
class FileCache {
 public:
  FileCache(Gpu& gpu, const Options& options, const flash::Settings& settings, Pager::Complaint complain);

  /// `place` finds the range its room in the flash. Throws InputError for a file that cannot be mapped.
  Address map(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes, bool is_writable,
              const std::function<FlashPage(const FlashRange&)>& place);
  /// Flushes the file first, and keeps it if that fails.
  void unmap(Address first);
  /// Waits for all kernels, and writes their changes to the disk.
  void flush();

  /// Puts memory behind the parts of `spans` that lie in files. Throws InputError if they do not fit at once.
  void stage(std::span<const Span> spans);
  /// Stages part of a file, which is all that launches use of that file from now on.
  void narrow_to(Span span);
  /// Makes the driver know an address as the device's.
  void back(Address address);
  /// A copy has written there.
  void note_written(Span span);
  /// For a launch whose parameters point into the `named` files, and that may find others through pointers in memory.
  /// Returns the address of the `Paging` if the launch has to page, and else stages what it needs and returns 0.
  Address prepare_launch(std::span<const Address> named, bool finds_others);

  /// The flash holds data up to this page.
  void fill_until(FlashPage end) { clock_.fill_until(end); }

  [[nodiscard]] bool empty() const { return files_.all().empty(); }
  [[nodiscard]] Span arena() const { return files_.arena(); }
  /// Why some changes could not be written. A flush that succeeds clears it.
  [[nodiscard]] const std::string& unwritten() const { return unwritten_; }
  /// Describes the first change to a read-only file since the last call, if there was one.
  std::string take_forbidden_write() { return std::exchange(forbidden_write_, ""); }
  [[nodiscard]] Record record();

 private:
  using Errand = TransferClock::Errand;

  [[nodiscard]] bool holds_all_files() const { return files_.granules() * granule_bytes <= bytes_; }
  void timed(const std::function<void(Errand&)>& work);
  void flush_within(Span span);
  /// Calls `use` with the one that has the cache, if any has.
  void with_owner(const auto& use);
  Stager& stager();
  Pager& pager();
  void change_hands();

  Gpu& gpu_;
  std::uint64_t bytes_;
  Pager::Complaint complain_;
  MappedFiles files_;
  TransferClock clock_;
  std::optional<Stager> stager_;
  std::optional<Pager> pager_;
  /// By the start of their file.
  std::map<Address, Span> windows_;
  std::string unwritten_;
  std::string forbidden_write_;
  /// Of earlier owners.
  Counts counts_;
};

}  // namespace warpstack::live
