#include "power/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "power/events.hpp"

namespace warpstack::power {
namespace {

constexpr std::array model_files{
#include "built_in_power.inc"
};
constexpr Catalogue model_catalogue{.kind = "power model", .files = model_files, .root = "h100"};

Choice without_model(std::string why, const std::vector<std::string>& overrides) {
  if (!overrides.empty()) throw InputError("--set power.{} has nothing to change: {}", overrides.front(), why);
  return {.why_none = std::move(why)};
}

}  // namespace

std::vector<double> declare_energies(Section& in) {
  std::vector<double> energies;
  for (const Event& event : all_events()) energies.push_back(in.number(event.key, "pJ", {0, 1e9}, event.description));
  return energies;
}

std::vector<std::string> built_in_models() { return model_catalogue.names(); }

ParameterFiles read_model_files(std::string_view name_or_path, const std::vector<std::string>& overrides) {
  return read_parameter_files(model_catalogue, name_or_path, overrides);
}

Model make_model(GivenValues values) {
  Model model{Section(std::move(values))};
  model.in.refuse_undeclared();
  if (model.heat.resistance * model.heat.leakage >= 1) {
    model.heat.in.refuse("leakage", "times heat.resistance must be below 1, or the chip would heat without end");
  }
  if (model.board.limit <= model.board.idle) model.board.in.refuse("limit", "must be above board.idle");
  return model;
}

Choice choose_model(const gpu::Settings& machine, std::string_view wanted, const std::vector<std::string>& overrides) {
  if (wanted == "none") return without_model("--power none was given", overrides);
  const std::string lacking = fmt::format(
      "{} has no power coefficients; measure them with 'warpstack tune --power', and give them with --power FILE",
      machine.name);
  if (wanted.empty() && std::ranges::count(built_in_models(), machine.name) == 0)
    return without_model(lacking, overrides);

  ParameterFiles files = read_model_files(wanted.empty() ? machine.name : wanted, overrides);
  const std::string limit_place = files.values.at("board.limit").place;
  const auto gives_limit = [&](const std::filesystem::path& path) {
    return limit_place.starts_with(path.string() + ':');
  };
  const bool has_own_limit = limit_place.starts_with("--set") || std::ranges::any_of(files.paths, gives_limit);
  Model model = make_model(std::move(files.values));
  if (model.architecture == machine.architecture)
    return {.model = std::move(model), .has_own_limit = has_own_limit, .paths = std::move(files.paths)};
  const std::string mismatch = fmt::format("the power coefficients {} are for sm_{}, and the machine is sm_{}",
                                           model.name, model.architecture, machine.architecture);
  if (!wanted.empty()) throw InputError("{}", mismatch);
  return without_model(mismatch, overrides);
}

}  // namespace warpstack::power
