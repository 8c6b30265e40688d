#pragma once

#include <filesystem>

namespace warpstack {

/// The cores' worth of time that the control groups of this process allow, as the file system at `root` has them. It is
/// infinite if they set no limit.
double cpu_quota(const std::filesystem::path& root);

}  // namespace warpstack
