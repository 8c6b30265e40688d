#pragma once

#include <deque>

#include "instrument/cuda/driver.hpp"
#include "live/breakdown.hpp"

namespace warpstack::live {

/// Times launches on the GPU, with an event before each and one after it. It never waits for them.
class LaunchTimer {
 public:
  struct Timed {
    std::string kernel;
    std::vector<Breakdown::Tensor> tensors;
    CUevent start = nullptr;
    CUevent end = nullptr;
  };

  explicit LaunchTimer(const instrument::Driver& driver) : driver_(driver) {}

  void start(Timed& launch, CUstream stream);
  void end(Timed launch, CUstream stream);
  /// Of the launches that have ended.
  const Breakdown& breakdown();
  void reset();

 private:
  CUevent record_in(CUstream stream);
  /// Unless it `looks_at_all`, it stops at the first launch that is under way.
  void collect(bool looks_at_all);

  const instrument::Driver& driver_;
  std::deque<Timed> under_way_;
  /// They go with the context.
  std::vector<CUevent> spare_events_;
  Breakdown breakdown_;
};

}  // namespace warpstack::live
