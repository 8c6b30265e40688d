#include "live/chosen_profile.hpp"

#include <xxhash.h>

#include "base/characters.hpp"
#include "base/lists.hpp"
#include "base/output_file.hpp"
#include "base/parameter_text.hpp"
#include "base/text_file.hpp"

namespace warpstack::live {
namespace {

std::string values_of(const flash::Profile& profile) {
  const flash::Settings& settings = profile.settings;
  return fmt::format("name = {}\nvalidated = {}\n{}", to_toml(settings.name), settings.validated,
                     to_toml_file(settings.in.declared()));
}

std::filesystem::path file_of(const std::filesystem::path& folder, const FlashChoice& choice, const char* extension) {
  return folder / fmt::format("profile-{:x}.{}", choice.profile_hash, extension);
}

}  // namespace

FlashChoice choice_of(const Options& options, const flash::Profile& profile) {
  const std::string values = values_of(profile);
  return {options.mode, options.by_line, options.time_scale, XXH3_64bits(values.data(), values.size())};
}

void leave_profile(const Options& options, const flash::Profile& profile) {
  const FlashChoice choice = choice_of(options, profile);
  write_file(file_of(options.folder, choice, "toml"), values_of(profile));
  write_file(file_of(options.folder, choice, "txt"), fmt::to_string(fmt::join(profile.warnings, "\n")));
}

flash::Profile collect_profile(const std::filesystem::path& folder, const FlashChoice& choice) {
  flash::Profile profile = flash::load_profile(file_of(folder, choice, "toml").string());
  profile.warnings = list_of(split(bytes_of_file(file_of(folder, choice, "txt")), "\n"), std::identity());
  return profile;
}

}  // namespace warpstack::live
