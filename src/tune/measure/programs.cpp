#include "tune/measure/programs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/parameter_files.hpp"
#include "base/suggest.hpp"

namespace warpstack::tune {
namespace {

// Those that take longest to compile come first.
constexpr std::array all_programs{
    Program{"start_code", Program::Kind::cold_start},
    Program{"pipes"},
    Program{"wgmma"},
    Program{"wgmma_overlap"},
    Program{"load_store"},
    Program{"control"},
    Program{"launch"},
    Program{"l1_policy"},
    Program{"l1_fills"},
    Program{"l2_latency"},
    Program{"bandwidth"},
    Program{"atomics"},
    Program{"start_constants", Program::Kind::cold_start},
    Program{"start_translation", Program::Kind::cold_start},
    Program{"profiled", Program::Kind::counted},
    Program{"tensor_map"},
    Program{"tma_load"},
    Program{"tma_store"},
    Program{"tma_multicast"},
    Program{"tma_bounds"},
    Program{"tma_im2col"},
    Program{"mbarrier"},
    Program{"cluster_traffic"},
    Program{"cluster_launch"},
    Program{"register_pool"},
    Program{"shared_atomics"},
    Program{"host_link"},
};

constexpr std::array all_power_programs{
    Program{"power_core", Program::Kind::traced},
    Program{"power_memory", Program::Kind::traced},
    Program{"power_tensor", Program::Kind::traced},
};

constexpr std::array built_in_sources{
#include "microbench_sources.inc"
};

}  // namespace

std::vector<Program> choose_programs(const std::vector<std::string>& names) {
  std::vector<std::string> known = list_of(all_programs, &Program::name);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    throw InputError("'{}' is none of the microbenchmark programs ({}){}", name, fmt::join(known, ", "),
                     did_you_mean(name, known));
  }
  std::vector<Program> chosen;
  std::ranges::copy_if(all_programs, std::back_inserter(chosen), [&](const Program& program) {
    return names.empty() || std::ranges::count(names, program.name) > 0;
  });
  return chosen;
}

std::vector<Program> power_programs() { return {all_power_programs.begin(), all_power_programs.end()}; }

std::vector<SourceFile> microbenchmark_sources() {
  std::vector<SourceFile> sources;
  for (const BuiltInFile& file : built_in_sources) {
    // Building a file in drops its extension.
    const bool is_program = file.name == card_program.name ||
                            std::ranges::count(all_programs, file.name, &Program::name) > 0 ||
                            std::ranges::count(all_power_programs, file.name, &Program::name) > 0;
    sources.push_back({fmt::format("{}.{}", file.name, is_program ? "cu" : "cuh"), file.text});
  }
  return sources;
}

}  // namespace warpstack::tune
