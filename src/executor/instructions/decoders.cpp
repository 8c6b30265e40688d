#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {

Decoder find_decoder(Op op) {
  // It is never destroyed, since a program may launch kernels while it exits.
  static const DecoderTable& table = *[] {
    auto* const made = new DecoderTable;
    for (const auto add : {add_integer_instructions,
                           add_packed_integer_instructions,
                           add_bit_instructions,
                           add_predicate_instructions,
                           add_float_instructions,
                           add_half_instructions,
                           add_special_functions,
                           add_conversions,
                           add_moves,
                           add_lane_exchanges,
                           add_control_flow,
                           add_synchronisation,
                           add_loads_and_stores,
                           add_atomics,
                           add_mbarrier_instructions,
                           add_tma_instructions,
                           add_warp_mmas,
                           add_warpgroup_mmas,
                           add_tensor_memory_instructions,
                           add_tcgen_mmas}) {
      add(*made);
    }
    return made;
  }();
  return table.find(op);
}

}  // namespace warpstack::executor
