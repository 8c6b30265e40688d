#include "sweep/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/option_values.hpp"
#include "base/parameter_text.hpp"
#include "gpu/config/machines.hpp"
#include "llm/bench.hpp"
#include "llm/spec.hpp"
#include "run/digest.hpp"
#include "trace/kernel_choice.hpp"
#include "trace/source.hpp"

namespace warpstack::sweep {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

using Role = run::RunOption::Role;

/// What a trace, a machine or a flash profile adds to a job.
struct Fingerprint {
  std::string digest;
  Words stamps;
};

Fingerprint fingerprint_of_files(const std::vector<fs::path>& paths) {
  return {run::digest_of_files(paths), list_of(paths, stamp_of)};
}

Fingerprint fingerprint_of_parameters(const Section& section, const std::vector<fs::path>& paths) {
  return {llm::digest_of_parameters(section), list_of(paths, stamp_of)};
}

Fingerprint fingerprint_of_machine(const run::RunSpec& spec, const std::string& name) {
  ParameterFiles files = gpu::read_machine_files(name, spec.machine_overrides());
  const gpu::Settings machine = gpu::make_settings(std::move(files.values));
  const power::Choice power = spec.load_power(machine);
  files.paths.insert(files.paths.end(), power.paths.begin(), power.paths.end());
  Fingerprint fingerprint = fingerprint_of_parameters(machine.in, files.paths);
  if (power.model) fingerprint.digest += fingerprint_of_parameters(power.model->in, {}).digest;
  if (power.has_own_limit) fingerprint.digest += "limited";
  return fingerprint;
}

/// With the source of the kernels that run it.
Fingerprint fingerprint_of_model(const std::string& name) {
  std::vector<fs::path> files = llm::kernel_sources();
  const std::optional<std::string> file = llm::file_of_model(name);
  if (file) files.emplace_back(*file);
  Fingerprint fingerprint = fingerprint_of_files(files);
  if (!file) fingerprint.digest += name;
  return fingerprint;
}

Words concatenated(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void set_option(run::RunSpec& spec, const run::RunOption& option, const Choice& choice) {
  if (option.role == Role::stream) return option.set(spec, choice.text() == "true" ? choice.key : "");
  for (const std::string& word : choice.words) option.set(spec, word);
  if (choice.key == "place" || choice.key == "hbm_first") std::ranges::for_each(choice.words, flash::PlaceRule::parse);
  if (choice.key == "kernel") static_cast<void>(trace::KernelChoice(choice.words));
}

/// Where the parameters of the policy that it names would be, such as `set.l1.bip` for `set.l1.replacement = "bip"`.
std::string policy_section_of(const Choice& choice) {
  return fmt::format("{}.{}", section_of(choice.key), choice.text());
}

/// Runs `check`, and puts `place` before its complaint.
void at_place(const std::string& place, const std::function<void()>& check) {
  try {
    check();
  } catch (const InputError& error) {
    throw InputError("{}: {}", place, error.what());
  }
}

/// Reads each file and checks each machine once, however many points use it.
class Planner {
 public:
  Planner(const Study& study, const fs::path& program, fs::path cache)
      : study_(study),
        folder_(fs::absolute(study.path).parent_path()),
        cache_(std::move(cache)),
        program_(fingerprint_of_files({program})) {
    for (const run::RunOption& option : run::run_options()) options_[option.key()] = &option;
    for (const Point& point : study.points) {
      for (const Choice& choice : point.choices) choosers_[policy_section_of(choice)] = choice.key;
    }
  }

  Job job_of(const Point& point) {
    const run::RunSpec given = spec_of(point);
    run::RunSpec spec = given;
    Job job{.key = program_.digest, .arguments = {spec.trace}, .stamps = program_.stamps};
    const auto add = [&](const Words& identity, const std::string& place, const std::function<Fingerprint()>& load) {
      Fingerprint& fingerprint = known_[identity];
      if (fingerprint.digest.empty()) at_place(place, [&] { fingerprint = load(); });
      job.key += fingerprint.digest;
      job.stamps.insert(job.stamps.end(), fingerprint.stamps.begin(), fingerprint.stamps.end());
    };
    const std::string& place = point.find(study_.is_of_models() ? "model" : "trace")->place;
    if (study_.is_of_models()) {
      const llm::Spec design = design_of(point, given);
      at_place(study_.path, [&] { spec = llm::Question(design).run; });
      add({"model", design.model}, place, [&] { return fingerprint_of_model(design.model); });
      job.arguments = {"llm", design.model, fmt::format("--threads={}", study_.threads)};
      for (const llm::Option& option : llm::options()) {
        if ((design.*option.member).empty()) continue;
        job.key += job.arguments.emplace_back(fmt::format("--{}={}", option.name, design.*option.member)) + '\0';
      }
    } else {
      add({"trace", spec.trace}, place, [&] { return fingerprint_of_files(trace::files_of(spec.trace)); });
    }
    const std::string machine = spec.gpu.empty() ? traced_machine(spec, place) : spec.gpu;
    Words overrides = spec.overrides;
    std::erase_if(overrides, [](const std::string& one) { return one.starts_with("flash."); });
    add(concatenated({"gpu", machine, spec.power}, overrides), study_.path,
        [&] { return fingerprint_of_machine(spec, machine); });
    if (!spec.flash.empty()) {
      add(concatenated({"flash", spec.flash}, spec.overrides_under("flash.")), study_.path, [&] {
        const flash::Profile profile = spec.load_flash().value();
        return fingerprint_of_parameters(profile.settings.in, profile.paths);
      });
    }
    // A run on the traced card may warn of it, and a temperature that is set does not follow the chip's.
    job.key += fmt::format("{} {}", spec.gpu.empty(), spec.overrides_under("flash.thermal.gpu").empty());

    for (const run::RunOption& option : run::run_options()) {
      if (study_.is_of_models() && option.role == Role::host) continue;
      for (const std::string& argument : option.arguments_for(given)) {
        job.arguments.push_back(argument);
        if (option.role == Role::value || option.role == Role::stream) job.key += argument + '\0';
      }
    }
    for (const run::Plugin& plugin : run::loaded_plugins())
      job.arguments.push_back("--plugin=" + copy_in(cache_, plugin).string());
    job.key = run::digest_of(job.key);
    return job;
  }

 private:
  [[nodiscard]] run::RunSpec spec_of(const Point& point) const {
    run::RunSpec spec{.threads = study_.threads};
    if (const Choice* trace = point.find("trace")) spec.trace = folder_ / trace->text();
    const Choice* const flash = point.find("flash");
    // "none" stands for all in HBM, where the settings of flash mean nothing.
    const bool has_flash = flash != nullptr && flash->text() != "none";
    for (const Choice& choice : point.choices) {
      const auto option = options_.find(choice.key);
      const bool needs_flash =
          option != options_.end() ? option->second->needs_flash : choice.key.starts_with("set.flash.");
      if (needs_flash && flash == nullptr)
        throw InputError("{}: {} needs flash = \"PROFILE\"", choice.place, choice.key);
      if ((needs_flash || &choice == flash) && !has_flash) continue;
      if (choice.key.starts_with(parameter_prefix) && !is_for_another_policy(choice, point))
        spec.overrides.push_back(choice.key.substr(parameter_prefix.size()) + '=' + choice.text());
      if (option != options_.end()) at_place(choice.place, [&] { set_option(spec, *option->second, choice); });
    }
    if (has_flash && !study_.is_of_models() && spec.place.empty() && spec.hbm_first.empty())
      throw InputError("{}: flash needs place = \"RULE\" or hbm_first = \"RULE\"", flash->place);
    spec.gpu = name_or_path(spec.gpu, gpu::built_in_machines());
    spec.flash = name_or_path(spec.flash, flash::built_in_profiles());
    spec.power = name_or_path(spec.power, concatenated({"none"}, power::built_in_models()));
    return spec;
  }

  [[nodiscard]] llm::Spec design_of(const Point& point, const run::RunSpec& run) const {
    llm::Spec design{.model = name_or_path(point.find("model")->text(), llm::built_in_models()), .run = run};
    for (const llm::Option& option : llm::options()) {
      const Choice* const choice = point.find(option.key());
      if (choice == nullptr) continue;
      if (!option.choices.empty())
        at_place(choice->place, [&] { check_choice(choice->key, choice->text(), option.choices); });
      design.*option.member = choice->text();
    }
    // Like the other keys of flash, it means nothing at the points without any.
    if (run.flash.empty() && point.find("flash") != nullptr) design.kv_writes.clear();
    return design;
  }

  /// The points with `l1.replacement = "lru"` have no use for `l1.bip.period`, if others have `l1.replacement = "bip"`.
  [[nodiscard]] bool is_for_another_policy(const Choice& parameter, const Point& point) const {
    const auto chooser = choosers_.find(std::string(section_of(parameter.key)));
    const auto chooses_it = [&](const Choice& one) { return policy_section_of(one) == chooser->first; };
    return chooser != choosers_.end() && point.find(chooser->second) != nullptr &&
           std::ranges::none_of(point.choices, chooses_it);
  }

  const std::string& traced_machine(const run::RunSpec& spec, const std::string& place) {
    std::string& name = traced_machines_[{spec.trace, spec.kernels, spec.device}];
    if (name.empty()) at_place(place, [&] { name = spec.choose_machine().name; });
    return name;
  }

  /// A name that is neither built in nor a file stays as it is, so that the complaint can suggest another.
  [[nodiscard]] std::string name_or_path(const std::string& name, const Words& built_in) const {
    if (name.empty() || std::ranges::count(built_in, name) > 0) return name;
    std::error_code ignored;
    return fs::exists(folder_ / name, ignored) || fs::exists(name, ignored) ? (folder_ / name).string() : name;
  }

  const Study& study_;
  fs::path folder_;
  fs::path cache_;
  Fingerprint program_;
  /// By their keys in a study file.
  std::map<std::string, const run::RunOption*> options_;
  /// By `policy_section_of`, the key that chooses that policy at some point.
  std::map<std::string, std::string> choosers_;
  std::map<Words, Fingerprint> known_;
  /// By trace, kernels and device.
  std::map<std::tuple<std::string, Words, std::optional<int>>, std::string> traced_machines_;
};

}  // namespace

std::string stamp_of(const fs::path& path) {
  std::error_code ignored;
  return fmt::format("{},{} {}", fs::file_size(path, ignored),
                     fs::last_write_time(path, ignored).time_since_epoch().count(), fs::absolute(path).string());
}

fs::path path_in(const std::string& stamp) { return stamp.substr(stamp.find(' ') + 1); }

fs::path copy_in(const fs::path& cache, const run::Plugin& plugin) {
  return cache / "plugins" / plugin.digest /
         plugin.file.filename().concat(plugin.file.extension() == ".so" ? "" : ".so");
}

std::vector<Job> plan_jobs(const Study& study, const fs::path& program, const fs::path& cache) {
  Planner planner(study, program, cache);
  return list_of<Job>(study.points, [&](const Point& point) { return planner.job_of(point); });
}

}  // namespace warpstack::sweep
