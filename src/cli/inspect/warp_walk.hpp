#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "trace/trace.hpp"

namespace warpstack::cli {

struct WarpPlace {
  /// Position among the traced CTAs.
  std::uint64_t cta = 0;
  std::uint32_t warp = 0;
};

/// A step with all that the trace recorded for it.
struct Execution {
  trace::Step step;
  /// One for each active lane.
  std::vector<Address> addresses;
  std::vector<std::uint64_t> values;
};

/// A sequence of instructions and masks, with the warps that executed it.
struct Path {
  /// It is the same in any trace of the same code.
  std::uint64_t digest = 0;
  std::uint64_t steps = 0;
  std::vector<WarpPlace> warps;
};

/// Throws `InputError` unless every kernel has such a warp.
void refuse_missing_warp(const trace::Trace& trace, WarpPlace place);

void walk_warp(trace::KernelReader& reader, const trace::Kernel& kernel, WarpPlace place,
               const std::function<void(const Execution&)>& visit);

/// For each static instruction, its steps in all warps.
std::vector<std::uint64_t> count_executions(trace::KernelReader& reader, const trace::Kernel& kernel);

/// In the order of their first warps.
std::vector<Path> find_paths(trace::KernelReader& reader, const trace::Kernel& kernel);

}  // namespace warpstack::cli
