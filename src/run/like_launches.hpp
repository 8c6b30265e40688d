#pragma once

#include <vector>

#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// Launches with the same key have the same name and the same list of instructions.
std::uint64_t function_key(const trace::Kernel& kernel, const trace::Code& code);

/// Launches with the same text have the same name, grid and block.
std::string likeness_of(const trace::Kernel& kernel);

/// Launches that are alike.
struct LikeLaunches {
  /// In the order of the trace.
  std::vector<const KernelResult*> kernels;
  /// The sum of their durations.
  Time duration{};
};

/// Those that take longest come first.
std::vector<LikeLaunches> group_like_launches(const trace::Trace& trace, std::span<const KernelResult> kernels);

}  // namespace warpstack::run
