#include "live/capacity/mapped_files.hpp"

#include <mutex>

#include "base/error.hpp"

namespace warpstack::live {
namespace {

/// A granule more, so that a pointer just past one range is not in the next.
constexpr std::uint64_t addresses_for(std::uint64_t bytes) { return round_up(bytes, granule_bytes) + granule_bytes; }

constexpr std::uint64_t largest_arena = std::uint64_t{Paging::page_bytes} << (Paging::page_bits - 1);

}  // namespace

MappedFiles::MappedFiles(Gpu& gpu, std::uint64_t flash_bytes, std::uint64_t spare_bytes)
    : gpu_(gpu),
      arena_bytes_(std::min(addresses_for(flash_bytes) + RangeTable::most_ranges * addresses_for(1), largest_arena)),
      spare_bytes_(spare_bytes) {}

MappedFiles::~MappedFiles() {
  if (arena_.first != 0) gpu_.release(arena_.first, arena_bytes_ + spare_bytes_);
}

Address MappedFiles::find_room(std::uint64_t bytes) const {
  Address first = arena_.first;
  for (const auto& [next, file] : files_) {
    if (next - first >= addresses_for(bytes)) break;
    first = next + addresses_for(file->span.bytes());
  }
  if (arena_.end - first < addresses_for(bytes)) throw InputError("the flash has no room for {} more bytes", bytes);
  return first;
}

MappedFiles::File& MappedFiles::add(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes,
                                    bool is_writable) {
  if (bytes == 0) throw InputError("a range cannot be empty");
  auto file = std::make_unique<File>(gpu_, path, offset, bytes, is_writable);
  for (const auto& [first, other] : files_) {
    if (!file->backing.clashes_with(other->backing)) continue;
    throw InputError("{}: those bytes overlap the range at {:#x}, and one of the two is writable", path.string(),
                     first);
  }
  if (arena_.first == 0) {
    const Address first = gpu_.reserve(arena_bytes_ + spare_bytes_);
    arena_ = {first, first + arena_bytes_};
  }
  const Address first = find_room(bytes);
  file->span = {first, first + bytes};
  granules_ += divide_up(bytes, granule_bytes);
  const std::lock_guard lock(mutex_);
  return *(files_[first] = std::move(file));
}

void MappedFiles::remove(Address first) {
  granules_ -= divide_up(files_.at(first)->span.bytes(), granule_bytes);
  std::unique_lock lock(mutex_);
  const auto removed = files_.extract(first);
  // Freeing its memory may wait for a kernel, and that for a page.
  lock.unlock();
}

MappedFiles::File* MappedFiles::at(Address address) const {
  const auto next = files_.upper_bound(address);
  if (next == files_.begin()) return nullptr;
  File& file = *std::prev(next)->second;
  return address < round_up(file.span.end, granule_bytes) ? &file : nullptr;
}

}  // namespace warpstack::live
