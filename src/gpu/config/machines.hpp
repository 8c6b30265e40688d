#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/parameter_files.hpp"
#include "gpu/config/settings.hpp"

namespace warpstack::gpu {

inline constexpr std::string_view default_machine = "h100";

/// The files of `configs/gpu`, in alphabetical order.
std::vector<std::string> built_in_machines();
/// The same machines, read once.
const std::vector<Settings>& built_in_settings();

/// A built-in machine or a TOML file, changed by `KEY=VALUE` overrides. Throws `InputError`.
Settings load_machine(std::string_view name_or_path, const std::vector<std::string>& overrides = {});

/// The two steps of `load_machine`, for a caller that needs the paths or sets values itself.
ParameterFiles read_machine_files(std::string_view name_or_path, const std::vector<std::string>& overrides = {});
Settings make_settings(GivenValues values);

}  // namespace warpstack::gpu
