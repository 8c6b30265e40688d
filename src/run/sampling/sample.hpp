#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "gpu/observer.hpp"
#include "gpu/options.hpp"
#include "run/result.hpp"
#include "run/sampling/wave_cut.hpp"

namespace warpstack::run {

/// When the CTAs of some kernels ended, by position in the trace.
using CtaEnds = std::map<std::size_t, std::vector<Time>>;

/// The part of a trace that is simulated in place of the whole: representatives of repeated launches, large grids
/// without their middle, and before each gap's end what the missing launches would have left in L2.
class Sample {
 public:
  /// `whole` and `settings` must outlive it. Throws `InputError`.
  Sample(const trace::Trace& whole, const gpu::Settings& settings, const gpu::Options& options);

  /// Has `simulate` run the part and fill the lists in `cta_ends`. Gives the result of the whole trace, with the bound
  /// on its error.
  Result estimate(const std::function<Result(const trace::Trace& part, CtaEnds& cta_ends)>& simulate) const;

 private:
  friend class SamplePlanner;
  friend class PartBuilder;
  friend class Extrapolation;

  /// A launch that leads in is simulated only for the sake of the next, and estimated like one that is left out.
  enum class Role : std::uint8_t { left_out, leads_in, measured };

  struct Launch {
    /// Its position in the whole trace.
    std::size_t command = 0;
    /// Launches of one class should take the same time.
    std::uint64_t class_number = 0;
    Role role = Role::left_out;
    /// Unless it is left out: its position in the part.
    std::size_t simulated_as = 0;
    std::optional<WaveCut> cut;
  };

  /// Once the launches have their roles and their cuts.
  void make_part();

  const trace::Trace& whole_;
  const gpu::Settings& settings_;
  /// Caches are carried from launch to launch.
  bool warms_;
  /// The classes some of whose pages are neither in the flash's buffer nor in its cache.
  std::set<std::uint64_t> flash_readers_;
  /// What such a launch may wait for one page more than the others of its class, as its pages fall on the banks.
  Time late_page_{};
  trace::Trace part_;
  std::vector<Launch> launches_;
  /// The position in the whole trace of each copy and collective, by that in the part.
  std::map<std::size_t, std::size_t> positions_;
  /// By the tracer's class: the memory that one of its recorded launches touches.
  std::map<std::uint64_t, std::int64_t> recorded_bytes_;
};

}  // namespace warpstack::run
