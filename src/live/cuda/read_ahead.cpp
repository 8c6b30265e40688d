#include "live/cuda/read_ahead.hpp"

#include <thread>

#include "isa/kernel_code.hpp"
#include "live/rewrite/runtime_code.hpp"

namespace warpstack::live {

void ReadAhead::add(CUfunction function, const char* name, bool asks_host) {
  const std::lock_guard lock(mutex_);
  if (!seen_.insert(function).second || isa::Disassembler::default_cache().empty()) return;
  if (seen_.size() == 1) start([asks_host] { const RuntimeCode code(isa::Disassembler(), asks_host); });
  if (name == nullptr && driver_.cuFuncGetName(&name, driver_.function_of(function)) != CUDA_SUCCESS) return;
  try {
    start([image = modules_.image_of(function, name), name = std::string(name)] {
      isa::read_kernel(isa::Cubin(*image), name, isa::Disassembler(), isa::SourceLines::unwanted);
    });
  } catch (const Failure&) {
    // If the kernel is ever needed, that will say why it cannot be read.
    return;
  }
}

void ReadAhead::start(std::function<void()> job) {
  jobs_.push_back(std::move(job));
  if (threads_ >= std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U)) return;
  ++threads_;
  std::thread([this] { work(); }).detach();
}

void ReadAhead::work() {
  std::unique_lock lock(mutex_);
  for (; !jobs_.empty(); lock.lock()) {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    const auto started = std::chrono::steady_clock::now();
    try {
      job();
    } catch (const std::exception&) {
      continue;
    }
    nanoseconds_ += std::chrono::nanoseconds(std::chrono::steady_clock::now() - started).count();
  }
  --threads_;
}

}  // namespace warpstack::live
