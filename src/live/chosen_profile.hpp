#pragma once

#include "live/options.hpp"
#include "live/record.hpp"

/// Takes a profile that a program has chosen from its process to `warpstack live`. The values themselves are passed,
/// since the program's file may be gone by the time of the report.
namespace warpstack::live {

[[nodiscard]] FlashChoice choice_of(const Options& options, const flash::Profile& profile);
/// Both throw Failure.
void leave_profile(const Options& options, const flash::Profile& profile);
flash::Profile collect_profile(const std::filesystem::path& folder, const FlashChoice& choice);

}  // namespace warpstack::live
