#include "instrument/cuda/interceptor.hpp"

namespace warpstack::instrument {

void Interceptor::report_allocation(trace::Allocation allocation) {
  if (is_hidden()) return;
  if (allocation.kind == trace::Allocation::Kind::peer) {
    if (const std::optional<std::uint32_t> owner = driver_.device_of(allocation.address))
      allocation.owner = driver_.describe_device(*owner).uuid;
  }
  listener().allocated(allocation);
}

void Interceptor::watch_memory() {
  using enum trace::Allocation::Kind;
  const auto allocated = [this](const auto& p) { report_allocation({allocate, *p.dptr, p.bytesize}); };
  const auto released = [this](const auto& p) { report_allocation({release, p.dptr}); };
  after(API(cuMemAlloc_v2), allocated);
  after(API(cuMemAllocManaged), [this](const auto& p) {
    for (const auto kind : {allocate, managed}) report_allocation({kind, *p.dptr, p.bytesize});
  });
  const auto on_host = [this](trace::Allocation::Kind kind, const void* memory, std::size_t bytes) {
    report_allocation({kind, reinterpret_cast<Address>(memory), bytes});
  };
  after(API(cuMemAllocHost_v2), [=](const auto& p) { on_host(pinned, *p.pp, p.bytesize); });
  after(API(cuMemHostAlloc), [=](const auto& p) { on_host(pinned, *p.pp, p.bytesize); });
  after(API(cuMemHostRegister_v2), [=](const auto& p) { on_host(pinned, p.p, p.bytesize); });
  after(API(cuMemFreeHost), [=](const auto& p) { on_host(release, p.p, 0); });
  after(API(cuMemHostUnregister), [=](const auto& p) { on_host(release, p.p, 0); });
  after(STREAM_API(cuMemAllocAsync, ptsz), allocated);
  after(STREAM_API(cuMemAllocFromPoolAsync, ptsz), allocated);
  after(API(cuMemFree_v2), released);
  after(STREAM_API(cuMemFreeAsync, ptsz), released);
  after(API(cuMemAllocPitch_v2), [this](const auto& p) {
    report_allocation({allocate, *p.dptr, *p.pPitch * p.Height});
  });
  after(API(cuMemMap), [this](const auto& p) { mappings_.map(p.ptr, p.size, p.handle); });
  after(API(cuMemSetAccess), [this](const auto& p) {
    for (const trace::Allocation& allocation : mappings_.open(p.ptr, p.size)) report_allocation(allocation);
  });
  after(API(cuMemUnmap), [this](const auto& p) {
    mappings_.open(p.ptr, p.size);
    report_allocation({release, p.ptr, p.size});
  });

  const auto may_end_context = [this](CUpti_CallbackId id, bool surely) {
    add(id, 0, &Handlers::on_entry, [this, surely](const Call& /*call*/) { listener().context_may_end(surely); });
  };
  may_end_context(CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy_v2, true);
  may_end_context(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset, true);
  may_end_context(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset_v2, true);
  may_end_context(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease, false);
  may_end_context(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease_v2, false);
}

void Interceptor::watch_peer_memory() {
  using enum trace::Allocation::Kind;
  const auto opened = [this](const auto& p) {
    std::size_t bytes = 0;
    CUdeviceptr first = 0;
    driver_.check(driver_.cuMemGetAddressRange(&first, &bytes, *p.pdptr), "find the size of a peer's memory");
    report_allocation({peer, first, bytes});
  };
  after(API(cuIpcOpenMemHandle), opened);
  after(API(cuIpcOpenMemHandle_v2), opened);
  after(API(cuIpcCloseMemHandle), [this](const auto& p) { report_allocation({release, p.dptr}); });
  after(API(cuMemImportFromShareableHandle), [this](const auto& p) { mappings_.set_imported(*p.handle, true); });
  after(API(cuMemCreate), [this](const auto& p) { mappings_.set_imported(*p.handle, false); });
}

}  // namespace warpstack::instrument
