// What the suite's own programs share. Each runs the cases that its arguments name, and without any it lists them.
#pragma once

#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <functional>
#include <map>

#include "../../src/hardware/microbench/bench.cuh"

using Cases = std::map<std::string, std::function<void()>>;

// Only what `launch` starts is traced or profiled.
template <class Launch>
void record(Launch launch) {
  finish();
  check(cudaProfilerStart());
  launch();
  finish();
  check(cudaProfilerStop());
}

inline void run_cases(const Cases& cases, int count, char** arguments) {
  for (const auto& [name, run] : cases) {
    if (count == 1) std::puts(name.c_str());
  }
  for (int n = 1; n < count; ++n) {
    nvtxRangePushA(arguments[n]);
    cases.at(arguments[n])();
    nvtxRangePop();
  }
}
