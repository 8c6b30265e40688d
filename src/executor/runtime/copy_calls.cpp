// The runtime's copies and fills.

#include "executor/runtime/commands.hpp"

namespace warpstack::executor::runtime {
namespace {

using instrument::CopyExtent;
using instrument::CopySide;

Work box_work(Runtime& runtime, CopySide to, CopySide from, CopyExtent extent, cudaMemcpyKind kind) {
  require(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  const auto check_device_side = [&](CopySide side) {
    if (extent.row_bytes == 0 || runtime.memory().find(side.first) != nullptr) return;
    throw InputError("a copy takes {:#x} for device memory, which lies {}", side.first,
                     runtime.memory().describe(side.first));
  };
  if (kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice) check_device_side(to);
  if (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice) check_device_side(from);
  return {cudaGraphNodeTypeMemcpy,
          [=, &runtime](instrument::Queue queue) { runtime.context.copy(to, from, extent, queue); }};
}

/// A copy with no stream of its own makes the host wait, unless it stays on the GPU.
cudaError_t copy_box(CopySide to, CopySide from, CopyExtent extent, cudaMemcpyKind kind,
                     std::optional<cudaStream_t> stream) {
  return call([&](Runtime& runtime) {
    runtime.streams.submit(stream.value_or(nullptr), box_work(runtime, to, from, extent, kind));
    if (!stream && runtime.context.is_on_device(to.first) != runtime.context.is_on_device(from.first))
      runtime.streams.host_waits(cudaStream_t{});
  });
}

CopySide side_of(const cudaPitchedPtr& memory, cudaPos start) {
  CopySide side{address_of(memory.ptr), memory.pitch, memory.ysize};
  side.first += side.offset_of(start.z, start.y) + start.x;
  return side;
}

CopyExtent extent_of(cudaExtent extent) { return {extent.width, extent.height, extent.depth}; }

cudaError_t copy_3d(const cudaMemcpy3DParms* copy, std::optional<cudaStream_t> stream) {
  if (copy == nullptr) return last_error() = cudaErrorInvalidValue;
  return copy_box(side_of(copy->dstPtr, copy->dstPos), side_of(copy->srcPtr, copy->srcPos), extent_of(copy->extent),
                  copy->kind, stream);
}

cudaError_t copy_with_symbol(const void* symbol, bool to_symbol, const void* other, std::size_t bytes,
                             std::size_t offset, cudaMemcpyKind kind, std::optional<cudaStream_t> stream) {
  return call([&](Runtime& runtime) {
    const Registry::Variable variable = runtime.registry.variable(symbol);
    require(offset <= variable.bytes && bytes <= variable.bytes - offset);
    CopySide to{variable.address + offset};
    CopySide from{address_of(other)};
    if (!to_symbol) std::swap(to, from);
    const cudaError_t error = copy_box(to, from, {bytes}, kind, stream);
    require(error == cudaSuccess, error);
  });
}

Work box_fill(Runtime& runtime, CopySide to, CopyExtent extent, std::uint32_t value, std::size_t value_bytes) {
  return {cudaGraphNodeTypeMemset,
          [=, &runtime](instrument::Queue queue) { runtime.context.fill(to, extent, value, value_bytes, queue); }};
}

}  // namespace

Work copy_work(Runtime& runtime, const cudaMemcpy3DParms& copy) {
  return box_work(runtime, side_of(copy.dstPtr, copy.dstPos), side_of(copy.srcPtr, copy.srcPos), extent_of(copy.extent),
                  copy.kind);
}

Work copy_work(Runtime& runtime, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return box_work(runtime, {address_of(to)}, {address_of(from)}, {bytes}, kind);
}

Work fill_work(Runtime& runtime, const cudaMemsetParams& fill) {
  require((fill.elementSize == 1 || fill.elementSize == 2 || fill.elementSize == 4) && fill.width < SIZE_MAX / 4);
  return box_fill(runtime, {address_of(fill.dst), fill.pitch}, {fill.width * fill.elementSize, fill.height}, fill.value,
                  fill.elementSize);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's headers have their own style.
extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return copy_box({address_of(to)}, {address_of(from)}, {bytes}, kind, std::nullopt);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_box({address_of(to)}, {address_of(from)}, {bytes}, kind, stream);
}

cudaError_t cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                         std::size_t row_bytes, std::size_t rows, cudaMemcpyKind kind) {
  return copy_box({address_of(to), to_pitch}, {address_of(from), from_pitch}, {row_bytes, rows}, kind, std::nullopt);
}

cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                              std::size_t row_bytes, std::size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_box({address_of(to), to_pitch}, {address_of(from), from_pitch}, {row_bytes, rows}, kind, stream);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) { return copy_3d(copy, std::nullopt); }

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) { return copy_3d(copy, stream); }

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes, std::size_t offset,
                               cudaMemcpyKind kind) {
  return copy_with_symbol(symbol, true, from, bytes, offset, kind, std::nullopt);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes, std::size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_with_symbol(symbol, true, from, bytes, offset, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                 cudaMemcpyKind kind) {
  return copy_with_symbol(symbol, false, to, bytes, offset, kind, std::nullopt);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_with_symbol(symbol, false, to, bytes, offset, kind, stream);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return call([&](Runtime& runtime) {
    runtime.streams.submit(stream, box_fill(runtime, side_of(to, {}), extent_of(extent), value, 1));
  });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return cudaMemset3DAsync(to, value, extent, nullptr);
}

cudaError_t cudaMemset2DAsync(void* to, std::size_t pitch, int value, std::size_t row_bytes, std::size_t rows,
                              cudaStream_t stream) {
  return cudaMemset3DAsync({to, pitch, row_bytes, rows}, value, {row_bytes, rows, 1}, stream);
}

cudaError_t cudaMemset2D(void* to, std::size_t pitch, int value, std::size_t row_bytes, std::size_t rows) {
  return cudaMemset2DAsync(to, pitch, value, row_bytes, rows, nullptr);
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemset(void* to, int value, std::size_t bytes) { return cudaMemsetAsync(to, value, bytes, nullptr); }

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace warpstack::executor::runtime
