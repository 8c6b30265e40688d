#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "gpu/config/machines.hpp"
#include "power/model.hpp"
#include "power/scaling.hpp"

namespace warpstack::power {
namespace {

Choice without_model(std::string why, const std::vector<std::string>& overrides) {
  if (!overrides.empty()) throw InputError("--set power.{} has nothing to change: {}", overrides.front(), why);
  return {.why_none = std::move(why)};
}

std::ptrdiff_t values_in_common(const gpu::Settings& one, const gpu::Settings& other) {
  return std::ranges::count_if(one.in.declared(), [&](const Parameter& parameter) {
    const auto same = std::ranges::find(other.in.declared(), parameter.key, &Parameter::key);
    return same != other.in.declared().end() && same->given.value == parameter.given.value;
  });
}

/// Of these built-in machines, the one that `machine` was made from. Going by values, and not by `extends`, also finds
/// the original of an edited copy, and the card that `tune` measured.
std::string original_of(const gpu::Settings& machine, const std::vector<std::string>& names) {
  if (std::ranges::count(names, machine.name) > 0) return machine.name;
  const auto likeness = list_of<std::pair<bool, std::ptrdiff_t>>(names, [&](const std::string& name) {
    const gpu::Settings& built_in = *std::ranges::find(gpu::built_in_settings(), name, &gpu::Settings::name);
    return std::pair(built_in.architecture == machine.architecture, values_in_common(machine, built_in));
  });
  return names[std::ranges::max_element(likeness) - likeness.begin()];
}

/// The built-in machine that the coefficients of this name belong to.
std::string card_of(const std::string& name, const gpu::Settings& machine) {
  return std::ranges::count(built_in_models(), name) > 0 ? name : original_of(machine, gpu::built_in_machines());
}

/// A file that gives an architecture describes a card of its own, whose design is not that of the file it extends.
void assume_missing_design(GivenValues& values, const std::string& name, const gpu::Settings& machine) {
  const std::size_t card_depth = values.at("architecture").depth;
  const auto is_inherited = [&](const auto& entry) {
    return entry.first.starts_with("design.") && entry.second.depth > card_depth;
  };
  if (std::erase_if(values, is_inherited) > 0) values.merge(design_values(gpu::load_machine(card_of(name, machine))));
}

bool has_own_limit(const ParameterFiles& files) {
  const std::string& place = files.values.at("board.limit").place;
  const auto gives_limit = [&](const std::filesystem::path& path) { return place.starts_with(path.string() + ':'); };
  return place.starts_with("--set") || std::ranges::any_of(files.paths, gives_limit);
}

}  // namespace

Choice choose_model(const gpu::Settings& machine, std::string_view wanted, const std::vector<std::string>& overrides) {
  if (wanted == "none") return without_model("--power none was given", overrides);
  const std::string name = wanted.empty() ? original_of(machine, built_in_models()) : std::string(wanted);
  ParameterFiles files = read_model_files(name, overrides);
  assume_missing_design(files.values, name, machine);
  Choice choice{.has_own_limit = has_own_limit(files), .paths = files.paths};
  Model card = make_model(std::move(files.values));
  if (wanted.empty() && card.architecture != machine.architecture) {
    return without_model(fmt::format("{} has no power coefficients: it is sm_{}, and no built-in ones are; "
                                     "--power {} scales that card's to it, unchecked",
                                     machine.name, machine.architecture, name),
                         overrides);
  }
  choice.model = scaled_to(machine, card);
  (choice.model ? choice.measured : choice.model) = std::move(card);
  return choice;
}

}  // namespace warpstack::power
