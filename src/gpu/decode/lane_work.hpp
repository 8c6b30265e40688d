#pragma once

#include <array>

#include "gpu/common/counters.hpp"
#include "isa/instruction.hpp"

namespace warpstack::gpu {

struct LaneCount {
  Counter counter = Counter::fp32_flops;
  int per_lane = 0;
};

/// What one active lane of an instruction adds to the counters: its flops, its kind of work, and its registers.
using LaneWork = std::array<LaneCount, 4>;

/// `reused` of the source registers come from the reuse cache.
LaneWork lane_work_of(const isa::Instruction& instruction, int reused);

/// The one for an MMA of that type, beside `tensor_flops`.
Counter flops_counter(isa::MatrixType type);

}  // namespace warpstack::gpu
