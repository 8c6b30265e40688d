#pragma once

#include "cli/command_line.hpp"

namespace warpstack::cli {

// Each is defined in the file named after its command, and called from main.cpp.
void add_sim(Command& program);
void add_accel_sim(Command& program);
void add_trace(Command& program);
void add_rewrite(Command& program);
void add_convert(Command& program);
void add_inspect(Command& program);
void add_profile(Command& program);
void add_correlate(Command& program);
void add_report(Command& program);
void add_sweep(Command& program);
void add_machines(Command& program);
void add_tune(Command& program);
void add_flash(Command& program);
void add_live(Command& program);
void add_reference(Command& program);
void add_examples(Command& program);
void add_doctor(Command& program);
void add_completion(Command& program);

// Help for arguments that several commands take.
inline constexpr const char* trace_help = "A .wst file, a kernelslist.g, its folder, or one Accel-Sim kernel file";
inline constexpr const char* set_help = "Change a parameter; 'warpstack machines h100' lists them";
inline constexpr const char* gpu_help = "A built-in machine or a TOML file (default: that of the traced card)";
inline constexpr const char* device_help = "Of a trace of several GPUs, only this one's commands";
inline constexpr const char* kernel_help = "Only these kernels: ids such as 3, 2-5 or 1,7-, part of a name, or a glob";

}  // namespace warpstack::cli
