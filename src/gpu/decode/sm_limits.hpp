#pragma once

#include "gpu/config/settings.hpp"
#include "isa/occupancy.hpp"

namespace warpstack::gpu {

/// With the largest carveout of shared memory.
inline isa::SmLimits sm_limits(const Settings& settings) {
  return {.ctas = settings.sm.ctas,
          .warps = settings.sm.warps,
          .sub_cores = settings.sm.sub_cores,
          .registers = settings.sm.registers,
          .register_step = settings.sm.register_step,
          .shared_bytes = settings.shared.carveouts.back() * kib,
          .reserved_shared_bytes = settings.shared.reserved,
          .shared_step = settings.shared.step};
}

}  // namespace warpstack::gpu
