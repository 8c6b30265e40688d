#pragma once

#include "cli/command_line.hpp"
#include "run/spec.hpp"

namespace warpstack::cli {

// Each is defined in the file named after its command, and called from main.cpp.
void add_sim(Command& program);
void add_llm(Command& program);
void add_accel_sim(Command& program);
void add_collective(Command& program);
void add_trace(Command& program);
void add_execute(Command& program);
void add_rewrite(Command& program);
void add_convert(Command& program);
void add_inspect(Command& program);
void add_profile(Command& program);
void add_correlate(Command& program);
void add_report(Command& program);
void add_sweep(Command& program);
void add_machines(Command& program);
void add_policies(Command& program);
void add_plugin(Command& program);
void add_tune(Command& program);
void add_flash(Command& program);
void add_live(Command& program);
void add_reference(Command& program);
void add_examples(Command& program);
void add_doctor(Command& program);
void add_completion(Command& program);

// Help for arguments that several commands take.
inline constexpr const char* trace_help = "A .wst file, a kernelslist.g, its folder, or one Accel-Sim kernel file";
using run::kernel_help;

}  // namespace warpstack::cli
