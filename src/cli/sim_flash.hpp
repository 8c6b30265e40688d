#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "flash/profiles/profiles.hpp"
#include "gpu/tier/flash_tier.hpp"

namespace warpstack::cli {

/// The options with which `sim` puts memory in flash.
struct SimFlashArguments {
  std::string profile;
  std::vector<std::string> rules;
  std::string mode;
  std::string requests;
  bool skips_baseline = false;

  void declare(Command& command);
  /// Takes the `flash.KEY=VALUE` entries out of `overrides`. Gives nothing without `--flash`. Throws `InputError`.
  std::optional<flash::Profile> load(std::vector<std::string>& overrides) const;
  [[nodiscard]] gpu::FlashOptions options_for(const flash::Settings& settings) const;
};

}  // namespace warpstack::cli
