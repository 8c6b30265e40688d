#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flash/settings.hpp"

namespace warpstack::flash {

inline constexpr std::string_view default_profile = "nominal";

struct Profile {
  Settings settings;
  /// What the user should know about a file of another simulator.
  std::vector<std::string> warnings;
  /// The files on disk that were read.
  std::vector<std::filesystem::path> paths;
  /// From HBFSim's JSON: how many times slower live emulation should make the flash.
  std::optional<double> time_scale;
};

/// The files of `configs/flash`, in alphabetical order.
std::vector<std::string> built_in_profiles();

/// A built-in profile, a TOML file, HBFSim's JSON or MQSim's XML, changed by `KEY=VALUE` overrides. Throws
/// `InputError`.
Profile load_profile(std::string_view name_or_path, const std::vector<std::string>& overrides = {});

/// Whether the page cache places, evicts and prefetches pages as in the default profile.
bool has_default_cache_policies(const Settings& settings);

/// The settings with one value changed. `place` names the cause in messages.
Settings with_value(const Settings& settings, const std::string& key, ParameterValue value, const std::string& place);

}  // namespace warpstack::flash
