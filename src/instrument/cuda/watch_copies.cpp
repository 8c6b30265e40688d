#include <span>

#include "instrument/cuda/copies.hpp"
#include "instrument/cuda/interceptor.hpp"

namespace warpstack::instrument {
namespace {

template <class Parameters>
constexpr bool names_stream = requires(Parameters parameters) {
  parameters.hStream;
};

Address host_address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace

void Interceptor::report_copies(const Copies& copies, CUstream stream, bool host_waits) {
  const Queue queue = queue_of(driver_, stream);
  for (const trace::Copy& copy : copies) listener().copied(copy, queue);
  if (!host_waits || copies.empty()) return;
  using enum trace::Copy::Kind;
  if (copies.front().kind == host_to_device || copies.front().kind == device_to_host) {
    listener().host_waited([queue](StreamOrder& order) { order.host_waits(queue); });
  }
}

void Interceptor::watch_copies() {
  using enum trace::Copy::Kind;
  const auto watch = [this]<class Parameters>(Api<Parameters> api, auto describe) {
    after(api, [this, describe](const Parameters& p, const Call& call) {
      CUstream stream = call.stream();
      if constexpr (names_stream<Parameters>) stream = call.stream(p.hStream);
      if (observes(stream)) report_copies(describe(p), stream, !names_stream<Parameters>);
      if (names_stream<Parameters> && is_capturing(stream)) note_captured(stream);
    });
  };
#define WATCH(name, suffix, ...) watch(STREAM_API(name, suffix), [&](const auto& p) { return __VA_ARGS__; })
#define WATCH_BOTH(blocking, asynchronous, ...) \
  WATCH(blocking, ptds, __VA_ARGS__);           \
  WATCH(asynchronous, ptsz, __VA_ARGS__)
  WATCH_BOTH(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2,
             Copies{{host_to_device, p.dstDevice, host_address(p.srcHost), p.ByteCount}});
  WATCH_BOTH(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2,
             Copies{{device_to_host, host_address(p.dstHost), p.srcDevice, p.ByteCount}});
  WATCH_BOTH(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, Copies{{device_to_device, p.dstDevice, p.srcDevice, p.ByteCount}});
  WATCH_BOTH(cuMemcpyPeer, cuMemcpyPeerAsync, Copies{{device_to_device, p.dstDevice, p.srcDevice, p.ByteCount}});
  WATCH(cuMemcpyAtoD_v2, ptds, Copies{{device_to_device, p.dstDevice, 0, p.ByteCount}});
  WATCH(cuMemcpyDtoA_v2, ptds, Copies{{device_to_device, 0, p.srcDevice, p.ByteCount}});
  WATCH_BOTH(cuMemcpy, cuMemcpyAsync, describe_copy(driver_, p.dst, p.src, p.ByteCount));
  WATCH(cuMemcpy2D_v2, ptds, describe_copy(driver_, *p.pCopy));
  WATCH_BOTH(cuMemcpy2DUnaligned_v2, cuMemcpy2DAsync_v2, describe_copy(driver_, *p.pCopy));
  WATCH_BOTH(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, describe_copy(driver_, *p.pCopy));
  WATCH_BOTH(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, describe_copy(driver_, *p.pCopy));
  WATCH_BOTH(cuMemsetD8_v2, cuMemsetD8Async, describe_fill(p.dstDevice, p.N));
  WATCH_BOTH(cuMemsetD16_v2, cuMemsetD16Async, describe_fill(p.dstDevice, 2 * p.N));
  WATCH_BOTH(cuMemsetD32_v2, cuMemsetD32Async, describe_fill(p.dstDevice, 4 * p.N));
  WATCH_BOTH(cuMemsetD2D8_v2, cuMemsetD2D8Async, describe_fill(p.dstDevice, p.Width, p.Height, p.dstPitch));
  WATCH_BOTH(cuMemsetD2D16_v2, cuMemsetD2D16Async, describe_fill(p.dstDevice, 2 * p.Width, p.Height, p.dstPitch));
  WATCH_BOTH(cuMemsetD2D32_v2, cuMemsetD2D32Async, describe_fill(p.dstDevice, 4 * p.Width, p.Height, p.dstPitch));
  WATCH(cuMemPrefetchAsync_v2, ptsz,
        Copies{{p.location.type == CU_MEM_LOCATION_TYPE_DEVICE ? host_to_device : device_to_host, p.devPtr, p.devPtr,
                p.count}});
#undef WATCH_BOTH
#undef WATCH

  const auto copied_batch = [this](const auto& p, const Call& call) {
    for (std::size_t n = 0; n < p.count && observes(call.stream(p.hStream)); ++n) {
      report_copies(describe_copy(driver_, p.dsts[n], p.srcs[n], p.sizes[n]), call.stream(p.hStream));
    }
  };
  after(STREAM_API(cuMemcpyBatchAsync, ptsz), copied_batch);
  after(STREAM_API(cuMemcpyBatchAsync_v2, ptsz), copied_batch);
  const auto copied_boxes = [this](const auto& p, const Call& call) {
    for (std::size_t n = 0; n < p.numOps && observes(call.stream(p.hStream)); ++n) {
      report_copies(describe_copy(driver_, p.opList[n]), call.stream(p.hStream));
    }
  };
  after(STREAM_API(cuMemcpy3DBatchAsync, ptsz), copied_boxes);
  after(STREAM_API(cuMemcpy3DBatchAsync_v2, ptsz), copied_boxes);
  after(STREAM_API(cuMemBatchDecompressAsync, ptsz), [this](const auto& p, const Call& call) {
    if (!observes(call.stream(p.stream))) return;
    for (const CUmemDecompressParams& one : std::span(p.paramsArray, p.count)) {
      report_copies(describe_copy(driver_, host_address(one.dst), host_address(one.src), one.dstNumBytes),
                    call.stream(p.stream));
    }
  });
}

}  // namespace warpstack::instrument
