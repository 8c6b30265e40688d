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
/// The folders in those places that may hold CUDA's libraries, with colons between them.
std::string cuda_library_folders();

struct LoadedLibrary {
  void* handle = nullptr;
  std::string path;
};
/// Loads the newest CUPTI that a driver for this version of CUDA (1000 × major + 10 × minor) can run. One that the
/// process has loaded comes first, then `$WARPSTACK_CUPTI`, the library path and `folders`. Throws Failure.
LoadedLibrary load_cupti(int driver_version, const std::string& folders);

}  // namespace warpstack
