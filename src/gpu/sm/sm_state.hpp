#pragma once

#include <array>
#include <variant>
#include <vector>

#include "gpu/dispatch/dispatch_message.hpp"
#include "gpu/sm/cta.hpp"
#include "gpu/sm/sub_core.hpp"
#include "gpu/sm/warp.hpp"
#include "trace/values.hpp"

namespace warpstack::gpu {

struct L1Event {
  CacheAccess access;
  bool is_hit = false;
  KernelSlot kernel = 0;
  Time at{};
};

/// All that an SM sends, other than memory requests.
using SmMessage =
    std::variant<DispatchMessage, ClusterMessage, SpinWaitMessage, SwapAttempt, CtaRun, WarpIssue, L1Event>;

/// What the trace gives for one execution of an instruction.
struct Operands {
  trace::LaneAddresses addresses;
  trace::Values values;

  void read(Warp& warp, trace::LaneMask mask) {
    if (warp.operation->has_addresses && mask != 0) warp.cursor.read_addresses(addresses);
    values.clear();
    if (warp.operation->has_values) warp.cursor.read_values(values);
  }
};

/// Warps that a unit lets go on, and when.
struct Release {
  SmWarpSet warps = 0;
  Wait earliest;
};

/// Warp slots are numbered sub-core by sub-core.
constexpr int sub_core_of(unsigned warp) { return static_cast<int>(warp / most_warps_per_sub_core); }
constexpr int slot_in_sub_core(unsigned warp) { return static_cast<int>(warp % most_warps_per_sub_core); }

/// What all the units of one SM work on.
struct SmState {
  SmState(const Settings& machine, int sm)
      : settings(machine),
        id(sm),
        clock(machine.sm.clock),
        sub_cores{{{machine, sm}, {machine, sm}, {machine, sm}, {machine, sm}}},
        ctas(machine.sm.ctas) {}

  [[nodiscard]] Counts& counts_of(const Warp& warp) const { return (*statistics)[warp.launch->slot]; }
  Cta& cta_of(const Warp& warp) { return ctas[warp.cta]; }
  /// Null if that CTA has ended.
  Cta* resident(const CtaHandle& handle) {
    Cta& cta = ctas[handle.place];
    return cta.warps != 0 && cta.handle.serial == handle.serial ? &cta : nullptr;
  }
  [[nodiscard]] Origin origin_of(const Warp& warp) const {
    return {warp.operation->pc, static_cast<std::uint8_t>(&warp - warps.data())};
  }

  void serialize(auto& archive) { archive(now, sub_cores, warps, ctas); }

  const Settings& settings;
  int id;
  Clock clock;
  Cycle now = 0;
  /// Those of the thread that runs the SM at the moment.
  Statistics* statistics = nullptr;
  std::array<SubCore, most_sub_cores> sub_cores;
  std::array<Warp, most_warps_per_sm> warps;
  std::vector<Cta> ctas;
  /// Whoever delivers these clears it.
  std::vector<SmMessage> outbox;
};

}  // namespace warpstack::gpu
