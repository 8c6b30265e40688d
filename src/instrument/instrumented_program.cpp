#include "instrument/instrumented_program.hpp"

#include <dlfcn.h>

#include "base/cuda_files.hpp"
#include "base/error.hpp"
#include "base/foreground.hpp"
#include "isa/disassembler.hpp"

namespace warpstack::instrument {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_name = "libwarpstack_probe.so";

void check_driver_and_profilers(const fs::path& library) {
  const fs::path other = environment("CUDA_INJECTION64_PATH");
  if (!other.empty() && other.filename() != library.filename()) {
    throw Failure("another profiler is attached: CUDA_INJECTION64_PATH is {}", other.string());
  }
  // Nsight Compute and Nsight Systems come in by ways of their own.
  for (const char* variable : {"NV_COMPUTE_PROFILER_PERFWORKS_DIR", "NSYS_PROFILING_SESSION_ID"}) {
    if (!environment(variable).empty()) throw Failure("another profiler is attached: {} is set", variable);
  }
  // It stays loaded, since unloading would lose what its initializers have allocated.
  if (::dlopen("libcuda.so.1", RTLD_LAZY) == nullptr)
    throw Failure("this needs NVIDIA's driver, and libcuda.so.1 cannot be loaded");
}

}  // namespace

void require_program(const std::vector<std::string>& command) {
  if (!find_executable(command.at(0))) throw InputError("cannot run {}: there is no such program", command.front());
}

fs::path installed_library(std::string_view name) {
  const fs::path folder = own_program().parent_path();
  for (const fs::path& path : {folder.parent_path() / "lib" / name, folder / name}) {
    if (fs::is_regular_file(path)) return path;
  }
  throw Failure("cannot find {}; it is built only where CMake finds the headers of CUDA 13", name);
}

fs::path InstrumentedProgram::find_library() {
  if (const fs::path chosen = environment("WARPSTACK_PROBE"); !chosen.empty()) {
    if (fs::is_regular_file(chosen)) return fs::absolute(chosen);
    throw Failure("WARPSTACK_PROBE is '{}', which is not a file", chosen.string());
  }
  return installed_library(library_name);
}

InstrumentedProgram::InstrumentedProgram(std::vector<std::string> command) : command_(std::move(command)) {
  require_program(command_);
}

void InstrumentedProgram::check_machine() {
  library_ = find_library();
  check_driver_and_profilers(library_);
  disassembler_ = isa::Disassembler::find_program();
}

int InstrumentedProgram::run(std::vector<std::string> variables, bool divert_output) const {
  variables.push_back("CUDA_INJECTION64_PATH=" + library_.string());
  variables.push_back("NVTX_INJECTION64_PATH=" + library_.string());
  variables.push_back("WARPSTACK_NVDISASM=" + disassembler_.string());
  // The library cannot know where we are installed.
  variables.push_back("WARPSTACK_CUDA_LIBRARIES=" + cuda_library_folders());
  // Its results are gathered even if it was interrupted.
  return run_in_foreground({.command = command_,
                            .variables = std::move(variables),
                            .output = divert_output ? STDERR_FILENO : STDOUT_FILENO})
      .status;
}

}  // namespace warpstack::instrument
