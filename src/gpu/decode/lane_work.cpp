#include "gpu/decode/lane_work.hpp"

#include "gpu/decode/operation.hpp"

namespace warpstack::gpu {
namespace {

using isa::OpClass;

std::array<LaneCount, 2> matrix_product(const isa::Opcode& opcode, int warps) {
  const auto [m, n, k] = opcode.matrix_shape();
  const int flops = 2 * m * n * k / (warps * isa::warp_size);
  return {{{Counter::tensor_flops, flops}, {flops_counter(opcode.matrix_type()), flops}}};
}

std::array<LaneCount, 2> work_of_class(const isa::Opcode& opcode) {
  const int flops = opcode.is(isa::Trait::two_flops) ? 2 : opcode.is(isa::Trait::one_flop) ? 1 : 0;
  if (opcode.is(OpClass::fp16)) return {{{Counter::fp16_lanes, 1}, {Counter::fp16_flops, 2 * flops}}};
  if (opcode.is(isa::Trait::two_floats)) return {{{Counter::fp32_lanes, 2}, {Counter::fp32_flops, 2 * flops}}};
  if (opcode.is(OpClass::fp32)) return {{{Counter::fp32_lanes, 1}, {Counter::fp32_flops, flops}}};
  if (opcode.is(OpClass::fp64)) return {{{Counter::fp64_lanes, 1}, {Counter::fp64_flops, flops}}};
  if (opcode.is(OpClass::integer)) return {{{Counter::integer_lanes, 1}}};
  if (opcode.is(OpClass::integer_multiply)) {
    // The compiler also puts moves, adds and shifts on the multiplier's pipe, to spare the integer pipe.
    const bool multiplies = !opcode.is(isa::Op::VIADD) && !opcode.has(isa::Mod::MOV, isa::Mod::IADD, isa::Mod::SHL);
    return {{{multiplies ? Counter::imad_lanes : Counter::integer_lanes, 1}}};
  }
  if (opcode.is(OpClass::special_function, OpClass::conversion)) return {{{Counter::sfu_lanes, 1}}};
  if (opcode.is(OpClass::mma)) return matrix_product(opcode, 1);
  if (opcode.is(OpClass::warpgroup_mma)) return matrix_product(opcode, warps_per_warpgroup);
  if (opcode.is(OpClass::shuffle)) return {{{Counter::shared_read_words, 1}}};
  if (opcode.is(isa::MemorySpace::none)) return {};
  const int words = opcode.data_registers();
  if (opcode.is(OpClass::async_copy)) return {{{Counter::shared_write_words, words}}};
  if (!opcode.is(isa::MemorySpace::shared)) return {{{Counter::l1_words, words}}};
  return {{{opcode.is(OpClass::store) ? Counter::shared_write_words : Counter::shared_read_words, words}}};
}

}  // namespace

Counter flops_counter(isa::MatrixType type) {
  using enum Counter;
  constexpr std::array by_type{tensor_fp64_flops,    tensor_tf32_flops,    tensor_bf16_flops,
                               tensor_fp16_flops,    tensor_fp8_flops,     tensor_integer_flops,
                               tensor_integer_flops, tensor_integer_flops, tensor_fp8_flops};
  return by_type.at(static_cast<std::size_t>(type));
}

LaneWork lane_work_of(const isa::Instruction& instruction, int reused) {
  const auto [first, second] = work_of_class(instruction.opcode);
  // Not every trace gives the width of a warpgroup's accumulator, so that goes with its flops.
  if (instruction.opcode.is(OpClass::warpgroup_mma)) return {{first, second}};
  return {{first,
           second,
           {Counter::register_reads, static_cast<int>(instruction.registers_read().count()) - reused},
           {Counter::register_writes, static_cast<int>(instruction.registers_written().count())}}};
}

}  // namespace warpstack::gpu
