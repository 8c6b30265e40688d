#include "probe/cuda/interceptor.hpp"

namespace warpstack::probe {

void Interceptor::watch_order() {
  const auto recorded = [this](const auto& p, const Call& call) {
    CUstream stream = call.stream(p.hStream);
    if (hears(stream)) listener().event_recorded(reinterpret_cast<EventKey>(p.hEvent), queue_of(driver_, stream));
  };
  after(STREAM_API(cuEventRecord, ptsz), recorded);
  after(STREAM_API(cuEventRecordWithFlags, ptsz), recorded);
  after(STREAM_API(cuStreamWaitEvent, ptsz), [this](const auto& p, const Call& call) {
    CUstream stream = call.stream(p.hStream);
    if (hears(stream)) listener().event_awaited(reinterpret_cast<EventKey>(p.hEvent), queue_of(driver_, stream));
  });

  // Queries are left out. A traced kernel has always ended by the time that anyone asks, so they would add false edges.
  after(API(cuEventSynchronize), [this](const auto& p, const Call& /*call*/) {
    if (listener().listening()) listener().event_awaited(reinterpret_cast<EventKey>(p.hEvent), std::nullopt);
  });
  after(STREAM_API(cuStreamSynchronize, ptsz), [this](const auto& p, const Call& call) {
    if (listener().listening()) listener().synchronised(queue_of(driver_, call.stream(p.hStream)));
  });
  for (const CUpti_CallbackId id :
       {CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2}) {
    add(id, 0, &Handlers::on_exit, [this](const Call& /*call*/) {
      if (listener().listening()) listener().synchronised(std::nullopt);
    });
  }
}

}  // namespace warpstack::probe
