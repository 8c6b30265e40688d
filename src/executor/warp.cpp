#include "executor/warp.hpp"

#include "base/bits.hpp"
#include "executor/spacing_cache.hpp"
#include "trace/kernel_name.hpp"
#include "trace/malformed.hpp"

namespace warpstack::executor {

Warp::Warp(const RunningLaunch& launch, Cluster& cluster, Cta& cta, std::uint32_t number, std::byte* local_memory)
    : Registers(launch.program.row_count, launch.program.uniform_rows, launch.literals.data()),
      missing(launch.has_shapes ? launch.program.row_count : 0),
      launch_(launch),
      cluster_(cluster),
      cta_(cta),
      number_(number),
      local_memory_(local_memory) {
  const trace::Dim3 block = launch.shape.block;
  const Row thread = lane_numbers() + number * warp_size;
  thread_index_ = {per_lane([&](std::uint32_t n) { return n % block.x; }, thread),
                   per_lane([&](std::uint32_t n) { return n / block.x % block.y; }, thread),
                   per_lane([&](std::uint32_t n) { return n / block.x / block.y; }, thread)};
}

void Warp::start() {
  clear();
  missing.clear();
  const std::uint64_t threads = launch_.shape.block.volume() - std::uint64_t{number_} * warp_size;
  lanes.start(threads >= warp_size ? all_lanes : lane_bit(static_cast<int>(threads)) - 1);
  collective.lanes = collective.have_brought = 0;
  cluster_arrival.reset();
  state_ = State::ready;
  polled_ = polled_before_ = 0;
  has_yielded_ = false;
  waits_ = 0;
}

Progress Warp::run() {
  if (lanes.active == 0 && !(cluster_.is_stalled() && release_waiting_lanes())) return Progress::none;
  lanes.settle();
  stops_ = false;
  return run_until_stop();
}

Progress Warp::take_turn() {
  state_ = State::ready;
  stops_ = true;
  return run_until_stop();
}

Progress Warp::run_until_stop() {
  marks_ = 0;
  loop_turns_ = switches_ = 0;
  seems_to_wait_ = false;
  try {
    launch_.has_shapes ? execute<true>() : execute<false>();
  } catch (const LaneFault& fault) {
    throw describe(fault, position_);
  }
  cluster_.add_instructions(std::exchange(executed_, 0));
  if (state_ == State::done) {
    cluster_.end_warp(cluster_arrival == cluster_.barrier_openings());
    cta_.end_warp();
    return Progress::some;
  }
  if (marks_ == 0) return Progress::none;
  return seems_to_wait_ && (marks_ & Operation::has_effect) == 0 ? Progress::perhaps : Progress::some;
}

template <bool has_shapes>
void Warp::execute() {
  const Operation* const operations = launch_.program.operations.data();
  CtaRecorder* const recorder = cta_.recorder();
  trace::WarpWriter* const writer = recorder == nullptr ? nullptr : &recorder->writer(number_);
  bool is_polling = recorder != nullptr && recorder->is_polling(number_);
  do {
    const std::uint32_t position = position_ = lanes.position++;
    const Operation& operation = operations[position];
    const LaneMask active = lanes.active;
    LaneMask mask = active & read(operation.guard);
    if constexpr (has_shapes) {
      mask |= active & missing.in(operation.guard);
      if (mask != 0) execute_with_shapes(operation, mask);
    } else if (mask != 0) {
      operation.action(*this, mask | operation.uniform_lanes);
    }
    if (is_undone_) [[unlikely]] {
      is_undone_ = false;
      continue;
    }
    ++executed_;
    marks_ |= operation.marks;
    if (writer == nullptr) continue;
    if (operation.may_synchronise || is_polling) {
      record_in_detail(operation, {position, mask}, active);
      is_polling = recorder->is_polling(number_);
    } else {
      writer->add({position, mask});
      if (operation.has_addresses && mask != 0) record_addresses(*writer, mask);
      if (operation.has_values) writer->add_values(std::span(step_.values).first(mask == 0 ? 0 : step_.values.size()));
    }
  } while (!stops_);
}

/// A lane whose guard is missing counts as executing, and its results are missing.
inline void Warp::execute_with_shapes(const Operation& operation, LaneMask mask) {
  LaneMask absent = (missing.in_sources(operation) | missing.in(operation.guard)) & mask;
  if (absent != 0 && operation.flow == DataFlow::decisive) {
    throw LaneFault(FaultKind::missing_data, first_lane(absent),
                    "needs a value for an address or a branch, and it comes from a tensor that has only a shape");
  }
  if (absent != 0 && (operation.flow == DataFlow::across_lanes || operation.writes_uniform)) absent = all_lanes;
  missing.set_results(operation, operation.writes_uniform ? all_lanes : mask, absent);
  if ((mask & ~absent) != 0) operation.action(*this, mask | operation.uniform_lanes);
}

void Warp::record_addresses(trace::WarpWriter& writer, LaneMask mask) const {
  if (addresses.stride != Addresses::uneven)
    return writer.add_addresses(addresses[0], trace::native::LaneSpacing(addresses.stride));
  writer.add_addresses(addresses[first_lane(mask)], SpacingCache::of_this_thread().spacing_of(addresses, mask));
}

void Warp::record_in_detail(const Operation& operation, trace::Step step, LaneMask active) {
  step_.step = step;
  if (step.mask == 0) step_.values.clear();
  if (operation.has_addresses && step.mask != 0) {
    addresses.list(step.mask, step_.addresses);
    if (operation.reads_flag || operation.writes_flag) cluster_.stamp(step_, operation.writes_flag);
  }
  cta_.recorder()->add(number_, launch_.program.operations, active, step_);
}

void Warp::loop_back(bool in_polling_loop) {
  constexpr int turns_per_run = 1024;
  constexpr int switches_per_run = 4;
  constexpr int longest_wait = 256;
  const bool polls_again = polled_ != 0 && polled_ == polled_before_;
  polled_before_ = std::exchange(polled_, 0);
  const bool waits = in_polling_loop || polls_again;
  if (!waits && ++loop_turns_ < turns_per_run) return;

  // Lanes share their uniform registers, so they may take turns only where the compiler expects it.
  if (has_yielded_ && (cluster_.is_stalled() || ++waits_ % longest_wait == 0)) release_waiting_lanes();
  const bool switches = (waits || has_yielded_) && lanes.has_other_ready();
  has_yielded_ = false;
  if (switches) lanes.take_turns();
  if (switches && ++switches_ < switches_per_run) return;
  seems_to_wait_ = waits;
  stops_ = true;
}

void Warp::yield() {
  has_yielded_ = true;
  lanes.yield();
  settle();
}

void Warp::pass_yielded_lanes() {
  const auto [barrier_row, released] = lanes.pass_yielded();
  if (released != 0) leave_convergence(static_cast<std::uint16_t>(barrier_row), released);
}

bool Warp::release_waiting_lanes() {
  const auto [barrier_row, released] = lanes.release_waiters();
  if (released != 0) leave_convergence(static_cast<std::uint16_t>(barrier_row), released);
  return released != 0;
}

void Warp::leave_convergence(std::uint16_t barrier_row, LaneMask leaving) {
  Row& members = row(Result{barrier_row});
  members = members & ~leaving;
  lanes.excuse(leaving, barrier_row);
}

bool Warp::waits_for_turn() {
  if (cluster_.has_turn()) return false;
  retry_later();
  state_ = State::awaits_turn;
  return true;
}

void Warp::block() {
  state_ = State::blocked;
  stops_ = true;
}

void Warp::wait_at_barrier(const BarrierArrival& arrival) {
  const BarrierArrival earlier = arrival_.value_or(BarrierArrival{});
  arrival_ = arrival;
  arrival_->lanes |= earlier.lanes;
  arrival_->votes |= earlier.votes;
  lanes.enter_barrier(arrival.lanes);
  settle();
}

void Warp::wait_as_a_whole() {
  stops_ = true;
  if (lanes.live() == 0) state_ = State::done;
  if (!arrival_) return;
  block();
  cta_.arrive(*this, *std::exchange(arrival_, std::nullopt), true);
}

void Warp::leave_barrier(std::uint32_t result) {
  row(Result{rows::barrier_result}) = result;
  lanes.leave_barrier();
  wake();
}

void Warp::report_deadlock() const {
  const auto [position, lane] = lanes.some_waiter();
  const bool has_passed = state_ == State::blocked && lanes.active != 0;
  throw describe(
      LaneFault(FaultKind::deadlock, lane, "waits for ever, as do all threads that the GPU has room for: a deadlock"),
      position - (has_passed ? 1 : 0));
}

KernelFault Warp::describe(const LaneFault& fault, std::uint32_t position) const {
  const trace::Code& code = launch_.program.code;
  const isa::Instruction& instruction =
      code.instructions[std::min<std::size_t>(position, code.instructions.size() - 1)];
  const trace::Dim3 thread{thread_index_[0][fault.lane], thread_index_[1][fault.lane], thread_index_[2][fault.lane]};
  const std::string source =
      instruction.source_line == 0
          ? "compile with -lineinfo to see the source line"
          : fmt::format("{}:{}", code.source_files.at(instruction.source_file), instruction.source_line);
  return {fault.kind,
          trace::printable(fmt::format("kernel {}, CTA ({}), thread ({}) {}; at {:#06x}, `{}{}{}` ({})",
                                       trace::short_name(launch_.shape.function->name), cta_.coordinate().text(),
                                       thread.text(), fault.cause, instruction.pc, instruction.opcode.text(),
                                       instruction.operand_text.empty() ? "" : " ", instruction.operand_text, source))};
}

}  // namespace warpstack::executor
