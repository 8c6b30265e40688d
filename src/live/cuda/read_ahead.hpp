#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <mutex>
#include <set>

#include "instrument/cuda/modules.hpp"

namespace warpstack::live {

/// Fills the disassembler's cache with the kernels that a program runs before it has anything in flash. A model's
/// warm-up runs all that it will need, and the disassembler takes half a second for each. Threads may share it. It must
/// never be destroyed, since nobody waits for its threads.
class ReadAhead {
 public:
  ReadAhead(const instrument::Driver& driver, instrument::Modules& modules) : driver_(driver), modules_(modules) {}

  /// `asks_host` says which of the probes' functions will be needed.
  void add(CUfunction function, const char* name, bool asks_host);
  /// The time that its threads have worked since the last call.
  std::chrono::nanoseconds take_time() { return std::chrono::nanoseconds(nanoseconds_.exchange(0)); }

 private:
  void start(std::function<void()> job);
  void work();

  const instrument::Driver& driver_;
  instrument::Modules& modules_;
  std::mutex mutex_;
  std::set<CUfunction> seen_;
  std::deque<std::function<void()>> jobs_;
  unsigned threads_ = 0;
  std::atomic<std::int64_t> nanoseconds_ = 0;
};

}  // namespace warpstack::live
