#pragma once

#include <map>
#include <memory>
#include <shared_mutex>
#include <span>

#include "live/capacity/backing_file.hpp"
#include "live/gpu.hpp"
#include "live/ranges.hpp"

namespace warpstack::live {

/// The files of the capacity mode and their device addresses. These all lie in one arena, side by side, so that the
/// files spread evenly over a direct-mapped cache.
///
/// One thread adds and removes files. Others may call `with_file_at` meanwhile.
class MappedFiles {
 public:
  struct File {
    File(Gpu& gpu, const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes, bool writable)
        : backing(path, offset, bytes, writable),
          is_writable(writable),
          changed(gpu, divide_up(bytes, granule_bytes)) {}

    /// The part of `bytes` from `first` on that it has. That may be nothing.
    [[nodiscard]] Span piece(Address first, std::uint64_t bytes) const {
      return {first, std::clamp(span.end, first, first + bytes)};
    }
    void read(Span piece, char* to) const { backing.read(piece.first - span.first, {to, piece.bytes()}); }
    void write(Span piece, const char* from) { backing.write(piece.first - span.first, {from, piece.bytes()}); }

    BackingFile backing;
    Span span;
    bool is_writable;
    /// See `DeviceRange::changed`.
    DeviceMemory changed;
    /// Where in the flash it starts.
    FlashPage page = 0;
  };
  using ByAddress = std::map<Address, std::unique_ptr<File>>;

  /// The arena has room for a flash of so many bytes, and then for `spare_bytes` that no file takes.
  MappedFiles(Gpu& gpu, std::uint64_t flash_bytes, std::uint64_t spare_bytes);
  ~MappedFiles();

  /// Its addresses have no memory behind them yet. Throws InputError for a file that cannot be mapped.
  File& add(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes, bool is_writable);
  void remove(Address first);

  /// The file whose granules hold an address, or null.
  [[nodiscard]] File* at(Address address) const;
  void with_file_at(Address address, const auto& use) const {
    const std::shared_lock lock(mutex_);
    use(at(address));
  }
  [[nodiscard]] const ByAddress& all() const { return files_; }
  [[nodiscard]] std::uint64_t granules() const { return granules_; }
  /// Empty until there has been a file.
  [[nodiscard]] Span arena() const { return arena_; }

 private:
  [[nodiscard]] Address find_room(std::uint64_t bytes) const;

  Gpu& gpu_;
  std::uint64_t arena_bytes_;
  std::uint64_t spare_bytes_;
  Span arena_;
  mutable std::shared_mutex mutex_;
  ByAddress files_;
  std::uint64_t granules_ = 0;
};

}  // namespace warpstack::live
