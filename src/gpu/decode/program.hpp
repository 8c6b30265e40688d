#pragma once

#include <span>
#include <vector>

#include "gpu/common/statistics.hpp"
#include "gpu/config/settings.hpp"
#include "gpu/decode/lane_work.hpp"
#include "gpu/decode/operation.hpp"
#include "isa/generation.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

/// A kernel's code, decoded for one machine.
class Program {
 public:
  /// `code` is a `KernelReader::completed_code`.
  Program(const trace::Code& code, const isa::Generation& generation, const Settings& settings);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// In the order of `Code::instructions`.
  [[nodiscard]] std::span<const Operation> operations() const { return operations_; }
  /// For `Options::alter_code`.
  std::span<Operation> alterable_operations() { return operations_; }
  [[nodiscard]] std::size_t position_of(const Operation& operation) const { return &operation - operations_.data(); }
  /// Up to the last instruction that the trace has.
  [[nodiscard]] std::int64_t code_bytes() const { return code_bytes_; }
  /// Bank 0 up to the last constant that is read from it.
  [[nodiscard]] std::int64_t parameter_bytes() const { return parameter_bytes_; }
  [[nodiscard]] std::size_t scoreboard_size() const { return scoreboard_size_; }
  /// The trace names no guards, so an instruction is taken to have one when it runs in fewer lanes than the last.
  [[nodiscard]] bool infers_guards() const { return infers_guards_; }

  [[nodiscard]] bool has_blocking_waits() const { return has_blocking_waits_; }

  /// Adds the counts that follow from how often each instruction ran, so that issuing need not.
  void count(std::span<const InstructionCounts> tallies, Counts& counts) const;

 private:
  void link_registers(const isa::Instruction& instruction, const isa::Generation& generation, Operation& operation);
  RegisterId id_of(const isa::Operand& operand);

  bool infers_guards_;
  bool has_blocking_waits_ = false;
  std::size_t scoreboard_size_;
  std::int64_t code_bytes_ = 0;
  std::int64_t parameter_bytes_;
  std::vector<Operation> operations_;
  std::vector<LaneWork> lane_work_;
  std::vector<std::vector<RegisterId>> long_source_lists_;
};

}  // namespace warpstack::gpu
