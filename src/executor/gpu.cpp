#include "executor/gpu.hpp"

#include "base/scope_exit.hpp"
#include "executor/grid.hpp"
#include "executor/recorder.hpp"

namespace warpstack::executor {
namespace {

/// They follow constant bank 0, in the same allocation.
constexpr std::size_t grid_workspace_bytes = 256;

void fill_constants(RunningLaunch& running, std::span<const std::byte> bank_0) {
  const Function& function = *running.shape.function;
  running.banks[0] = bank_0;
  for (int bank = 1; bank <= 4; ++bank) {
    if (const auto* found = function.module->constant_bank(bank, function.name))
      running.banks.at(bank) = {found->data, found->bytes};
  }
  const Literals& literals = running.program.literals;
  running.literals.assign(literals.values().begin(), literals.values().end());
  for (const auto& [row, bank, offset] : literals.constants()) {
    running.literals[row] = static_cast<std::uint32_t>(running.constant(bank, offset, 4));
  }
}

}  // namespace

Gpu::Gpu(DeviceProperties device)
    : device_(std::move(device)), launch_constants_(memory_.allocate(LaunchConstants::bytes + grid_workspace_bytes)) {}

Module& Gpu::load(isa::Cubin cubin) {
  return modules_.emplace_back(std::move(cubin), static_cast<std::uint32_t>(modules_.size()), memory_);
}

ExecutedKernel Gpu::execute(const Launch& launch, trace::TraceWriter* trace) {
  const ScopeExit forget_interruption([&] { interrupted_ = false; });
  check_launch(device_, launch);
  Function& function = *launch.function;
  if (!function.program) {
    function.program = std::make_shared<Program>(
        *function.module, isa::read_kernel(function.module->cubin(), function.name, isa::Disassembler()));
  }
  const Program& program = *function.program;
  if (program.uses_heap) system_.make_heap();

  const Address own_address = launch_constants_.address;
  const std::string bank =
      LaunchConstants{own_address, own_address + LaunchConstants::bytes, ++launches_}.of(device_, launch);
  bank.copy(reinterpret_cast<char*>(launch_constants_.data), LaunchConstants::bytes);
  std::fill_n(launch_constants_.data + LaunchConstants::bytes, grid_workspace_bytes, std::byte{});

  std::optional<LaunchRecorder> recorder;
  if (trace != nullptr) recorder.emplace(*trace, program.code, launch.warps_per_cta());
  const std::uint64_t stack = std::uint64_t{function.stack_bytes} + (program.grows_stack ? stack_bytes : 0);
  RunningLaunch running{
      .device = device_,
      .shape = launch,
      .program = program,
      .memory = memory_,
      .system = system_,
      .recorder = recorder ? &*recorder : nullptr,
      .shared_bytes = static_cast<std::uint32_t>(round_up<std::uint64_t>(launch.shared_bytes() + kib, 128)),
      .local_bytes = static_cast<std::uint32_t>(round_up<std::uint64_t>(std::min(stack, most_stack_bytes), 16)),
      .has_shapes = memory_.has_shapes(),
      .timer = [this](std::uint64_t elapsed) { return host_timer ? host_timer() : nanoseconds_ + elapsed; }};
  fill_constants(running, std::as_bytes(std::span(bank)));
  nanoseconds_ += run_grid(running, threads, interrupted_) * 1000 / device_.sm_megahertz + 1;

  if (!recorder) return {};
  return {recorder->tensor_maps().all(), recorder->finish(), recorder->lost_reads()};
}

}  // namespace warpstack::executor
