#include "tune/measure/programs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/parameter_files.hpp"
#include "base/suggest.hpp"
#include "isa/features.hpp"

namespace warpstack::tune {
namespace {

// Those that take longest to compile come first.
constexpr std::array all_programs{
    Program{"start_code", Program::Cards::all, Program::Kind::cold_start},
    Program{"pipes"},
    Program{"wgmma", Program::Cards::hopper},
    Program{"wgmma_overlap", Program::Cards::hopper},
    Program{"load_store"},
    Program{"control"},
    Program{"launch"},
    Program{"l1_policy"},
    Program{"l1_fills"},
    Program{"l2_latency"},
    Program{"bandwidth"},
    Program{"atomics"},
    Program{"start_constants", Program::Cards::all, Program::Kind::cold_start},
    Program{"start_translation", Program::Cards::all, Program::Kind::cold_start},
    Program{"profiled", Program::Cards::all, Program::Kind::counted},
    Program{"tensor_map", Program::Cards::large_with_tma},
    Program{"tma_load", Program::Cards::large_with_tma},
    Program{"tma_store", Program::Cards::large_with_tma},
    Program{"tma_multicast", Program::Cards::large_with_tma},
    Program{"tma_bounds", Program::Cards::large_with_tma},
    Program{"tma_im2col", Program::Cards::large_with_tma},
    Program{"mbarrier", Program::Cards::large_with_tma},
    Program{"cluster_traffic", Program::Cards::large_with_tma},
    Program{"cluster_launch", Program::Cards::large_with_tma},
    Program{"register_pool", Program::Cards::large_with_tma},
    Program{"shared_atomics"},
    Program{"host_link"},
};

constexpr std::array all_power_programs{
    Program{"power_core", Program::Cards::hopper, Program::Kind::traced},
    Program{"power_memory", Program::Cards::hopper, Program::Kind::traced},
    Program{"power_tensor", Program::Cards::hopper, Program::Kind::traced},
};

constexpr std::array built_in_sources{
#include "microbench_sources.inc"
};

}  // namespace

bool Program::suits(const isa::Generation& generation) const {
  if (cards == Cards::hopper) return &generation == &isa::hopper;
  return cards == Cards::all || (has_feature(generation.architecture, isa::Feature::tma) &&
                                 generation.sm.shared_bytes >= isa::hopper.sm.shared_bytes);
}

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
