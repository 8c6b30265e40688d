#pragma once

#include <functional>

#include "gpu/config/settings.hpp"
#include "gpu/options.hpp"
#include "power/model.hpp"
#include "run/result.hpp"

namespace warpstack::run {

power::Activity activity_of(const Figures& figures, std::uint64_t launches, const gpu::Settings& settings);

/// Gives power to the total, the kernels, their timelines and the layers of a finished result, if `choice` has a model.
///
/// A card answers its limit over many milliseconds, so one clock holds for the whole run: the one that its mean allows.
void add_power(Result& result, const power::Choice& choice, const gpu::Settings& settings, const gpu::Options& options);

/// The machine with its SMs at another clock, and L2 in proportion.
gpu::Settings slowed_to(const gpu::Settings& settings, double megahertz);

/// Runs the trace on a machine. Only the last call may be one that `is_observed`, such as by a Perfetto file.
using Attempt = std::function<Result(const gpu::Settings& machine, bool is_observed)>;

/// The run at the clock that `power.throttling` calls for. L2 shares the SMs' supply, and is taken to slow down with
/// them. It takes one attempt if the limit does not act, and otherwise a few. Throws `InputError`.
Result within_power_limit(const gpu::Settings& settings, const power::Choice& power, bool is_observed,
                          const Attempt& attempt);

}  // namespace warpstack::run
