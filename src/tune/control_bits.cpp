#include "tune/control_bits.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "gpu/config/machines.hpp"
#include "gpu/decode/operation_timing.hpp"
#include "isa/generation.hpp"
#include "trace/accelsim/inference.hpp"

namespace warpstack::tune {
namespace {

using gpu::Pipe;

/// Follows one warp through the code, and holds each instruction back until its sources are there.
class Scheduler {
 public:
  void add(const isa::Instruction& instruction, isa::ControlBits& bits) {
    const gpu::Operation operation = gpu::time_instruction(instruction, card_);
    if (previous_ != nullptr) now_ += previous_->stall;
    const bool branches = instruction.opcode.is(isa::OpClass::branch);
    if (instruction.guard) await(*instruction.guard, operation.pipe, true, bits);
    for (const isa::Operand& operand : instruction.operands) {
      if (!operand.written) await(operand, operation.pipe, branches && is_predicate(operand), bits);
    }
    const bool varies = operation.pipe == Pipe::memory || operation.pipe == Pipe::auxiliary;
    for (const isa::Operand& operand : instruction.operands) {
      if (!operand.written) continue;
      if (varies && bits.write_counter == isa::ControlBits::no_counter)
        bits.write_counter = counters_used_++ % gpu::dependence_counters;
      results_[{operand.kind, operand.index}] = {now_ + operation.latency, operation.pipe, bits.write_counter};
    }
    previous_ = &bits;
  }

 private:
  struct Result {
    Cycle ready = 0;
    Pipe pipe = Pipe::none;
    std::uint8_t counter = isa::ControlBits::no_counter;
  };

  void await(const isa::Operand& source, Pipe reader, bool is_guard, isa::ControlBits& bits) {
    const auto found = results_.find({source.kind, source.index});
    if (found == results_.end()) return;
    const auto& [ready, pipe, counter] = found->second;
    if (counter != isa::ControlBits::no_counter) return void(bits.wait_mask |= 1U << counter);
    const int bypass = bypass_group(pipe) != bypass_group(reader) ? card_.sm.bypass_latency : 0;
    const Cycle early = std::max<Cycle>(ready + (is_guard ? card_.sm.guard_latency : bypass) - now_, 0);
    previous_->stall += early;
    now_ += early;
  }

  static const gpu::Settings& compilers_card() {
    static const gpu::Settings card = gpu::load_machine(gpu::default_machine);
    return card;
  }

  const gpu::Settings& card_ = compilers_card();
  std::map<std::pair<isa::OperandKind, int>, Result> results_;
  isa::ControlBits* previous_ = nullptr;
  Cycle now_ = 0;
  unsigned counters_used_ = 0;
};

}  // namespace

trace::Code with_control_bits(trace::Code code) {
  code = trace::accelsim::complete_code(std::move(code), isa::hopper);
  // Otherwise the reader would guess the operands again, and drop the bits.
  code.complete_operands = true;
  const std::size_t size = code.instructions.size();
  std::vector<isa::ControlBits> bits(size, {.stall = 1});
  Scheduler scheduler;
  const auto schedule_until = [&](std::size_t end) {
    for (std::size_t n = 0; n < end; ++n) scheduler.add(code.instructions[n], bits[n]);
  };
  // A loop's results reach its next round, after a jump that hides the latency of arithmetic.
  const auto closes_loop = [](const isa::Instruction& one) { return one.opcode.is(isa::Op::BRA); };
  const auto branch = std::find_if(code.instructions.rbegin(), code.instructions.rend(), closes_loop);
  if (const auto end = static_cast<std::size_t>(code.instructions.rend() - branch); end > 0) {
    constexpr std::uint8_t branch_stall = 5;
    bits[end - 1].stall = branch_stall;
    schedule_until(end);
  }
  schedule_until(size);
  for (std::size_t n = 0; n < size; ++n) code.instructions[n].control = bits[n];
  return code;
}

}  // namespace warpstack::tune
