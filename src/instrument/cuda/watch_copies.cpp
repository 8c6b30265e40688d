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
    const auto stream_of = [](const Parameters& p, const Call& call) {
      if constexpr (names_stream<Parameters>) return call.stream(p.hStream);
      return call.stream();
    };
    before(api, [=, this](const Parameters& p, const Call& call) {
      if constexpr (requires { p.pCopy; }) {
        if (p.pCopy == nullptr) return;
      }
      announce_copies(stream_of(p, call), [&] { return describe(p); });
    });
    after(api, [=, this](const Parameters& p, const Call& call) {
      CUstream stream = stream_of(p, call);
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

  // `describe(p, n)` gives the copies of one of a batch's `count` operations.
  const auto watch_batch = [this]<class Parameters>(Api<Parameters> api, auto stream, auto count, auto describe) {
    before(api, [=, this](const Parameters& p, const Call& call) {
      for (std::size_t n = 0; n < p.*count; ++n)
        announce_copies(call.stream(p.*stream), [&] { return describe(p, n); });
    });
    after(api, [=, this](const Parameters& p, const Call& call) {
      for (std::size_t n = 0; n < p.*count && observes(call.stream(p.*stream)); ++n)
        report_copies(describe(p, n), call.stream(p.*stream));
    });
  };
  const auto of_list = [this](const auto& p, std::size_t n) {
    return describe_copy(driver_, p.dsts[n], p.srcs[n], p.sizes[n]);
  };
  const auto of_boxes = [this](const auto& p, std::size_t n) { return describe_copy(driver_, p.opList[n]); };
  const auto of_compressed = [this](const auto& p, std::size_t n) {
    const CUmemDecompressParams& one = p.paramsArray[n];
    return describe_copy(driver_, host_address(one.dst), host_address(one.src), one.dstNumBytes);
  };
#define WATCH_BATCH(name, stream, count, describe)                                                       \
  watch_batch(Api<name##_params>{CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_DRIVER_TRACE_CBID_##name##_ptsz}, \
              &name##_params::stream, &name##_params::count, describe)
  WATCH_BATCH(cuMemcpyBatchAsync, hStream, count, of_list);
  WATCH_BATCH(cuMemcpyBatchAsync_v2, hStream, count, of_list);
  WATCH_BATCH(cuMemcpy3DBatchAsync, hStream, numOps, of_boxes);
  WATCH_BATCH(cuMemcpy3DBatchAsync_v2, hStream, numOps, of_boxes);
  WATCH_BATCH(cuMemBatchDecompressAsync, stream, count, of_compressed);
#undef WATCH_BATCH

  const auto asking = [this](const auto& p) {
    if (listener().provides(p.ptr)) listener().asking_about(p.ptr);
  };
  before(API(cuPointerGetAttribute), asking);
  before(API(cuPointerGetAttributes), asking);
}

}  // namespace warpstack::instrument
