#include "gpu/decode/stall_counts.hpp"

#include <algorithm>
#include <map>

#include "gpu/config/machines.hpp"
#include "gpu/decode/operation_timing.hpp"

namespace warpstack::gpu {
namespace {

/// The card that the compiler scheduled for: the first built-in machine of the code's generation, if there is one.
const Settings* compilers_card(const isa::Generation& generation) {
  if (&generation == &isa::hopper) {
    // Most runs need no other machine.
    static const Settings card = load_machine("h100");
    return &card;
  }
  const std::vector<Settings>& cards = built_in_settings();
  const auto found = std::ranges::find(cards, static_cast<int>(generation.architecture), &Settings::architecture);
  return found == cards.end() ? nullptr : &*found;
}

bool has_latencies_of(const Settings& card, const Settings& machine) {
  const auto timing = [](const Settings& one) {
    const PipesSettings& pipes = one.pipes;
    std::vector<int> values{one.sm.bypass_latency, one.sm.guard_latency, one.tensor.latency,
                            one.tensor.mma_rate,   one.tensor.fp64_rate, pipes.fp32_pipes};
    for (const PipeSettings* pipe : {&pipes.fp32, &pipes.fp16, &pipes.integer, &pipes.integer_multiply,
                                     &pipes.wide_multiply, &pipes.fp64, &pipes.uniform})
      values.insert(values.end(), {pipe->latency, pipe->interval});
    return values;
  };
  return timing(card) == timing(machine);
}

/// A time or a duration in the compiler's schedule, and in the one for this machine.
struct OldAndNew {
  Cycle compiled = 0;
  Cycle adapted = 0;
};

/// Goes through the code in address order, as one warp would that takes no branch.
class Rescheduler {
 public:
  Rescheduler(const Settings& card, const Settings& settings) : card_(card), settings_(settings) {}

  void add(const isa::Instruction& instruction, Operation& operation) {
    const Operation on_card = time_instruction(instruction, card_);
    if (previous_ != nullptr) place(instruction, operation);
    if (operation.is_branch) results_.clear();
    for (const isa::Operand& operand : instruction.operands) {
      if (operand.written) note_result(operand, operation, on_card);
    }
    previous_ = &operation;
    previous_on_card_ = on_card;
  }

 private:
  struct Result {
    OldAndNew issued;
    OldAndNew latency;
    Pipe pipe = Pipe::none;
  };
  using Register = std::pair<isa::OperandKind, int>;

  void note_result(const isa::Operand& operand, const Operation& operation, const Operation& on_card) {
    const bool is_constant = operand.index == (is_predicate(operand) ? isa::true_predicate : isa::zero_register);
    const bool is_fixed = operation.action == Action::compute && operation.write_counter == no_counter &&
                          operation.pipe != Pipe::none && operation.pipe < Pipe::auxiliary &&
                          operation.pipe != Pipe::sfu;
    for (int n = 0; !is_constant && n < operand.width; ++n) {
      const Register name{operand.kind, operand.index + n};
      results_.erase(name);
      if (is_fixed) results_[name] = {now_, {on_card.latency, operation.latency}, bypass_group(operation.pipe)};
    }
  }

  /// Sets the gap before an instruction.
  void place(const isa::Instruction& instruction, const Operation& operation) {
    const Cycle gap = previous_->issue_gap;
    now_.compiled += gap;
    earliest_ = 0;
    gap_is_for_result_ = false;
    if (instruction.guard) await(*instruction.guard, operation, true);
    for (const isa::Operand& operand : instruction.operands) {
      if (!operand.written) await(operand, operation, operation.is_branch && is_predicate(operand));
    }
    // Whatever follows a jump may need any result.
    for (auto next = results_.begin(); operation.is_branch && next != results_.end(); ++next) {
      const auto& [issued, latency, pipe] = next->second;
      if (latency.adapted > latency.compiled)
        earliest_ = std::max(earliest_, issued.adapted + latency.adapted - settings_.sm.jump_latency);
    }

    const bool gap_is_for_pipe = previous_->pipe == operation.pipe && gap == previous_on_card_.interval &&
                                 previous_->interval < previous_on_card_.interval;
    const bool may_shrink = previous_->gap_stall == Stall::dependence && (gap_is_for_result_ || gap_is_for_pipe);
    const Cycle adapted = std::max(may_shrink ? 1 : gap, earliest_ - now_.adapted);
    previous_->issue_gap = static_cast<std::uint32_t>(adapted);
    now_.adapted += adapted;
  }

  void await(const isa::Operand& source, const Operation& reader, bool is_guard) {
    for (int n = 0; n < source.width; ++n) {
      const auto found = results_.find({source.kind, source.index + n});
      if (found == results_.end()) continue;
      const Result& result = found->second;
      const auto extra = [&](const SmSettings& sm) {
        return is_guard ? sm.guard_latency : result.pipe != bypass_group(reader.pipe) ? sm.bypass_latency : 0;
      };
      const Cycle distance = now_.compiled - result.issued.compiled;
      const Cycle needed = result.latency.compiled + extra(card_.sm);
      const Cycle change = result.latency.adapted + extra(settings_.sm) - needed;
      // The compiler knows latencies that the model lacks, which are at most this much longer.
      constexpr Cycle margin = 2;
      const bool is_tight = distance <= needed + margin;
      gap_is_for_result_ |= is_tight && change < 0;
      earliest_ = std::max(earliest_, result.issued.adapted + (is_tight ? distance : needed) + change);
    }
  }

  const Settings& card_;
  const Settings& settings_;
  std::map<Register, Result> results_;
  OldAndNew now_;
  Operation* previous_ = nullptr;
  Operation previous_on_card_;
  /// Of the instruction that is being placed.
  Cycle earliest_ = 0;
  bool gap_is_for_result_ = false;
};

}  // namespace

void adapt_stall_counts(const trace::Code& code, const isa::Generation& generation, const Settings& settings,
                        std::span<Operation> operations) {
  const Settings* const card = compilers_card(generation);
  if (card == nullptr || has_latencies_of(*card, settings)) return;
  Rescheduler rescheduler(*card, settings);
  for (const std::size_t index : code.address_order()) rescheduler.add(code.instructions[index], operations[index]);
}

}  // namespace warpstack::gpu
