#pragma once

#include <atomic>

#include "instrument/cuda/driver.hpp"
#include "live/gpu.hpp"

namespace warpstack::live {

/// The context that is current as this is made, or else the primary one of the first GPU.
class CudaGpu : public Gpu {
 public:
  explicit CudaGpu(const instrument::Driver& driver);
  ~CudaGpu() override;

  [[nodiscard]] CUcontext context() const { return context_; }
  /// From now on every call fails, and nothing is freed.
  void lose_context() { is_lost_ = true; }
  /// Makes sure that each thread can have a stack of that size.
  void reserve_stack(std::size_t bytes);

  [[nodiscard]] std::uint32_t sms() const { return sms_; }

  std::uint64_t l2_bytes() override;
  Address allocate(std::size_t bytes) override;
  void free(Address address) noexcept override;
  Address share(void* memory, std::size_t bytes) override;
  void unshare(void* memory) noexcept override;
  void write(Address to, const void* from, std::size_t bytes) override;
  void read(void* to, Address from, std::size_t bytes) override;
  void finish() override;
  Address reserve(std::uint64_t bytes) override;
  void release(Address address, std::uint64_t bytes) noexcept override;
  Frame new_frame(std::uint64_t bytes) override;
  void delete_frame(Frame frame) noexcept override;
  void map(Address address, Frame frame, std::uint64_t bytes) override;
  void unmap(Address address, std::uint64_t bytes) noexcept override;

 private:
  /// Makes calls in our context, unseen by the interceptor, until one fails.
  template <class... Calls>
  CUresult attempt(Calls... calls) const noexcept;
  template <class... Calls>
  void perform(std::string_view action, Calls... calls) const {
    driver_.check(attempt(calls...), action);
  }

  const instrument::Driver& driver_;
  CUcontext context_ = nullptr;
  CUdevice device_ = 0;
  int sms_ = 0;
  /// It waits for no other stream.
  CUstream stream_ = nullptr;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace warpstack::live
