#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "analysis/report/page.hpp"
#include "base/cuda_files.hpp"
#include "base/lists.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"
#include "base/text_table.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "hardware/driver.hpp"
#include "hardware/telemetry/gpu_sensor.hpp"
#include "instrument/instrumented_program.hpp"
#include "isa/disassembler.hpp"
#include "live/rewrite/runtime_code.hpp"
#include "trace/file.hpp"
#include "trace/malformed.hpp"

namespace warpstack::cli {
namespace {

/// Something that commands need. `look` says what it found, or throws with the cure.
struct Need {
  std::string name;
  std::function<std::string()> look;
};

struct Ability {
  std::string commands;
  std::vector<std::string> needs;
};

std::string look_for_temporary_files() {
  trace::File::temporary("a trial");
  return environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR");
}

std::string look_for_gpus() {
  return joined(hardware::ask_driver().gpus, ", ",
                [](const auto& gpu) { return fmt::format("{} (sm_{})", gpu.name, gpu.architecture); });
}

std::string look_for_supported_gpu() {
  for (const auto& [name, architecture] : hardware::ask_driver().gpus) {
    if (const isa::Generation* generation = isa::find_generation(architecture))
      return generation->was_run_on_a_card ? name : name + ", though only sm_90 is tested";
  }
  throw Failure("no GPU here is {}", isa::generation_names());
}

std::string look_for_current_driver() {
  // The probe asks for cuFuncGetParamInfo, which came with this version.
  constexpr int oldest = 12'040;
  constexpr int tested = 13'000;
  const int version = hardware::ask_driver().cuda_version;
  const std::string text = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (version < oldest) throw Failure("the driver runs {}; install one for CUDA 13, which is 580 or later", text);
  return version == tested ? text : text + ", though only 13.0 is tested";
}

std::string look_for_cupti() { return load_cupti(hardware::ask_driver().cuda_version, cuda_library_folders()).path; }

std::string look_for_live_code() {
  if (live::RuntimeCode::image().empty()) throw Failure("this build found no nvcc; build again with CUDA 13's");
  return "built in";
}

std::string look_for_charts() {
  if (!analysis::has_chart_library())
    throw Failure("build again with -DWARPSTACK_CHART_JS=PATH/chart.min.js of version 3");
  return "built in";
}

std::string look_for_counter_permission() {
  if (bytes_of_file("/proc/driver/nvidia/params").find("RmProfilingAdminOnly: 1") == std::string::npos ||
      ::geteuid() == 0)
    return "not known to be restricted";
  throw Failure("only root may read them; load the driver with NVreg_RestrictProfilingToAdminUsers=0");
}

Need program_need(const std::string& name, const std::string& source, decltype(&find_executable) find) {
  return {name, [=] {
            if (const auto found = find(name)) return found->string();
            throw Failure("install {}", source);
          }};
}

std::vector<Need> all_needs() {
  return {{"temporary files", look_for_temporary_files},
          {"Chart.js", look_for_charts},
          {"GPU", look_for_gpus},
          {"supported GPU", look_for_supported_gpu},
          {"current driver", look_for_current_driver},
          {"NVML", [] { return hardware::GpuSensor(0).name(); }},
          {"probe", [] { return instrument::InstrumentedProgram::find_library().string(); }},
          {"live code", look_for_live_code},
          {"CUPTI", look_for_cupti},
          {"nvdisasm", [] { return isa::Disassembler::find_program().string(); }},
          program_need("nvcc", "the CUDA toolkit, or set CUDA_HOME", find_cuda_tool),
          program_need("ncu", "Nsight Compute", find_cuda_tool),
          {"GPU counters", look_for_counter_permission},
          program_need("sbatch", "Slurm's client programs", find_executable),
          program_need("smartctl", "smartmontools", find_executable)};
}

std::vector<Ability> all_abilities() {
  return {{"sim, accel-sim, convert, inspect, correlate, sweep, flash", {"temporary files"}},
          {"report, and the page of a sweep", {"Chart.js"}},
          {"sweep --slurm", {"sbatch"}},
          {"rewrite", {"nvdisasm"}},
          {"execute", {"probe", "nvdisasm"}},
          {"trace", {"supported GPU", "current driver", "probe", "CUPTI", "nvdisasm"}},
          {"live", {"supported GPU", "current driver", "probe", "live code", "CUPTI", "nvdisasm"}},
          {"profile", {"GPU", "ncu", "GPU counters"}},
          {"profile --power", {"NVML"}},
          {"tune", {"supported GPU", "nvcc"}},
          {"flash thermal collect, for an SSD", {"smartctl"}}};
}

void run_doctor() {
  std::map<std::string, bool> is_met;
  TextTable findings({"need", "found", "detail"});
  for (const auto& [name, look] : all_needs()) {
    std::string detail;
    try {
      detail = look();
      is_met[name] = true;
    } catch (const std::runtime_error& problem) {
      detail = problem.what();
    }
    findings.add({name, is_met[name] ? "yes" : "no", trace::printable(detail)});
  }
  TextTable abilities({"commands", "work here", "missing"});
  for (auto [commands, needs] : all_abilities()) {
    std::erase_if(needs, [&](const std::string& need) { return is_met.at(need); });
    abilities.add({commands, needs.empty() ? "yes" : "no", fmt::format("{}", fmt::join(needs, ", "))});
  }
  print(fmt::format("warpstack {} at {}, with {}\n\n", WARPSTACK_VERSION, trace::printable(own_program().string()),
                    counted(usable_cores(), "core")));
  abilities.write(print);
  print("\n");
  findings.write(print);
}

}  // namespace

void add_doctor(Command& program) {
  program
      .subcommand("doctor", "Say which commands work on this machine, and what the others lack", {"warpstack doctor"})
      .runs(run_doctor);
}

}  // namespace warpstack::cli
