#pragma once

#include <initializer_list>
#include <map>

#include "executor/form.hpp"
#include "executor/warp.hpp"

/// What each instruction does. A decoder takes the modifiers and operands of one instruction, and returns its action.
/// To add an instruction, write its decoder in the file of its family, and list it at the end of that file.
namespace warpstack::executor {

using isa::Op;
using Decoder = Action (*)(Form&);

class DecoderTable {
 public:
  void add(std::initializer_list<Op> ops, Decoder decoder) {
    for (const Op op : ops) decoders_[op] = decoder;
  }
  /// Null if there is none.
  [[nodiscard]] Decoder find(Op op) const {
    const auto found = decoders_.find(op);
    return found == decoders_.end() ? nullptr : found->second;
  }

 private:
  std::map<Op, Decoder> decoders_;
};

void add_integer_instructions(DecoderTable& table);
void add_packed_integer_instructions(DecoderTable& table);
void add_bit_instructions(DecoderTable& table);
void add_predicate_instructions(DecoderTable& table);
void add_float_instructions(DecoderTable& table);
void add_half_instructions(DecoderTable& table);
void add_special_functions(DecoderTable& table);
void add_conversions(DecoderTable& table);
void add_moves(DecoderTable& table);
void add_lane_exchanges(DecoderTable& table);
void add_control_flow(DecoderTable& table);
void add_synchronisation(DecoderTable& table);
void add_loads_and_stores(DecoderTable& table);
void add_atomics(DecoderTable& table);
void add_mbarrier_instructions(DecoderTable& table);
void add_tma_instructions(DecoderTable& table);
void add_warp_mmas(DecoderTable& table);
void add_warpgroup_mmas(DecoderTable& table);
void add_tensor_memory_instructions(DecoderTable& table);
void add_tcgen_mmas(DecoderTable& table);

/// Ampere arrives at an mbarrier with an opcode of the atomics.
Action arrive_before_hopper(Form& form);

Decoder find_decoder(Op op);

/// For an instruction that matters only to timing.
inline void do_nothing(Warp& /*warp*/, LaneMask /*mask*/) {}

}  // namespace warpstack::executor
