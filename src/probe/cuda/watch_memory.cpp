#include <optional>

#include "probe/cuda/copies.hpp"
#include "probe/cuda/interceptor.hpp"

namespace warpstack::probe {
namespace {

template <class Parameters>
constexpr bool names_stream = requires(Parameters parameters) {
  parameters.hStream;
};

Address host_address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace

void Interceptor::watch_memory() {
  using enum trace::Allocation::Kind;
  const auto allocated = [this](const auto& p, const Call& /*call*/) {
    listener().allocated({allocate, *p.dptr, p.bytesize});
  };
  const auto released = [this](const auto& p, const Call& /*call*/) { listener().allocated({release, p.dptr}); };
  after(API(cuMemAlloc_v2), allocated);
  after(API(cuMemAllocManaged), allocated);
  after(STREAM_API(cuMemAllocAsync, ptsz), allocated);
  after(STREAM_API(cuMemAllocFromPoolAsync, ptsz), allocated);
  after(API(cuMemFree_v2), released);
  after(STREAM_API(cuMemFreeAsync, ptsz), released);
  after(API(cuMemAllocPitch_v2), [this](const auto& p, const Call& /*call*/) {
    listener().allocated({allocate, *p.dptr, *p.pPitch * p.Height});
  });
  after(API(cuMemMap), [this](const auto& p, const Call& /*call*/) {
    listener().allocated({allocate, p.ptr, p.size});
  });
  after(API(cuMemUnmap), [this](const auto& p, const Call& /*call*/) {
    listener().allocated({release, p.ptr, p.size});
  });

  using enum trace::Copy::Kind;
  const auto watch = [this]<class Parameters>(Api<Parameters> api, auto describe) {
    after(api, [this, describe](const Parameters& p, const Call& call) {
      CUstream stream = call.stream();
      if constexpr (names_stream<Parameters>) stream = call.stream(p.hStream);
      const std::optional<trace::Copy> copy = hears(stream) ? std::optional(describe(p)) : std::nullopt;
      if (!copy) return;
      listener().copied(*copy, queue_of(driver_, stream));
      const bool involves_host = copy->kind == host_to_device || copy->kind == device_to_host;
      if (!names_stream<Parameters> && involves_host) listener().synchronised(queue_of(driver_, stream));
    });
  };
#define WATCH_BOTH(blocking, asynchronous, ...)                                  \
  watch(STREAM_API(blocking, ptds), [&](const auto& p) { return __VA_ARGS__; }); \
  watch(STREAM_API(asynchronous, ptsz), [&](const auto& p) { return __VA_ARGS__; })
  WATCH_BOTH(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2,
             trace::Copy{host_to_device, p.dstDevice, host_address(p.srcHost), p.ByteCount});
  WATCH_BOTH(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2,
             trace::Copy{device_to_host, host_address(p.dstHost), p.srcDevice, p.ByteCount});
  WATCH_BOTH(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2,
             trace::Copy{device_to_device, p.dstDevice, p.srcDevice, p.ByteCount});
  WATCH_BOTH(cuMemcpy, cuMemcpyAsync, describe_copy(driver_, p.dst, p.src, p.ByteCount));
  WATCH_BOTH(cuMemcpy2DUnaligned_v2, cuMemcpy2DAsync_v2, describe_copy(driver_, *p.pCopy));
  WATCH_BOTH(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, describe_copy(driver_, *p.pCopy));
  WATCH_BOTH(cuMemsetD8_v2, cuMemsetD8Async, describe_fill(p.dstDevice, p.N));
  WATCH_BOTH(cuMemsetD16_v2, cuMemsetD16Async, describe_fill(p.dstDevice, 2 * p.N));
  WATCH_BOTH(cuMemsetD32_v2, cuMemsetD32Async, describe_fill(p.dstDevice, 4 * p.N));
  WATCH_BOTH(cuMemsetD2D8_v2, cuMemsetD2D8Async, describe_fill(p.dstDevice, p.Width * p.Height));
  WATCH_BOTH(cuMemsetD2D16_v2, cuMemsetD2D16Async, describe_fill(p.dstDevice, 2 * p.Width * p.Height));
  WATCH_BOTH(cuMemsetD2D32_v2, cuMemsetD2D32Async, describe_fill(p.dstDevice, 4 * p.Width * p.Height));
#undef WATCH_BOTH
  watch(STREAM_API(cuMemcpy2D_v2, ptds), [this](const auto& p) { return describe_copy(driver_, *p.pCopy); });

  const auto copied_batch = [this](const auto& p, const Call& call) {
    for (std::size_t n = 0; n < p.count && hears(call.stream(p.hStream)); ++n) {
      const std::optional<trace::Copy> copy = describe_copy(driver_, p.dsts[n], p.srcs[n], p.sizes[n]);
      if (copy) listener().copied(*copy, queue_of(driver_, call.stream(p.hStream)));
    }
  };
  after(STREAM_API(cuMemcpyBatchAsync, ptsz), copied_batch);
  after(STREAM_API(cuMemcpyBatchAsync_v2, ptsz), copied_batch);
}

}  // namespace warpstack::probe
