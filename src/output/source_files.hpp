#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace warpstack::output {

/// The lines of a source file that a trace names, or none if it cannot be read. It is looked for under each of
/// `folders` by ever shorter ends of its path, and then where the trace says. A trace may come from anyone, so only
/// files with the extensions of source code are read.
std::vector<std::string> lines_of_source(const std::filesystem::path& file,
                                         std::span<const std::filesystem::path> folders);

}  // namespace warpstack::output
