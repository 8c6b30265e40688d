#pragma once

#include <filesystem>
#include <optional>
#include <string>

/// Finds parts of CUDA: in `$CUDA_HOME` or else /usr/local/cuda, and then in the conda or Python environment that this
/// program is installed in.
namespace warpstack {

std::filesystem::path cuda_toolkit();
/// One on the PATH comes first.
std::optional<std::filesystem::path> find_cuda_tool(const std::string& name);
/// Nothing if it is in none of those places, though the library path may still have one.
std::optional<std::filesystem::path> find_cupti();

}  // namespace warpstack
