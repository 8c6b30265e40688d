#pragma once

#include "isa/generations/hopper.hpp"

/// How sm_80, sm_86 and Ada's sm_89 differ from sm_90.
namespace warpstack::isa {

inline constexpr DistanceField ampere_branch{{}, {34, 48}, 4};

inline constexpr std::array ampere_relative_opcodes{
    RelativeOpcode{Op::BRA, ampere_branch},           RelativeOpcode{Op::BRX, ampere_branch},
    RelativeOpcode{Op::BRXU, ampere_branch},          RelativeOpcode{Op::CALL, ampere_branch, Mod::REL},
    RelativeOpcode{Op::RET, ampere_branch, Mod::REL}, RelativeOpcode{Op::BSSY, {{}, {34, 30}, 4}},
};

constexpr Generation ampere_table() {
  constexpr std::optional<std::uint32_t> absent;
  Generation table = hopper_table;
  table.architecture = 80;
  table.name = "SM80";
  table.nvcc_target = "80";
  table.was_run_on_a_card = false;
  table.first_shared_address = 0;
  table.sm.shared_bytes = 164 * kib;
  table.constants.own_address = 0x40;
  table.constants.parameters_address = absent;
  table.constants.parameters = 0x160;
  table.constants.grid_workspace = 0x8c;
  table.constants.reserved_shared_end = 0x120;
  table.constants.module_constants = 0x50;
  table.constants.is_cooperative = absent;
  table.constants.clusters = std::optional<Generation::LaunchConstants::Clusters>();
  // `LEPC` takes no distance here, and gives its own address.
  table.templates.return_address = {0x34e, 0};
  table.branch_distance = ampere_branch;
  table.relative_opcodes = ampere_relative_opcodes;
  table.plain_forms = {};
  return table;
}

/// The chips of graphics cards have smaller SMs, with one slow FP64 unit.
constexpr Generation for_graphics(Generation table, std::uint32_t architecture, std::string_view name,
                                  std::string_view nvcc_target, int ctas) {
  table.architecture = architecture;
  table.name = name;
  table.nvcc_target = nvcc_target;
  table.sm.ctas = ctas;
  table.sm.warps = 48;
  table.sm.shared_bytes = 100 * kib;
  table.has_variable_fp64_latency = true;
  return table;
}

}  // namespace warpstack::isa
