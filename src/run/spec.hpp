#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "flash/profiles/profiles.hpp"
#include "gpu/options.hpp"
#include "run/result.hpp"
#include "run/traced_card.hpp"

namespace warpstack::run {

/// All that a user can say about one run, on a command line, in a study file or from Python. Each member is an option,
/// which spec_options.cpp describes. Whatever reads or checks a value throws `InputError`.
struct RunSpec {
  std::string trace;
  std::vector<std::string> kernels;
  std::optional<int> device;
  std::optional<int> repeat = 1;
  std::optional<int> loop = 1;
  std::optional<int> prefill;
  std::optional<int> decode;

  std::string gpu;
  std::vector<std::string> overrides;
  bool as_traced = false;
  bool cold = false;
  std::string launch;
  bool sample = false;
  /// By default, one for each usable core.
  std::optional<int> threads;

  std::string flash;
  std::vector<std::string> place;
  std::vector<std::string> hbm_first;
  std::string layout;
  std::string flash_mode;
  bool skip_baseline = false;

  std::string power;
  bool sustained = false;
  bool full_clock = false;

  bool gains = false;
  bool source = false;
  std::vector<std::string> source_folders;
  bool all_kernels = false;
  bool details = false;
  std::string json;
  std::string csv;
  bool timeline = false;
  std::optional<int> interval;
  std::string perfetto;
  std::vector<std::string> warps;
  std::string flash_requests;
  std::string dram_trace;
  std::string chakra;
  std::string checkpoint;
  std::optional<int> checkpoint_every;

  /// About the finest that a real card's counters can be sampled.
  static constexpr int default_interval_ns = 1500;
  static constexpr int default_checkpoint_seconds = 600;

  /// Refuses options that contradict each other, or that could not act.
  void check() const;

  /// The machine that was named, or else that of the trace's card.
  [[nodiscard]] MachineChoice choose_machine() const;
  /// The overrides that are not for the flash or for power.
  [[nodiscard]] std::vector<std::string> machine_overrides() const;
  /// Those that start with the prefix, without it.
  [[nodiscard]] std::vector<std::string> overrides_under(std::string_view prefix) const;
  [[nodiscard]] std::optional<flash::Profile> load_flash() const;
  [[nodiscard]] power::Choice load_power(const gpu::Settings& machine) const;

  [[nodiscard]] power::Throttling throttling(const power::Choice& chosen) const;
  /// Without flash, checkpoints and observers, to which it could only point.
  [[nodiscard]] gpu::Options options() const;
  [[nodiscard]] gpu::FlashOptions flash_options(const flash::Settings& settings) const;
  [[nodiscard]] std::optional<ModelStep> step() const;
  /// The chosen device's commands, spread over the machine, and repeated or looped. `opened` holds the chosen kernels.
  [[nodiscard]] trace::Trace workload(trace::Trace opened, const gpu::Settings& machine,
                                      std::vector<std::string>& warnings) const;
};

inline constexpr const char* kernel_help = "Only these kernels: ids such as 3, 2-5 or 1,7-, part of a name, or a glob";

/// Declares one member of `RunSpec`, for the commands that run a simulation and for study files.
struct RunOption {
  using Flag = bool RunSpec::*;
  using Integer = std::optional<int> RunSpec::*;
  using Text = std::string RunSpec::*;
  using Repeated = std::vector<std::string> RunSpec::*;

  enum class Role : std::uint8_t {
    /// Its value as written decides the result.
    value,
    /// It chooses or changes parameters, whose values decide the result.
    parameters,
    /// It names a file that is written while the run goes on.
    stream,
    /// It changes no result, and a sweep sets it itself.
    host,
  };

  /// `flash-mode` is `--flash-mode` on a command line, and `flash_mode` in a study file and in Python.
  std::string name;
  std::variant<Flag, Integer, Text, Repeated> member;
  std::string help;
  /// What stands for a text in the help, unless it has `choices`.
  std::string shape;
  std::vector<std::string> choices;
  int least = 1;
  int most = 1'000'000'000;
  Role role = Role::value;
  bool needs_flash = false;

  /// Its name in a study file.
  [[nodiscard]] std::string key() const;
  /// Stores one word of a study file, where a flag is `true` or `false`. Throws `InputError`.
  void set(RunSpec& spec, const std::string& word) const;
  /// What gives its value on a command line. None for the default.
  [[nodiscard]] std::vector<std::string> arguments_for(const RunSpec& spec) const;
};

/// Every option but the trace, in the order of the help.
std::span<const RunOption> run_options();

}  // namespace warpstack::run
