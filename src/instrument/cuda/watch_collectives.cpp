#include <map>
#include <utility>

#include "instrument/cuda/interceptor.hpp"
#include "instrument/cuda/nccl.hpp"

namespace warpstack::instrument {
namespace {

thread_local CallBatch thread_batch;
thread_local bool stands_in = false;
/// The calling thread's place in each group, and whether it has had two in one.
thread_local std::map<std::uint64_t, std::uint32_t> members_of_thread;
thread_local bool has_several_members = false;

}  // namespace

bool Interceptor::is_hidden() { return stands_in || nccl::is_caller(); }

bool Interceptor::is_standing_in() { return stands_in; }

void Interceptor::set_standing_in(bool on) { stands_in = on; }

bool Interceptor::thread_drives_several_ranks() { return has_several_members; }

void Interceptor::prepare_for(const CollectiveCall& call) {
  guarded([&] {
    if (observes(reinterpret_cast<CUstream>(call.stream))) listener().preparing(call);
  });
}

void Interceptor::add_collective(CollectiveCall call) {
  Origin origin = listener().origin();
  call.collective.layer = std::move(origin.layer);
  call.collective.phase = origin.phase;
  const std::uint32_t member = call.collective.member;
  has_several_members |= members_of_thread.emplace(call.group.id, member).first->second != member;
  thread_batch.open();
  thread_batch.add(std::move(call));
  close_batch(true);
}

void Interceptor::open_batch() { thread_batch.open(); }

void Interceptor::close_batch(bool has_worked) {
  thread_batch.close();
  for (const CollectiveCall& call : thread_batch.take()) {
    if (has_worked) guarded([&] { report_collective(call); });
  }
}

void Interceptor::report_collective(const CollectiveCall& call) {
  auto* const stream = reinterpret_cast<CUstream>(call.stream);
  if (stream != nullptr && is_capturing(stream)) return mark_in_capture(call);

  // The thread's context may be another GPU's, and then says nothing about the default stream.
  const auto queue_on_its_gpu = [&](std::uint64_t handle) {
    Queue queue = queue_of(driver_, reinterpret_cast<CUstream>(handle));
    queue.device = call.device;
    return queue;
  };
  const auto follow = [this](Queue later, Queue earlier) {
    listener().ordered([=](StreamOrder& order) { order.follow(later, earlier); });
  };
  const Queue queue = queue_on_its_gpu(call.stream);
  for (const std::uint64_t other : call.other_streams) follow(queue, queue_on_its_gpu(other));
  listener().communicated(call, queue);
  for (const std::uint64_t other : call.other_streams) follow(queue_on_its_gpu(other), queue);
}

void Interceptor::mark_in_capture(CollectiveCall call) {
  auto* const stream = reinterpret_cast<CUstream>(call.stream);
  const CurrentContext current(driver_, driver_.context_of(stream));
  CUevent mark = nullptr;
  driver_.check(driver_.cuEventCreate(&mark, CU_EVENT_DISABLE_TIMING), "mark a collective in its graph");
  call.collective.launch = trace::LaunchKind::graph;
  notes_.add(mark, std::move(call));
  driver_.check(driver_.cuEventRecordWithFlags(mark, stream, CU_EVENT_RECORD_EXTERNAL),
                "mark a collective in its graph");
}

void Interceptor::warn(std::string_view problem) {
  guarded([&] { listener().warned(problem); });
}

}  // namespace warpstack::instrument
