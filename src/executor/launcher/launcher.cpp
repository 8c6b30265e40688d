#include "executor/launcher/launcher.hpp"

#include <fstream>

#include "base/cuda_files.hpp"
#include "base/error.hpp"
#include "base/foreground.hpp"
#include "base/temporary_folder.hpp"
#include "instrument/instrumented_program.hpp"
#include "isa/disassembler.hpp"

namespace warpstack::executor {
namespace {

namespace fs = std::filesystem;

constexpr const char* runtime_name = "libcudart.so.13";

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

/// Returns the program, which lies in the folder of the runtime library's links.
fs::path compile(const fs::path& source, const DeviceProperties& device, const TemporaryFolder& folder) {
  if (!fs::is_regular_file(source)) throw InputError("cannot compile {}: there is no such file", source.string());
  const std::optional<fs::path> nvcc = find_cuda_tool("nvcc");
  if (!nvcc)
    throw Failure("compiling {} needs nvcc; 'scripts/run execute' or \"pip install '.[execute]'\" installs it",
                  source.string());
  // nvcc hands its arguments to a shell, so the user's file name must not be among them.
  const std::string included = fs::absolute(source).string();
  if (included.find_first_of("\"\n") != std::string::npos) {
    throw InputError("cannot compile {}: its path has a quotation mark or a line break", source.string());
  }
  std::ofstream(folder / "program.cu") << "#include \"" << included << "\"\n";
  const std::vector<std::string> command{
      nvcc->string(),
      fmt::format("-gencode=arch=compute_{0},code=sm_{0}", isa::nearest_generation(device.architecture).nvcc_target),
      "-std=c++20",
      "-O2",
      "-lineinfo",
      "-cudart=none",
      "-cudadevrt=none",
      "-Xlinker",
      folder / runtime_name,
      "-o",
      folder / "program",
      folder / "program.cu"};
  if (run_in_foreground({.command = command, .output = STDERR_FILENO}).status_unless_interrupted() != 0) {
    throw InputError("nvcc could not compile {}", source.string());
  }
  return folder / "program";
}

}  // namespace

tracer::TracedRun execute_program(std::vector<std::string> command, const DeviceProperties& device,
                                  std::optional<int> threads, const tracer::Selection& selection,
                                  const fs::path& output) {
  const bool is_source = command.at(0).ends_with(".cu");
  if (!is_source) instrument::require_program(command);
  tracer::check_recording(selection, output);
  check_processor();
  const fs::path library = instrument::installed_library("libwarpstack_runtime.so");
  const fs::path disassembler = isa::Disassembler::find_program();

  const TemporaryFolder links("warpstack-runtime");
  if (links.path().string().find_first_of(": ,$`\"\\") != std::string::npos) {
    throw InputError("the loader or nvcc would misread the path {}; set TMPDIR to a folder with a plain name",
                     links.path().string());
  }
  for (const char* name : {runtime_name, "libcuda.so.1"}) fs::create_symlink(library, links / name);
  if (is_source) command.front() = compile(command.front(), device, links);

  return tracer::record_program(selection, output, [&](std::vector<std::string> variables) {
    variables.insert(variables.end(),
                     {with_first("LD_LIBRARY_PATH", links.path()),
                      // A program's own RPATH would come before the path above.
                      with_first("LD_PRELOAD", links / runtime_name), "NVTX_INJECTION64_PATH=" + library.string(),
                      "WARPSTACK_NVDISASM=" + disassembler.string(),
                      fmt::format("{}={}", DeviceProperties::variable, device.to_json()),
                      fmt::format("{}={}", threads_variable, threads ? *threads : static_cast<int>(usable_cores()))});
    return run_in_foreground({.command = command, .variables = std::move(variables)}).status;
  });
}

}  // namespace warpstack::executor
