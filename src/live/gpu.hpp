#pragma once

#include <cstddef>
#include <cstdint>

#include "base/units.hpp"

namespace warpstack::live {

/// What the emulator needs from a GPU. Any thread may call. Failures are a Failure.
class Gpu {
 public:
  /// Granules of device memory that have no address of their own.
  using Frame = std::uint64_t;

  Gpu() = default;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  [[nodiscard]] virtual std::uint64_t l2_bytes() = 0;
  /// Filled with zeros.
  virtual Address allocate(std::size_t bytes) = 0;
  virtual void free(Address address) noexcept = 0;
  /// Lets the GPU reach whole pages of the host's memory, and returns its address for them.
  virtual Address share(void* memory, std::size_t bytes) = 0;
  virtual void unshare(void* memory) noexcept = 0;

  // These two wait for no kernel.
  virtual void write(Address to, const void* from, std::size_t bytes) = 0;
  virtual void read(void* to, Address from, std::size_t bytes) = 0;
  /// Waits for all kernels.
  virtual void finish() = 0;

  /// Addresses with no memory behind them.
  virtual Address reserve(std::uint64_t bytes) = 0;
  virtual void release(Address address, std::uint64_t bytes) noexcept = 0;
  virtual Frame new_frame(std::uint64_t bytes) = 0;
  virtual void delete_frame(Frame frame) noexcept = 0;
  /// A frame may be mapped at several addresses at once.
  virtual void map(Address address, Frame frame, std::uint64_t bytes) = 0;
  virtual void unmap(Address address, std::uint64_t bytes) noexcept = 0;
};

/// Device memory that is freed with this object.
class DeviceMemory {
 public:
  DeviceMemory(Gpu& gpu, std::size_t bytes) : gpu_(gpu), address_(gpu.allocate(bytes)) {}
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory() { gpu_.free(address_); }

  [[nodiscard]] Address address() const { return address_; }
  /// For the GPU to follow, not the host.
  template <class Item>
  [[nodiscard]] Item* as() const {
    return reinterpret_cast<Item*>(address_);
  }

 private:
  Gpu& gpu_;
  Address address_;
};

/// Zeroed host memory that the GPU can reach. It is the host's own, so that it outlasts a context that is reset.
class MappedMemory {
 public:
  MappedMemory(Gpu& gpu, std::size_t bytes);
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;
  ~MappedMemory();

  template <class Item>
  [[nodiscard]] Item* on_host() const {
    return static_cast<Item*>(memory_);
  }
  template <class Item>
  [[nodiscard]] Item* on_gpu() const {
    return reinterpret_cast<Item*>(address_);
  }

 private:
  Gpu& gpu_;
  std::size_t bytes_;
  void* memory_;
  Address address_ = 0;
};

}  // namespace warpstack::live
