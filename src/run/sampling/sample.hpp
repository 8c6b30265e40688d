#pragma once

#include <functional>
#include <map>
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
  };

  const trace::Trace& whole_;
  const gpu::Settings& settings_;
  /// With prefetch, what a launch may wait for a page that had arrived in time for the others of its class.
  Time late_page_{};
  trace::Trace part_;
  std::vector<Launch> launches_;
  /// By position in the part.
  std::map<std::size_t, WaveCut> cuts_;
};

}  // namespace warpstack::run
