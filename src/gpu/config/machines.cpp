#include "gpu/config/machines.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/lists.hpp"
#include "gpu/config/dependent_settings.hpp"

namespace warpstack::gpu {
namespace {

constexpr std::array machine_files{
#include "built_in_machines.inc"
};
constexpr Catalogue machine_catalogue{.kind = "machine", .files = machine_files, .root = default_machine};

/// What was measured or published for one built-in card is only assumed for one of another generation.
void mark_borrowed_values(GivenValues& values) {
  const auto built_in_card_of = [](const GivenValue& given) {
    const auto gave_it = [&](const BuiltInFile& file) {
      return given.place.starts_with(std::string(file.name) + ".toml:");
    };
    const auto* const card = std::ranges::find_if(machine_files, gave_it);
    return card == machine_files.end() ? std::string_view() : card->name;
  };
  const GivenValue architecture = values["architecture"];
  if (built_in_card_of(architecture).empty()) return;
  for (auto& [key, given] : values) {
    if (given.depth > architecture.depth) given.origin = "assumed: as in " + std::string(built_in_card_of(given));
  }
}

}  // namespace

std::vector<std::string> built_in_machines() { return machine_catalogue.names(); }

const std::vector<Settings>& built_in_settings() {
  static const auto all =
      list_of<Settings>(built_in_machines(), [](const std::string& name) { return load_machine(name); });
  return all;
}

Settings load_machine(std::string_view name_or_path, const std::vector<std::string>& overrides) {
  return make_settings(read_machine_files(name_or_path, overrides).values);
}

ParameterFiles read_machine_files(std::string_view name_or_path, const std::vector<std::string>& overrides) {
  ParameterFiles machine = read_parameter_files(machine_catalogue, name_or_path, overrides);
  mark_borrowed_values(machine.values);
  // Like `validated`, it holds for one file as it is.
  if (GivenValue& compared = machine.values["compared"]; compared.depth != 1 || !overrides.empty())
    compared.value = false;
  let_dependents_follow(machine);
  // The override has hidden the slices that a file gave, which its channels follow.
  const auto is_overridden = [&](const char* key) { return machine.values[key].place.starts_with("--set "); };
  if (is_overridden("l2.slices") && !is_overridden("dram.channels"))
    machine.values["dram.channels"] = read_machine_files(name_or_path, {}).values["dram.channels"];
  return machine;
}

Settings make_settings(GivenValues values) {
  Settings settings{Section(std::move(values))};
  settings.in.refuse_undeclared();
  check(settings);
  return settings;
}

}  // namespace warpstack::gpu
