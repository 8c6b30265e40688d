#pragma once

#include "executor/runtime/runtime.hpp"

/// The commands that both streams and graphs take. Each checks and copies its arguments at once.
namespace warpstack::executor::runtime {

Work kernel_work(Runtime& runtime, const void* key, const cudaLaunchConfig_t& config, void** arguments);
Work copy_work(Runtime& runtime, const cudaMemcpy3DParms& copy);
Work copy_work(Runtime& runtime, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
Work fill_work(Runtime& runtime, const cudaMemsetParams& fill);

inline Work host_work(std::function<void()> function) {
  return {cudaGraphNodeTypeHost, [function = std::move(function)](instrument::Queue) { function(); }};
}

}  // namespace warpstack::executor::runtime
