#pragma once

#include "llm/step.hpp"
#include "run/spec.hpp"

namespace warpstack::llm {

/// All that a user can say about one design point, as it was written. `Question` has what it means.
struct Spec {
  std::string model;
  std::string step = "decode";
  std::string batch = "1";
  std::string context = "4096";
  std::string gpus = "1";
  std::string weights;
  std::string token_time;
  std::string kv_writes;
  std::string only;
  std::string kernels = "sampled";
  /// The options that `shared_options` names.
  run::RunSpec run;
};

/// Declares one member of `Spec`, for the command line and for study files.
struct Option {
  std::string name;
  std::string Spec::*member;
  std::string help;
  /// What stands for its value in the help, unless it has `choices`.
  std::string shape;
  std::vector<std::string> choices;

  /// Its name in a study file.
  [[nodiscard]] std::string key() const;
};

/// All but the model, in the order of the help.
std::span<const Option> options();

/// The options of `sim` that mean the same here.
inline constexpr std::array<std::string_view, 9> shared_options{
    "gpu", "set", "flash", "place", "hbm-first", "layout", "flash-mode", "power", "full-clock"};

/// A design point with its files read.
struct Question {
  /// Throws `InputError`.
  explicit Question(const Spec& spec);

  /// With the defaults that suit a model.
  run::RunSpec run;
  Model model;
  Workload workload;
  /// Whether the batch is to be the largest that fits, and that takes no longer than `most_nanoseconds` for a step.
  bool seeks_batch = false;
  std::optional<double> most_nanoseconds;
  /// In bytes per second, in place of what the step appends.
  std::optional<double> kv_writes;
  bool samples = true;
  /// A shell pattern for the names of the operators that count. If it is empty, all do.
  std::string only;

  gpu::Settings machine;
  /// The built-in machine of its generation. All designs of a generation share their kernels' code.
  gpu::Settings compiled_for;
  power::Choice power;
  std::optional<flash::Profile> profile;
  /// The files on disk that were read.
  std::vector<std::filesystem::path> paths;

  [[nodiscard]] Target target() const;
  [[nodiscard]] Step plan(Count batch) const;
  /// It may not fit.
  [[nodiscard]] run::MemoryPlan place(const Step& step) const;
};

inline constexpr Count largest_batch = 1 << 16;

}  // namespace warpstack::llm
