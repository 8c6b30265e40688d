#include "instrument/cuda/copies.hpp"

#include <algorithm>

#include "instrument/cuda/interceptor.hpp"

namespace warpstack::instrument {
namespace {

bool is_on_device(const Driver& driver, Address address) {
  const Interceptor* const interceptor = Interceptor::of_process();
  if (interceptor != nullptr && interceptor->listener_provides(address)) return true;
  unsigned type = 0;
  return address != 0 &&
         driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_DEVICE;
}

Copies describe_sides(const Driver& driver, CopySide to, CopySide from, CopyExtent extent) {
  using enum trace::Copy::Kind;
  const bool to_device = is_on_device(driver, to.first);
  const bool from_device = is_on_device(driver, from.first);
  if (!to_device && !from_device) return {};
  const auto kind = !from_device && from.first != 0 ? host_to_device
                    : !to_device && to.first != 0   ? device_to_host
                                                    : device_to_device;
  return rows_of(kind, to, from, extent);
}

/// For the driver's structs for two and three dimensions, which name their members alike.
Copies describe_box(const Driver& driver, const auto& box) {
  CopySide to{.pitch = box.dstPitch};
  CopySide from{.pitch = box.srcPitch};
  CopyExtent extent{box.WidthInBytes, box.Height};
  std::uint64_t rows_before_to = box.dstY;
  std::uint64_t rows_before_from = box.srcY;
  if constexpr (requires { box.Depth; }) {
    to.height = box.dstHeight;
    from.height = box.srcHeight;
    extent.planes = box.Depth;
    rows_before_to += box.dstZ * box.dstHeight;
    rows_before_from += box.srcZ * box.srcHeight;
  }
  const auto locate = [](CopySide& side, CUmemorytype type, const void* host, CUdeviceptr device,
                         std::uint64_t offset) {
    const Address base = type == CU_MEMORYTYPE_HOST ? reinterpret_cast<Address>(host) : device;
    side = type == CU_MEMORYTYPE_ARRAY ? CopySide{} : CopySide{base + offset, side.pitch, side.height};
  };
  locate(to, box.dstMemoryType, box.dstHost, box.dstDevice, rows_before_to * to.pitch + box.dstXInBytes);
  locate(from, box.srcMemoryType, box.srcHost, box.srcDevice, rows_before_from * from.pitch + box.srcXInBytes);
  return describe_sides(driver, to, from, extent);
}

/// A batch counts in elements, which are bytes unless an array takes part.
std::uint64_t element_bytes_of(const Driver& driver, const CUmemcpy3DOperand& operand) {
  CUDA_ARRAY3D_DESCRIPTOR array{.Format = CU_AD_FORMAT_UNSIGNED_INT8, .NumChannels = 1};
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) driver.cuArray3DGetDescriptor(&array, operand.op.array.array);
  switch (array.Format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return std::uint64_t{4} * array.NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return std::uint64_t{2} * array.NumChannels;
    default:
      return array.NumChannels;
  }
}

}  // namespace

Copies describe_copy(const Driver& driver, Address destination, Address source, std::uint64_t bytes) {
  return describe_sides(driver, {destination}, {source}, {bytes});
}

Copies describe_copy(const Driver& driver, const CUDA_MEMCPY2D& copy) { return describe_box(driver, copy); }
Copies describe_copy(const Driver& driver, const CUDA_MEMCPY3D& copy) { return describe_box(driver, copy); }
Copies describe_copy(const Driver& driver, const CUDA_MEMCPY3D_PEER& copy) { return describe_box(driver, copy); }

Copies describe_copy(const Driver& driver, const CUDA_MEMCPY3D_BATCH_OP& copy) {
  const std::uint64_t element = std::max(element_bytes_of(driver, copy.dst), element_bytes_of(driver, copy.src));
  const auto side_of = [&](const CUmemcpy3DOperand& operand) {
    if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) return CopySide{};
    const auto& [address, width, height, hint] = operand.op.ptr;
    return CopySide{address, element * (width == 0 ? copy.extent.width : width),
                    height == 0 ? copy.extent.height : height};
  };
  return describe_sides(driver, side_of(copy.dst), side_of(copy.src),
                        {element * copy.extent.width, copy.extent.height, copy.extent.depth});
}

Copies describe_fill(Address destination, std::uint64_t row_bytes, std::uint64_t rows, std::uint64_t pitch) {
  return rows_of(trace::Copy::Kind::fill, {destination, pitch}, {}, {row_bytes, rows});
}

}  // namespace warpstack::instrument
