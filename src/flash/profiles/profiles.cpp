#include "flash/profiles/profiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/parameter_files.hpp"
#include "base/text_file.hpp"
#include "base/toml_values.hpp"
#include "flash/profiles/foreign_profile.hpp"
#include "flash/report.hpp"

namespace warpstack::flash {
namespace {

constexpr std::array profile_files{
#include "built_in_profiles.inc"
};
constexpr Catalogue profile_catalogue{.kind = "profile", .files = profile_files, .root = default_profile};

/// No TOML document starts with `{` or `<`. A pipe can be read only once, so it is taken for TOML.
std::optional<ForeignProfile> read_foreign_profile(const std::filesystem::path& path) {
  const std::vector<std::string> names = built_in_profiles();
  std::error_code ignored;
  if (std::count(names.begin(), names.end(), path.string()) > 0 || !is_regular_file(path, ignored)) return std::nullopt;
  const std::string text = read_text_file(path, mib);
  const std::size_t start = text.find_first_not_of(" \t\n");
  const char first = start == std::string::npos ? ' ' : text[start];
  if (first == '{' || path.extension() == ".json") return read_hbfsim_profile(text, path.string());
  if (first == '<' || path.extension() == ".xml") return read_mqsim_device(text, path.string());
  return std::nullopt;
}

void refuse_idle_stack_buffer(const GivenValues& values) {
  const auto whole = values.find("front_end.buffer");
  const std::string& place = values.at("front_end.stack_buffer").place;
  if (whole == values.end() || !place.starts_with("--set")) return;
  throw InputError("{}: has no effect, because {} gives front_end.buffer for all stacks", place, whole->second.place);
}

}  // namespace

std::vector<std::string> built_in_profiles() { return profile_catalogue.names(); }

Profile load_profile(std::string_view name_or_path, const std::vector<std::string>& overrides) {
  const std::filesystem::path path = name_or_path;
  std::optional<ForeignProfile> foreign = read_foreign_profile(path);
  if (!foreign) {
    ParameterFiles files = read_parameter_files(profile_catalogue, name_or_path, overrides);
    refuse_idle_stack_buffer(files.values);
    return {.settings = make_settings(std::move(files.values)), .paths = std::move(files.paths)};
  }

  GivenValues values = foreign->values;
  values.try_emplace("name", GivenValue{.value = path.stem().string(), .place = path.string()});
  values.merge(read_parameter_files(profile_catalogue, default_profile).values);
  for (const std::string& assignment : overrides) {
    auto [key, given] = parse_override(assignment);
    if (key != "validated") values[key] = std::move(given);
  }
  refuse_idle_stack_buffer(values);
  Profile profile{make_settings(std::move(values)), foreign->warnings(), {path}, foreign->time_scale};
  const PerLimit ceilings = ceilings_of(profile.settings, Direction::read);
  if (!profile.settings.timing.has_curve() && ceilings[lowest_of(ceilings)] < ceilings[Limit::bandwidth_cap]) {
    profile.warnings.push_back(fmt::format("the cap of {} GB/s cannot be reached: page reads get at most {}",
                                           ceilings[Limit::bandwidth_cap] / bytes_per_gb,
                                           describe_ceiling(profile.settings, Direction::read)));
  }
  return profile;
}

bool has_default_cache_policies(const Settings& settings) {
  const PageCacheSettings usual = load_profile(default_profile).settings.front_end;
  return !settings.front_end.staggered && settings.front_end.replacement.name() == usual.replacement.name() &&
         settings.front_end.prefetcher.name() == usual.prefetcher.name();
}

Settings with_value(const Settings& settings, const std::string& key, ParameterValue value, const std::string& place) {
  GivenValues values;
  for (const Parameter& parameter : settings.in.declared()) values[parameter.key] = parameter.given;
  values[key] = {.value = std::move(value), .place = place};
  return make_settings(std::move(values));
}

}  // namespace warpstack::flash
