#include "tune/synthetic_trace.hpp"

#include <utility>

#include "base/characters.hpp"
#include "gpu/replay.hpp"
#include "trace/trace.hpp"
#include "tune/control_bits.hpp"

namespace warpstack::tune {
namespace {

constexpr std::uint32_t instruction_bytes = 16;

isa::Instruction instruction_from(std::string_view text) {
  isa::Instruction instruction;
  for (const std::string_view word : split(text, " ")) {
    const bool is_register = word.size() > 1 && word[0] == 'R' && is_digit(word[1]);
    if (is_register) {
      instruction.operands.push_back({.index = static_cast<std::uint16_t>(std::stoi(std::string(word.substr(1))))});
    } else if (word == "=") {
      instruction.operands.at(0).written = true;
    } else {
      instruction.opcode = std::string(word);
    }
  }
  return instruction;
}

}  // namespace

void WarpCode::add(std::string_view text, trace::LaneMask mask, bool has_addresses) {
  if (next_ == code_.instructions.size()) {
    isa::Instruction& instruction = code_.instructions.emplace_back(instruction_from(text));
    instruction.pc = next_ * instruction_bytes;
    instruction.has_addresses = has_addresses;
  }
  steps_.add({next_++, mask});
}

WarpCode& WarpCode::op(std::string_view text) {
  add(text, mask_, false);
  return *this;
}

WarpCode& WarpCode::access(std::string_view text, Address base, std::int64_t stride) {
  add(text, mask_, true);
  steps_.add_addresses({.base = base, .stride = stride});
  return *this;
}

WarpCode& WarpCode::skip(std::string_view text) {
  add(text, 0, false);
  code_.instructions[next_ - 1].guard = isa::Operand{.kind = isa::OperandKind::predicate, .width = 1};
  return *this;
}

WarpCode& WarpCode::lanes(trace::LaneMask mask) {
  mask_ = mask;
  return *this;
}

WarpCode& WarpCode::loop(int rounds, const std::function<void(int round)>& body) {
  const std::uint32_t start = next_;
  for (int round = 0; round < rounds; ++round) {
    next_ = start;
    body(round);
    op("BRA");
  }
  return *this;
}

SyntheticTrace::SyntheticTrace()
    : file_(trace::File::temporary("a synthetic microbenchmark")),
      writer_([this](std::string_view bytes) { file_.append(bytes); }) {}

SyntheticTrace& SyntheticTrace::launch(const Shape& shape, const WarpProgram& program) {
  const auto ctas = static_cast<std::uint32_t>(shape.ctas);
  const auto warps = static_cast<std::uint32_t>(shape.warps);
  trace::Code code;
  trace::KernelWriter kernel(writer_, warps);
  std::vector<trace::WarpWriter> writers;
  writers.reserve(warps);
  while (writers.size() < warps) writers.emplace_back(kernel);
  int warp = 0;
  for (std::uint32_t cta = 0; cta < ctas; ++cta) {
    for (trace::WarpWriter& steps : writers) {
      WarpCode written(code, steps);
      program(written, warp++);
      written.op("EXIT");
    }
    kernel.add_cta({cta, 0, 0}, writers);
  }
  writer_.add({.action = trace::Kernel{.name = "synthetic",
                                       .grid = {ctas},
                                       .block = {warps * trace::warp_size},
                                       .registers_per_thread = 32,
                                       .shared_bytes = static_cast<std::uint32_t>(shape.shared_bytes)}},
              kernel.finish(with_control_bits(code)));
  return *this;
}

SyntheticTrace& SyntheticTrace::copy_to_device(Address address, std::uint64_t bytes) {
  writer_.add({.action = trace::Copy{.destination = address, .bytes = bytes}});
  return *this;
}

SyntheticRun SyntheticTrace::run(const gpu::Settings& machine, const gpu::Options& options) {
  writer_.finish();
  const trace::Trace trace(std::move(file_));
  const auto in_cycles = [period = Clock(machine.sm.clock).period()](Time time) {
    return static_cast<double>(time.count()) / static_cast<double>(period.count());
  };
  SyntheticRun result;
  gpu::ReplayObserver observer;
  observer.ended = [&](gpu::KernelRun&& kernel, const trace::Code&) {
    result.cycles.push_back(in_cycles(kernel.duration));
  };
  observer.issued = [&](const gpu::WarpIssue& issue) {
    if (issue.command + 1 != trace.commands().size()) return;
    result.issues.push_back({issue.instruction->opcode.op(), in_cycles(issue.at)});
  };
  gpu::replay(trace, machine, options, observer);
  return result;
}

double cycles_per_round(const gpu::Settings& machine, const Round& round, const Shape& shape, int rounds) {
  SyntheticTrace synthetic;
  for (const int count : {rounds, rounds, 2 * rounds}) {
    synthetic.launch(shape, [&](WarpCode& code, int warp) { code.loop(count, [&](int n) { round(code, warp, n); }); });
  }
  const std::vector<double> cycles = synthetic.run(machine).cycles;
  return (cycles[2] - cycles[1]) / rounds;
}

}  // namespace warpstack::tune
