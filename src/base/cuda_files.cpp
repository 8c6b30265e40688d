#include "base/cuda_files.hpp"

#include <vector>

#include "base/process.hpp"

namespace warpstack {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> cuda_folders() {
  const fs::path prefix = own_program().parent_path().parent_path();
  std::vector<fs::path> folders{cuda_toolkit(), prefix};
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(prefix / "lib", ignored)) {
    if (entry.path().filename().string().starts_with("python"))
      folders.push_back(entry.path() / "site-packages/nvidia/cu13");
  }
  return folders;
}

}  // namespace

fs::path cuda_toolkit() { return environment("CUDA_HOME").empty() ? "/usr/local/cuda" : environment("CUDA_HOME"); }

std::optional<fs::path> find_cuda_tool(const std::string& name) {
  if (auto found = find_executable(name)) return found;
  for (const fs::path& folder : cuda_folders()) {
    if (auto found = find_executable(folder / "bin" / name)) return found;
  }
  return std::nullopt;
}

std::optional<fs::path> find_cupti() {
  std::error_code ignored;
  for (const fs::path& folder : cuda_folders()) {
    for (const char* libraries : {"lib64", "lib", "extras/CUPTI/lib64"}) {
      if (fs::path path = folder / libraries / "libcupti.so.13"; fs::exists(path, ignored)) return path;
    }
  }
  return std::nullopt;
}

}  // namespace warpstack
