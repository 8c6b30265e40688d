#pragma once

/// warpstack as a C++ library; docs/guides/library.md is its manual. Link the CMake target `warpstack::warpstack`.
///
///     const auto trace = warpstack::Trace::open("run.wst");
///     const auto machine = warpstack::load_machine("h100", {"dram.clock=3200"});
///     const warpstack::Result result = warpstack::simulate(trace, machine, {.sample = true});
///
/// Bad input throws `InputError`, and any other failure `Failure`. Each name's own header has its contract.

#include "base/error.hpp"
#include "findings/find.hpp"
#include "flash/profiles/profiles.hpp"
#include "gpu/config/machines.hpp"
#include "output/report.hpp"
#include "policies/warp_scheduler/warp_scheduler.hpp"
#include "run/plugins/plugin.hpp"
#include "run/simulate.hpp"
#include "run/spreading.hpp"
#include "run/traced_card.hpp"
#include "trace/repeat.hpp"
#include "trace/trace.hpp"
#include "warpstack/policy.hpp"

namespace warpstack {

// What to run.
using trace::repeat_layers;
using trace::Trace;

// What to run it on.
using Machine = gpu::Settings;
using flash::load_profile;
using flash::PlaceRule;
using gpu::FlashOptions;
using gpu::load_machine;
using run::machine_for;
using run::on_one_device;
using run::spread_grids;

/// Adds the policies of a C++ source file, or of a library that was built from one. Call it before loading a machine.
inline void load_plugin(const std::filesystem::path& file) { run::load_plugin(file, WARPSTACK_INCLUDE_FOLDER); }

// Running it.
using gpu::Options;
using run::simulate;

// What comes out.
using findings::find_causes;
using findings::Finding;
using findings::measure_gains;
using gpu::Counter;
using gpu::Stall;
using output::Report;
using output::write_csv;
using output::write_json;
using output::write_summary;
using run::KernelResult;
using run::Result;

}  // namespace warpstack
