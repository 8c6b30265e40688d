#include "executor/context.hpp"

#include <cstring>
#include <new>

#include "trace/kernel_name.hpp"

namespace warpstack::executor {
namespace {

using instrument::CopyExtent;
using instrument::CopySide;
using Logged = trace::Allocation::Kind;

trace::Device device_in_trace(const DeviceProperties& device) {
  return {.name = device.name,
          .architecture = device.architecture,
          .sms = static_cast<std::uint32_t>(device.sms()),
          .l2_bytes = static_cast<std::uint64_t>(device.l2_bytes),
          .memory_bytes = static_cast<std::uint64_t>(device.memory_bytes),
          .uuid = std::string(32, '0')};
}

bool is_empty(CopyExtent extent) { return extent.row_bytes == 0 || extent.rows == 0 || extent.planes == 0; }

void for_each_row(CopyExtent extent, const auto& visit) {
  for (std::uint64_t plane = 0; plane < extent.planes; ++plane) {
    for (std::uint64_t row = 0; row < extent.rows; ++row) visit(plane, row);
  }
}

}  // namespace

Context::Context(DeviceProperties device, const tracer::Labels& labels)
    : labels_(labels),
      gpu_(std::move(device)),
      session_(labels, [this](std::uint32_t) { return device_in_trace(gpu_.device()); }) {}

Address Context::allocate(std::uint64_t bytes, DeviceMemory::Kind kind) {
  using enum DeviceMemory::Kind;
  const auto capacity = static_cast<std::uint64_t>(gpu_.device().memory_bytes);
  if (kind == device && bytes > capacity - std::min(capacity, gpu_.memory().device_bytes())) throw std::bad_alloc();
  const Address address = gpu_.memory().allocate(bytes, kind).address;
  session_.add_allocation({kind == pinned ? Logged::pinned : Logged::allocate, address, bytes}, 0);
  if (kind == managed) session_.add_allocation({Logged::managed, address, bytes}, 0);
  return address;
}

Address Context::adopt(std::byte* data, std::uint64_t bytes) {
  const Address address = gpu_.memory().adopt(data, bytes).address;
  session_.add_allocation({Logged::allocate, address, bytes}, 0);
  return address;
}

void Context::pin(std::byte* data, std::uint64_t bytes) {
  session_.add_allocation({Logged::pinned, gpu_.memory().pin(data, bytes).address, bytes}, 0);
}

void Context::release(Address address) {
  gpu_.memory().release(address);
  session_.add_allocation({Logged::release, address}, 0);
}

bool Context::is_on_device(Address address) {
  const DeviceMemory::Allocation* allocation = gpu_.memory().find(address);
  return allocation != nullptr && allocation->kind != DeviceMemory::Kind::pinned;
}

std::byte* Context::reach(CopySide side, CopyExtent extent) {
  // A double cannot overflow, and is exact for all that passes.
  const double end = (static_cast<double>(extent.planes - 1) * static_cast<double>(side.height) +
                      static_cast<double>(extent.rows - 1)) *
                         static_cast<double>(side.pitch) +
                     static_cast<double>(extent.row_bytes);
  if (side.first == 0 || end > 0x1p47 || (extent.rows > 1 && side.pitch < extent.row_bytes)) {
    throw InputError("a copy or fill has a null pointer, or a size or pitch that cannot be");
  }
  const DeviceMemory::Allocation* allocation = gpu_.memory().find(side.first);
  if (allocation == nullptr && !DeviceMemory::is_device_address(side.first))
    return reinterpret_cast<std::byte*>(side.first);
  const auto bytes = static_cast<std::uint64_t>(end);
  if (allocation == nullptr || !allocation->holds(side.first, bytes) || allocation->data == nullptr) {
    throw InputError("a copy or fill of {} bytes starts {}", bytes, gpu_.memory().describe(side.first));
  }
  return allocation->at(side.first);
}

void Context::copy(CopySide to, CopySide from, CopyExtent extent, instrument::Queue queue) {
  if (is_empty(extent)) return;
  std::byte* const target = reach(to, extent);
  const std::byte* const source = reach(from, extent);
  for_each_row(extent, [&](std::uint64_t plane, std::uint64_t row) {
    std::memmove(target + to.offset_of(plane, row), source + from.offset_of(plane, row), extent.row_bytes);
  });
  using enum trace::Copy::Kind;
  const bool to_device = is_on_device(to.first);
  const bool from_device = is_on_device(from.first);
  if (!to_device && !from_device) return;
  const auto kind = !from_device ? host_to_device : to_device ? device_to_device : device_to_host;
  for (const trace::Copy& copy : rows_of(kind, to, from, extent)) session_.add_copy(copy, queue);
}

void Context::fill(CopySide to, CopyExtent extent, std::uint32_t value, std::size_t value_bytes,
                   instrument::Queue queue) {
  if (is_empty(extent)) return;
  if (gpu_.memory().find(to.first) == nullptr) throw InputError("a fill starts {}", gpu_.memory().describe(to.first));
  std::byte* const target = reach(to, extent);
  for_each_row(extent, [&](std::uint64_t plane, std::uint64_t row) {
    std::byte* const first = target + to.offset_of(plane, row);
    if (value_bytes == 1) return static_cast<void>(std::memset(first, static_cast<int>(value), extent.row_bytes));
    for (std::size_t at = 0; at < extent.row_bytes; at += value_bytes) std::memcpy(first + at, &value, value_bytes);
  });
  for (const trace::Copy& copy : rows_of(trace::Copy::Kind::fill, to, {}, extent)) session_.add_copy(copy, queue);
}

trace::Kernel Context::describe(const Launch& launch, const LaunchHints& hints, std::uint64_t id) const {
  trace::Kernel kernel = launch.describe();
  tracer::Label label = labels_.current();
  kernel.id = id;
  kernel.layer = std::move(label.layer);
  kernel.phase = label.phase;
  kernel.ranges = std::move(label.ranges);
  kernel.dependent_launch = hints.dependent;
  kernel.access_policy = hints.access_policy;
  if (hints.carveout_percent) kernel.carveout_bytes = gpu_.device().sm.shared_bytes * *hints.carveout_percent / 100;
  return kernel;
}

void Context::launch(const Launch& launch, const LaunchHints& hints, instrument::Queue queue) {
  check_launch(gpu_.device(), launch);
  const std::optional<std::uint64_t> id = session_.choose(launch.function->name);
  if (!id) return static_cast<void>(gpu_.execute(launch, nullptr));

  trace::Kernel kernel = describe(launch, hints, *id);
  if (queue.chain != 0) kernel.launch = trace::LaunchKind::graph;
  session_.classify(kernel);
  ExecutedKernel executed;
  try {
    executed = gpu_.execute(launch, kernel.is_repeat ? nullptr : &session_.writer());
  } catch (...) {
    session_.add_unrecorded(kernel, queue);
    throw;
  }
  if (kernel.is_repeat) return session_.add_unrecorded(kernel, queue);
  kernel.cancelled_ctas = kernel.grid.volume() - executed.written.ctas;
  kernel.tensor_maps = std::move(executed.tensor_maps);
  session_.add_kernel(kernel, queue, executed.written);
  if (executed.lost_flags) {
    session_.warn(trace::short_name(kernel.name) + " uses too many flags for its waits on memory to be kept");
  }
}

}  // namespace warpstack::executor
