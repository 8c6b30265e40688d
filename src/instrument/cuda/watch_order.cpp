#include <span>

#include "instrument/cuda/interceptor.hpp"

namespace warpstack::instrument {
namespace {

/// A stream's write of a value, or its wait for one, as the copy that touches the same page.
trace::Copy copy_of_word(Address address, bool is_written) {
  using enum trace::Copy::Kind;
  return is_written ? trace::Copy{fill, address, 0, 4} : trace::Copy{device_to_host, 0, address, 4};
}

Copies copies_of_words(const CUstreamBatchMemOpParams* operations, std::size_t count) {
  Copies copies;
  for (const CUstreamBatchMemOpParams& one : std::span(operations, operations == nullptr ? 0 : count)) {
    if (one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 || one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
      copies.push_back(copy_of_word(one.writeValue.address, true));
    if (one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64)
      copies.push_back(copy_of_word(one.waitValue.address, false));
  }
  return copies;
}

}  // namespace
namespace {

EventKey key_of(CUevent event) { return reinterpret_cast<EventKey>(event); }

/// An ordinary context's events cover the green contexts that were made from it.
QueueGroup group_of(const Driver& driver, CUcontext context) { return {driver.device_of(context)}; }

QueueGroup group_of(const Driver& driver, CUgreenCtx green) {
  CUcontext context = nullptr;
  driver.check(driver.cuCtxFromGreenCtx(&context, green), "identify a green context");
  return {driver.device_of(context), reinterpret_cast<std::uint64_t>(context)};
}

}  // namespace

void Interceptor::watch_events() {
  const auto record = [](StreamOrder& order, EventKey event, auto where) { order.record(event, where); };
  const auto wait = [](StreamOrder& order, EventKey event, auto where) { order.wait(where, event); };
  const auto report = [this](auto change, CUevent event, auto where) {
    listener().ordered([=](StreamOrder& order) { change(order, key_of(event), where); });
  };
  const auto in_stream = [this, report](auto api, auto change) {
    after(api, [this, report, change](const auto& p, const Call& call) {
      CUstream stream = call.stream(p.hStream);
      if (observes(stream)) report(change, p.hEvent, queue_of(driver_, stream));
    });
  };
  const auto in_context = [this, report](auto api, auto change) {
    after(api, [this, report, change](const auto& p) { report(change, p.hEvent, group_of(driver_, p.hCtx)); });
  };
  in_stream(STREAM_API(cuEventRecord, ptsz), record);
  in_stream(STREAM_API(cuEventRecordWithFlags, ptsz), record);
  in_stream(STREAM_API(cuStreamWaitEvent, ptsz), wait);
  in_context(API(cuCtxRecordEvent), record);
  in_context(API(cuGreenCtxRecordEvent), record);
  in_context(API(cuCtxWaitEvent), wait);
  in_context(API(cuGreenCtxWaitEvent), wait);
}

/// Queries are left out. A traced kernel has always ended by the time that anyone asks, so they would add false edges.
void Interceptor::watch_host_waits() {
  after(API(cuEventSynchronize), [this](const auto& p) {
    if (listener().listening() && !is_hidden())
      listener().host_waited([event = key_of(p.hEvent)](StreamOrder& order) { order.host_waits(event); });
  });
  after(STREAM_API(cuStreamSynchronize, ptsz), [this](const auto& p, const Call& call) {
    if (!listener().listening() || is_hidden()) return;
    listener().host_waited(
        [queue = queue_of(driver_, call.stream(p.hStream))](StreamOrder& order) { order.host_waits(queue); });
  });
  for (const CUpti_CallbackId id :
       {CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2}) {
    add(id, 0, &Handlers::on_exit, [this](const Call& /*call*/) {
      if (listener().listening() && !is_hidden()) listener().host_waited(&StreamOrder::host_waits_for_all);
    });
  }
}

void Interceptor::watch_values() {
  const auto written = [this](CUstream stream, Address address, std::uint64_t value, int bits) {
    if (!observes(stream)) return;
    report_copies(describe_fill(address, bits / 8), stream);
    listener().ordered(
        [=, queue = queue_of(driver_, stream)](StreamOrder& order) { order.write_value(queue, address, value); });
  };
  const auto awaited = [this](CUstream stream, Address address, std::uint64_t value, int bits, unsigned flags) {
    if (!is_hidden()) listener().waits_for_value();
    if (!observes(stream)) return;
    const ValueWait wait{address, value, static_cast<ValueWait::Test>(flags & 3), bits};
    listener().ordered([wait, queue = queue_of(driver_, stream)](StreamOrder& order) { order.wait(queue, wait); });
  };

  const auto write = [=](const auto& p, const Call& call) {
    written(call.stream(p.stream), p.addr, p.value, 8 * sizeof p.value);
  };
  const auto wait = [=](const auto& p, const Call& call) {
    awaited(call.stream(p.stream), p.addr, p.value, 8 * sizeof p.value, p.flags);
  };
  const auto batch = [=](const auto& p, const Call& call) {
    CUstream stream = call.stream(p.stream);
    for (const CUstreamBatchMemOpParams& one : std::span(p.paramArray, p.count)) {
      const auto& [to_wait, to_write] = std::tie(one.waitValue, one.writeValue);
      if (one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) written(stream, to_write.address, to_write.value, 32);
      if (one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64) written(stream, to_write.address, to_write.value64, 64);
      if (one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32)
        awaited(stream, to_wait.address, to_wait.value, 32, to_wait.flags);
      if (one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64)
        awaited(stream, to_wait.address, to_wait.value64, 64, to_wait.flags);
    }
  };
  const auto watch_word = [this](auto api, auto handle, bool is_written) {
    before(api, [this, is_written](const auto& p, const Call& call) {
      this->announce_copies(call.stream(p.stream), [&] { return Copies{copy_of_word(p.addr, is_written)}; });
    });
    after(api, handle);
  };
  const auto watch_batch = [this, batch](auto api) {
    before(api, [this](const auto& p, const Call& call) {
      this->announce_copies(call.stream(p.stream), [&] { return copies_of_words(p.paramArray, p.count); });
    });
    after(api, batch);
  };
  watch_word(STREAM_API(cuStreamWriteValue32_v2, ptsz), write, true);
  watch_word(STREAM_API(cuStreamWriteValue64_v2, ptsz), write, true);
  watch_word(STREAM_API(cuStreamWaitValue32_v2, ptsz), wait, false);
  watch_word(STREAM_API(cuStreamWaitValue64_v2, ptsz), wait, false);
  watch_batch(STREAM_API(cuStreamBatchMemOp_v2, ptsz));
  watch_word(STREAM_API(cuStreamWriteValue32, ptsz), write, true);
  watch_word(STREAM_API(cuStreamWriteValue64, ptsz), write, true);
  watch_word(STREAM_API(cuStreamWaitValue32, ptsz), wait, false);
  watch_word(STREAM_API(cuStreamWaitValue64, ptsz), wait, false);
  watch_batch(STREAM_API(cuStreamBatchMemOp, ptsz));
}

}  // namespace warpstack::instrument
