#include "cli/sim_flash.hpp"

#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "cli/flash/arguments.hpp"

namespace warpstack::cli {

void SimFlashArguments::declare(Command& command) {
  command
      .option("--flash", "NAME|FILE", profile, "Put memory in flash of this profile; --set flash.KEY=VALUE changes it")
      .repeated("--place", "RULE", rules,
                "What goes there: a glob of tensor names, size>=16MiB, allocation=2-5 or 0xFIRST+SIZE")
      .choice("--flash-mode", {flash::mode_names.begin(), flash::mode_names.end()}, mode,
              "How flash is timed (default reference)")
      .option("--flash-requests", "FILE", requests, "Write what reaches the flash as a trace for 'flash replay'")
      .flag("--skip-baseline", skips_baseline, "Give no slowdown, which takes a second run with all in HBM");
}

std::optional<flash::Profile> SimFlashArguments::load(std::vector<std::string>& overrides) const {
  constexpr std::string_view prefix = "flash.";
  std::vector<std::string> own;
  std::erase_if(overrides, [&](const std::string& assignment) {
    if (assignment.starts_with(prefix)) own.push_back(assignment.substr(prefix.size()));
    return assignment.starts_with(prefix);
  });
  if (profile.empty()) {
    if (own.empty() && rules.empty() && mode.empty() && requests.empty() && !skips_baseline) return std::nullopt;
    throw InputError(
        "--place, --flash-mode, --flash-requests, --skip-baseline and --set flash.KEY need --flash PROFILE");
  }
  if (rules.empty()) throw InputError("--flash needs --place RULE, such as '*.weight' or 'size>=16MiB'");
  flash::Profile loaded = flash::load_profile(profile, own);
  warn_about_profile(loaded);
  return loaded;
}

gpu::FlashOptions SimFlashArguments::options_for(const flash::Settings& settings) const {
  gpu::FlashOptions options{.settings = settings,
                            .mode = mode.empty() ? flash::Mode::reference : flash::mode_named(mode),
                            .skips_baseline = skips_baseline};
  std::ranges::transform(rules, std::back_inserter(options.rules), flash::PlaceRule::parse);
  return options;
}

}  // namespace warpstack::cli
