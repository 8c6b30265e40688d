#include "executor/launcher/launcher.hpp"

#include "base/error.hpp"
#include "base/foreground.hpp"
#include "base/temporary_folder.hpp"
#include "instrument/instrumented_program.hpp"
#include "isa/disassembler.hpp"

namespace warpstack::executor {
namespace {

namespace fs = std::filesystem;

void check_processor() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    throw Failure("the executor needs a processor with AVX2, FMA and BMI2");
  }
#endif
}

/// `NAME=VALUE`, with `path` before what the variable holds.
std::string with_first(const char* variable, const fs::path& path) {
  const std::string others = environment(variable);
  return fmt::format("{}={}{}{}", variable, path.string(), others.empty() ? "" : ":", others);
}

}  // namespace

tracer::TracedRun execute_program(const std::vector<std::string>& command, const DeviceProperties& device,
                                  std::optional<int> threads, const tracer::Selection& selection,
                                  const fs::path& output) {
  instrument::require_program(command);
  tracer::check_recording(selection, output);
  check_processor();
  const fs::path library = instrument::installed_library("libwarpstack_runtime.so");
  const fs::path disassembler = isa::Disassembler::find_program();

  const TemporaryFolder links("warpstack-runtime");
  if (links.path().string().find_first_of(": ") != std::string::npos) {
    throw InputError("the loader cannot use {}; set TMPDIR to a folder with no space or colon in its path",
                     links.path().string());
  }
  for (const char* name : {"libcudart.so.13", "libcuda.so.1"}) fs::create_symlink(library, links / name);

  return tracer::record_program(selection, output, [&](std::vector<std::string> variables) {
    variables.insert(variables.end(),
                     {with_first("LD_LIBRARY_PATH", links.path()),
                      // A program's own RPATH would come before the path above.
                      with_first("LD_PRELOAD", links / "libcudart.so.13"), "NVTX_INJECTION64_PATH=" + library.string(),
                      "WARPSTACK_NVDISASM=" + disassembler.string(),
                      fmt::format("{}={}", DeviceProperties::variable, device.to_json()),
                      fmt::format("{}={}", threads_variable, threads ? *threads : static_cast<int>(usable_cores()))});
    return run_in_foreground({.command = command, .variables = std::move(variables)}).status;
  });
}

}  // namespace warpstack::executor
