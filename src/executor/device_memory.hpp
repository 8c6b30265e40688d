#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "base/units.hpp"

namespace warpstack::executor {

/// The GPU's address space. A kernel reaches the host's memory only through the allocations here.
class DeviceMemory {
 public:
  /// Device memory starts at the first, and pinned and managed memory at the second.
  static constexpr Address first_device = 0x2000'0000'0000;
  static constexpr Address first_host = 0x3800'0000'0000;
  /// Generic addresses of shared and local memory start at these, and the addresses of functions at the third.
  static constexpr Address shared_window = 0xf000'0000'0000;
  static constexpr Address local_window = 0xf001'0000'0000;
  static constexpr Address window_bytes = Address{1} << 32;
  static constexpr Address code_window = 0xe000'0000'0000;

  enum class Kind : std::uint8_t { device, pinned, managed };

  struct Allocation {
    Address address = 0;
    std::uint64_t bytes = 0;
    /// Null if it has only a shape.
    std::byte* data = nullptr;
    Kind kind = Kind::device;
    bool owns_data = false;
    bool is_read_only = false;

    [[nodiscard]] bool holds(Address first, std::uint64_t count) const {
      return first - address <= bytes && count <= bytes - (first - address);
    }
    [[nodiscard]] std::byte* at(Address place) const { return data == nullptr ? nullptr : data + (place - address); }
  };

  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  /// It holds zeros, and takes the host's memory only as it is touched. The address of a pinned or managed one is also
  /// valid on the host. Throws std::bad_alloc.
  const Allocation& allocate(std::uint64_t bytes, Kind kind = Kind::device);
  /// Device memory whose bytes are the caller's, or with null, a tensor that has only a shape.
  const Allocation& adopt(std::byte* data, std::uint64_t bytes);
  /// Lets kernels reach the caller's memory at its own address. It must overlap no allocation.
  const Allocation& pin(std::byte* data, std::uint64_t bytes);
  void release(Address address);
  /// A kernel that writes there has a fault.
  void set_read_only(Address address, bool on) { by_end_.upper_bound(address)->second.is_read_only = on; }

  /// The allocation that holds a byte, or null.
  [[nodiscard]] const Allocation* find(Address address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.address <= address ? &found->second : nullptr;
  }
  /// Whether it is, or once was, the address of device memory. The host must not follow such a pointer.
  [[nodiscard]] static bool is_device_address(Address address) {
    return address >= first_device && address < first_host;
  }
  [[nodiscard]] bool overlaps(Address first, std::uint64_t bytes) const;
  /// Says where an address lies, for the message about an access that is out of bounds.
  [[nodiscard]] std::string describe(Address address) const;

  [[nodiscard]] bool has_shapes() const { return shapes_ > 0; }
  /// Then the host's threads may read and write it while a kernel runs.
  [[nodiscard]] bool is_shared_with_host() const { return host_allocations_ > 0; }
  [[nodiscard]] std::uint64_t device_bytes() const { return device_bytes_; }

 private:
  const Allocation& add(const Allocation& allocation);
  void count(const Allocation& allocation, int times);

  std::map<Address, Allocation> by_end_;
  /// Addresses are never used again, so that a stale pointer is always found out.
  Address next_device_ = first_device;
  Address next_host_ = first_host;
  int shapes_ = 0;
  int host_allocations_ = 0;
  std::uint64_t device_bytes_ = 0;
};

}  // namespace warpstack::executor
