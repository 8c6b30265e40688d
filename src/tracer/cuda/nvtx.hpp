#pragma once

#include <string_view>

namespace warpstack::tracer {

// NCCL shows itself through NVTX. A library that follows it sets these as it is loaded.

/// NCCL makes its domain as it starts, before it has any communicator. `code` is in the function that did so.
inline void (*on_nccl_start)(const void* code) = nullptr;
inline void (*on_nccl_range)(std::string_view name, std::string_view data) = nullptr;

}  // namespace warpstack::tracer
