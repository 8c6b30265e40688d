#pragma once

#include <algorithm>
#include <memory>

#include "gpu/common/events.hpp"
#include "gpu/common/packet.hpp"
#include "gpu/decode/occupancy.hpp"
#include "gpu/decode/program.hpp"
#include "gpu/dispatch/cluster_order.hpp"
#include "gpu/sync/spin_waits.hpp"
#include "gpu/sync/swap_outcomes.hpp"
#include "trace/kernel_reader.hpp"
#include "trace/tensor_map.hpp"

namespace warpstack::gpu {

/// A running kernel, as the SMs see it. It does not change while they run.
struct Launch {
  Launch(const trace::Kernel& traced, std::unique_ptr<trace::KernelReader> warps, const Settings& settings)
      : kernel(traced),
        reader(std::move(warps)),
        program(reader->completed_code(), reader->generation(), settings),
        occupancy(occupancy_of(traced, settings)),
        clusters(traced, *reader),
        tensor_maps(traced.tensor_maps.begin(), traced.tensor_maps.end()),
        racing_loops(find_racing_loops(traced, *reader)),
        spin_waits(reader->flags(), find_data_waits(traced, *reader), racing_loops),
        gpc_sizes(settings.gpc_sizes) {}

  /// The position in the trace of the n-th CTA to start.
  [[nodiscard]] std::uint64_t position_of(std::uint64_t n) const {
    return racing_loops.start_order.empty() ? n : racing_loops.start_order[n];
  }
  [[nodiscard]] bool watches(std::uint64_t cta, int warp) const {
    return std::ranges::count(watched_warps, WatchedWarp{cta, warp}) > 0;
  }

  const trace::Kernel& kernel;
  std::unique_ptr<trace::KernelReader> reader;
  Program program;
  Occupancy occupancy;
  ClusterOrder clusters;
  std::vector<trace::TensorMap> tensor_maps;
  RacingLoops racing_loops;
  SpinWaits spin_waits;
  SwapOutcomes swaps{racing_loops};
  /// Outside a green context, it may use the first so many SMs of each GPC.
  std::vector<int> gpc_sizes;
  std::optional<trace::Spread> spread;
  /// The first so many run. It is all of them, unless the run has a limit.
  std::uint64_t ctas = kernel.traced_ctas;
  /// A dependent launch follows, so the dispatcher has to say when this one lets it start.
  bool has_dependent = false;
  /// It only holds the SMs of a collective.
  bool is_collective = false;
  /// Position in `Trace::commands()`.
  std::size_t command = 0;
  /// As `SmShares::of` gives it.
  const std::vector<bool>* usable_sms = nullptr;
  std::span<const WatchedWarp> watched_warps;
  bool watches_all_warps = false;
  bool profiles_stalls = false;
  KernelSlot slot = 0;
  /// Counts launches, and so tells this one from an earlier one in the same slot.
  std::int64_t number = 0;
  /// A graph's launches leave the SMs to miss on their parameters.
  bool prefetches_parameters = true;
  /// Launches of one function share these.
  Address code = 0;
  Address constants = 0;

  void serialize(auto& archive) {
    archive.add_targets(std::span(this, 1));
    archive.add_targets(program.operations());
    archive(spin_waits, swaps, has_dependent, slot, number, code, constants);
  }
};

}  // namespace warpstack::gpu
