#include "emulator/host_executor.hpp"

#include <chrono>

#include "trace/file.hpp"

namespace warpstack::test {
namespace {

executor::Launch launch_of(executor::Module& module, const std::string& kernel, const HostLaunch& launch) {
  return {.function = module.find_function(kernel),
          .grid = launch.grid,
          .block = launch.block,
          .parameters = launch.parameters};
}

executor::DeviceProperties small_gpu(std::uint32_t architecture) {
  executor::DeviceProperties device = small_hopper();
  device.architecture = architecture;
  return device;
}

}  // namespace

executor::DeviceProperties small_hopper() {
  return {.architecture = 90,
          .cluster_groups = {16},
          .sm = {.ctas = 32,
                 .warps = 64,
                 .sub_cores = 4,
                 .registers = 65536,
                 .register_step = 8,
                 .shared_bytes = 228 * kib,
                 .reserved_shared_bytes = kib,
                 .shared_step = 128},
          .memory_bytes = 1024 * mib,
          .sm_megahertz = 1000};
}

HostExecutor::HostExecutor(std::uint32_t architecture) : gpu_(small_gpu(architecture)) {
  using executor::DeviceMemory;
  const auto pin = [&](Address first, Address end) {
    gpu_.memory().pin(reinterpret_cast<std::byte*>(first), end - first);
  };
  pin(4 * kib, DeviceMemory::first_device);
  pin(DeviceMemory::first_host, DeviceMemory::code_window);
  gpu_.host_timer = [] {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  };
}

Address HostExecutor::host_address_of(const executor::Module& module, const isa::Symbol& variable) {
  const Address address = module.address_of(variable);
  return reinterpret_cast<Address>(gpu_.memory().find(address)->at(address));
}

void HostExecutor::run(executor::Module& module, const std::string& kernel, const HostLaunch& launch) {
  gpu_.execute(launch_of(module, kernel, launch), nullptr);
}

trace::Trace HostExecutor::watch(executor::Module& module, const std::string& kernel, const HostLaunch& launch) {
  trace::File file = trace::File::temporary("watched");
  trace::TraceWriter writer([&](std::string_view bytes) { file.append(bytes); });
  const executor::Launch whole = launch_of(module, kernel, launch);
  const executor::ExecutedKernel executed = gpu_.execute(whole, &writer);
  writer.add({.action = whole.describe()}, executed.written);
  writer.finish();
  return trace::Trace(std::move(file));
}

}  // namespace warpstack::test
