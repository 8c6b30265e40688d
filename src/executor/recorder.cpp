#include "executor/recorder.hpp"

#include "executor/device_memory.hpp"
#include "tracer/record/kernel_recorder.hpp"

namespace warpstack::executor {

void LaunchRecorder::add_flag_accesses(tracer::FlagLog& shared, tracer::FlagLog& global) {
  if (shared.size() + global.size() == 0) return;
  const std::vector<trace::Flag> flags = shared.take_flags(true);
  const std::lock_guard lock(mutex_);
  flag_accesses_ += global.size();
  for (const trace::Flag& flag : flags) flag_accesses_ += flag.writes.size() + flag.waits.size();
  check_limit(flag_accesses_);
  if (!lost_reads_) shared_flags_.insert(shared_flags_.end(), flags.begin(), flags.end());
  if (!lost_writes_) global_accesses_.add_all(global);
  global = {};
}

void LaunchRecorder::check_limit(std::size_t accesses) {
  if (accesses > tracer::KernelRecorder::max_flag_accesses) lost_reads_ = true;
  if (accesses > tracer::KernelRecorder::max_with_flag_writes) lost_writes_ = true;
}

trace::WrittenKernel LaunchRecorder::finish() {
  if (lost_writes_) return writer_.finish(code_);
  if (lost_reads_) {
    // Which reads came before the limit depends on the host's threads, so none is kept.
    std::vector<trace::Flag> written = global_accesses_.take_flags(false, true);
    for (trace::Flag& flag : written) flag.waits.clear();
    return writer_.finish(code_, std::move(written));
  }
  // CTAs end in any order.
  std::ranges::stable_sort(shared_flags_, {}, [](const trace::Flag& flag) { return flag.writes.front().cta; });
  std::vector<trace::Flag> flags = global_accesses_.take_flags(false);
  flags.insert(flags.end(), shared_flags_.begin(), shared_flags_.end());
  return writer_.finish(code_, std::move(flags));
}

CtaRecorder::CtaRecorder(LaunchRecorder& launch, std::size_t warps)
    : launch_(launch), writers_(warps, trace::WarpWriter(launch.writer())), turns_(warps) {}

void CtaRecorder::end(const trace::Dim3& coordinate) {
  launch_.writer().add_cta_at(position_, coordinate, writers_);
  launch_.add_flag_accesses(shared_accesses_, global_accesses_);
}

void CtaRecorder::add(std::uint32_t warp, const std::vector<Operation>& operations, LaneMask active,
                      const DetailedStep& step) {
  const Operation& operation = operations[step.step.instruction];
  Turn& turn = turns_[warp];
  if (turn.steps_used == 0 && !operation.starts_polling_loop) return write(warp, operation, step);

  const bool exits =
      step.step.mask != 0 && launch_.code().instructions[step.step.instruction].opcode.is(isa::OpClass::exit);
  const bool leaves = exits || (operation.marks & Operation::outside_polling_loop) != 0;
  const bool repeats =
      turn.steps_used > 0 && turn.steps[0].step.instruction == step.step.instruction && turn.lanes == active;
  if (leaves || operation.starts_polling_loop) {
    for (const DetailedStep& kept : std::span(turn.steps).first(repeats ? 0 : turn.steps_used)) {
      write(warp, operations[kept.step.instruction], kept);
    }
    turn.steps_used = 0;
    turn.lanes = active;
  }
  if (leaves) return write(warp, operation, step);
  turn.steps.resize(std::max(turn.steps.size(), turn.steps_used + 1));
  turn.steps[turn.steps_used++] = step;
}

void CtaRecorder::write(std::uint32_t warp, const Operation& operation, const DetailedStep& step) {
  trace::WarpWriter& writer = writers_[warp];
  writer.add(step.step);
  if (operation.has_addresses) writer.add_addresses(step.addresses);
  if (operation.has_values) writer.add_values(step.values);
  if ((operation.reads_flag || operation.writes_flag) && !launch_.lost_writes()) note_flags(warp, operation, step);
}

void CtaRecorder::note_flags(std::uint32_t warp, const Operation& operation, const DetailedStep& step) {
  const trace::StepPlace place{position_, warp, writers_[warp].steps() - 1};
  for (int n = 0; n < std::popcount(step.step.mask); ++n) {
    const Address address = step.addresses[n];
    if (n > 0 && address == step.addresses[n - 1]) continue;
    const bool shared =
        address < DeviceMemory::window_bytes || address - DeviceMemory::shared_window < DeviceMemory::window_bytes;
    tracer::FlagLog& log = shared ? shared_accesses_ : global_accesses_;
    tracer::FlagLog::Access access{shared ? address % DeviceMemory::window_bytes : address,
                                   std::chrono::nanoseconds(shared ? step.shared_time : step.global_time), place};
    if (operation.reads_flag && !launch_.lost_reads()) log.add(access);
    access.is_write = true;
    if (operation.writes_flag && !(shared && launch_.lost_reads())) log.add(access);
  }
  launch_.check_limit(shared_accesses_.size() + global_accesses_.size());
}

}  // namespace warpstack::executor
