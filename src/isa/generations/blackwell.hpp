#pragma once

#include "isa/generations/hopper.hpp"

/// How sm_100 and sm_120 differ from sm_90.
namespace warpstack::isa {

constexpr Generation blackwell_table() {
  Generation table = hopper_table;
  table.architecture = 100;
  table.name = "SM100a";
  table.nvcc_target = "100a";
  table.was_run_on_a_card = false;
  table.zero_uniform = 255;
  table.constants = {.block_x = 0x360,
                     .block_y = 0x364,
                     .grid_x = 0x370,
                     .grid_y = 0x374,
                     .local_window = 0x2f8,
                     .stack_top = 0x37c,
                     .own_address = 0x110,
                     .parameters_address = 0x348,
                     .parameters = 0x380,
                     .dynamic_shared_bytes = 0x2ac,
                     .grid_id = 0x140,
                     .grid_workspace = 0x254,
                     .reserved_shared_end = 0x278,
                     .module_constants = 0x120,
                     .sms = 0x2d0,
                     .reserved_shared_bytes = 0x16c,
                     .clusters = {{.shared_bytes = 0x2bc,
                                   .is_explicit = 0x36c,
                                   .shape = 0x2a0,
                                   .inverse_shape = 0x2b0,
                                   .grid = 0x2c0,
                                   .size = 0x2cc,
                                   .has_preferred_shape = true}}};
  table.plain_forms = {};
  return table;
}

}  // namespace warpstack::isa
