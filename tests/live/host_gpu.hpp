#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "live/device/accesses.hpp"
#include "live/device/copies.hpp"
#include "live/device/paging.hpp"
#include "live/emulator.hpp"

namespace warpstack::test {

/// The host in a GPU's place. Its threads are the warps.
class HostGpu : public live::Gpu {
 public:
  std::uint64_t l2_bytes() override { return mib; }
  Address allocate(std::size_t bytes) override {
    constexpr std::size_t alignment = 256;
    return reinterpret_cast<Address>(std::memset(std::aligned_alloc(alignment, round_up(bytes, alignment)), 0, bytes));
  }
  void free(Address address) noexcept override { std::free(at(address)); }
  Address share(void* memory, std::size_t /*bytes*/) override { return reinterpret_cast<Address>(memory); }
  void unshare(void* /*memory*/) noexcept override {}
  void write(Address to, const void* from, std::size_t bytes) override { std::memcpy(at(to), from, bytes); }
  /// Warps may be counting meanwhile.
  void read(void* to, Address from, std::size_t bytes) override {
    const bool are_cells = bytes < granule && (from | bytes) % sizeof(live::Cell) == 0;
    const std::size_t cells = are_cells ? bytes / sizeof(live::Cell) : 0;
    for (std::size_t n = 0; n < cells; ++n) {
      static_cast<live::Cell*>(to)[n] = live::platform::load(static_cast<live::Cell*>(at(from))[n]);
    }
    if (cells == 0) std::memcpy(to, at(from), bytes);
  }
  void finish() override { has_running_kernel = false; }

  Address reserve(std::uint64_t bytes) override {
    void* const room = ::mmap(nullptr, bytes + granule, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ++reservations;
    return round_up(reinterpret_cast<Address>(room), granule);
  }
  void release(Address address, std::uint64_t bytes) noexcept override {
    ::munmap(at(address), bytes);
    --reservations;
  }
  Frame new_frame(std::uint64_t bytes) override {
    const int file = ::memfd_create("frame", MFD_CLOEXEC);
    if (::ftruncate(file, static_cast<off_t>(bytes)) != 0) throw Failure("no frame");
    ++frames;
    return file;
  }
  void delete_frame(Frame frame) noexcept override { ::close(static_cast<int>(frame)); }
  void map(Address address, Frame frame, std::uint64_t bytes) override {
    if (std::exchange(fails_next_map, false)) throw Failure("cannot map a frame");
    if (::mmap(at(address), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, static_cast<int>(frame), 0) ==
        MAP_FAILED)
      std::abort();
  }
  void unmap(Address address, std::uint64_t bytes) noexcept override {
    unmapped_under_kernel |= has_running_kernel;
    if (::mmap(at(address), bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
      std::abort();
  }

  bool has_running_kernel = false;
  bool unmapped_under_kernel = false;
  bool fails_next_map = false;
  int frames = 0;
  int reservations = 0;

 private:
  static constexpr Address granule = live::granule_bytes;
  static void* at(Address address) { return reinterpret_cast<void*>(address); }
};

/// An emulator on the host. In timing mode probes touch no data, so ranges may lie at any address.
struct LiveRig {
  static constexpr Address base = 0x7000'0000'0000;
  static constexpr Address page = 16 * kib;

  explicit LiveRig(live::Options options = {}) : emulator(gpu, std::move(options), record) {}

  /// Of a kernel that can be covered, and has these pointers.
  live::Verdict launch(std::initializer_list<Address> pointers = {}, live::Reach reach = live::Reach::anywhere,
                       const std::string& obstacle = "") {
    const std::string parameters(reinterpret_cast<const char*>(pointers.begin()), pointers.size() * sizeof(Address));
    const live::Verdict verdict = emulator.admit({"kernel", reach, parameters, [&](live::Span paged) {
                                                    pages = paged.bytes() > 0;
                                                    return obstacle;
                                                  }});
    gpu.has_running_kernel |= verdict != live::Verdict::refused;
    return verdict;
  }
  void place(live::Span span, bool is_writable = true) {
    emulator.add({.span = span, .is_writable = is_writable});
    launch();
  }

  [[nodiscard]] const live::World& world() { return *reinterpret_cast<const live::World*>(emulator.timing().world()); }
  /// One thread's access of 2^`size` bytes.
  void access(Address address, std::uint32_t action = live::Access::reads, std::uint32_t size = 2) {
    live::ThreadState thread;
    live::Cell slot = address | live::Cell{action | size} << live::Access::kind_shift;
    on_accesses(world(), live::platform::timer(), thread, &slot, 1);
  }
  live::Counts counts() { return emulator.update_record().counts; }

  /// Whether the last launch has to page.
  bool pages = false;
  HostGpu gpu;
  live::Record record;
  live::Emulator emulator;
};

}  // namespace warpstack::test
