#pragma once

#include <cupti.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "instrument/cuda/capture_notes.hpp"
#include "instrument/cuda/copies.hpp"
#include "instrument/cuda/driver.hpp"
#include "instrument/cuda/graph_copy.hpp"
#include "instrument/cuda/listener.hpp"
#include "instrument/cuda/modules.hpp"
#include "instrument/mappings.hpp"

namespace warpstack::instrument {

/// One of the driver's functions, by its parameters and CUPTI's numbers for it.
template <class Parameters>
struct Api {
  CUpti_CallbackId id = 0;
  /// The variant for which stream 0 is the calling thread's own, if there is one.
  CUpti_CallbackId per_thread_id = 0;
};

#define API(name) \
  Api<name##_params> { CUPTI_DRIVER_TRACE_CBID_##name }
#define STREAM_API(name, suffix) \
  Api<name##_params> { CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_DRIVER_TRACE_CBID_##name##_##suffix }

/// Turns the program's calls to the driver, which the runtime and all libraries go through, into a listener's events.
/// There is one for the process, and it is never destroyed.
class Interceptor {
 public:
  /// Throws Failure if another profiler is attached.
  Interceptor(const Driver& driver, Modules& modules, Listener& listener);

  /// Null until there is one, and once it has been detached.
  static Interceptor* of_process() { return the_attached; }

  /// Another tool takes over. The old one may still hear of calls that are under way.
  void report_to(Listener& listener) { listener_ = &listener; }
  [[nodiscard]] bool reports_to(const Listener& listener) const { return listener_ == &listener; }

  /// Leaves CUPTI to another profiler, for good.
  void detach() const {
    the_attached = nullptr;
    driver_.cuptiUnsubscribe(subscriber_);
  }

  // Collectives come from NCCL and from PyTorch, since no call to the driver shows them. See watch_collectives.cpp.
  void prepare_for(const CollectiveCall& call);
  void add_collective(CollectiveCall call);
  /// The calling thread's collectives start together, as the batch is closed.
  static void open_batch();
  void close_batch(bool has_worked);
  /// While this is on, the calling thread's work only imitates a collective, and is not reported.
  static void set_standing_in(bool on);
  /// Whether the calling thread has made calls for several members of one group, which may then wait for it.
  static bool thread_drives_several_ranks();
  void warn(std::string_view problem);
  [[nodiscard]] bool listener_provides(Address address) const { return listener().provides(address); }

  /// While one exists, the calling thread's use of the driver is ours: it is not reported, and does not upset a capture
  /// that another thread is making.
  class OwnCalls {
   public:
    explicit OwnCalls(const Driver& driver);
    OwnCalls(const OwnCalls&) = delete;
    OwnCalls& operator=(const OwnCalls&) = delete;
    ~OwnCalls();

   private:
    const Driver& driver_;
    bool is_nested_;
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

 private:
  struct Call {
    const CUpti_CallbackData& data;
    bool per_thread_stream = false;

    [[nodiscard]] CUstream stream(CUstream named = nullptr) const {
      return named == nullptr && per_thread_stream ? CU_STREAM_PER_THREAD : named;
    }
    [[nodiscard]] CUresult result() const { return *static_cast<const CUresult*>(data.functionReturnValue); }
  };
  using Handler = std::function<void(const Call&)>;
  struct Handlers {
    bool per_thread_stream = false;
    std::vector<Handler> on_entry;
    std::vector<Handler> on_exit;
  };

  /// A handler may leave out its second argument.
  static void invoke(const auto& handle, auto& parameters, const Call& call) {
    if constexpr (requires { handle(parameters); }) {
      handle(parameters);
    } else {
      handle(parameters, call);
    }
  }
  /// `handle(parameters, call)` runs first. The driver uses what it writes into the parameters.
  template <class Parameters, class Handle>
  void before(Api<Parameters> api, Handle handle) {
    add(api.id, api.per_thread_id, &Handlers::on_entry, [handle](const Call& call) {
      invoke(handle, *static_cast<Parameters*>(const_cast<void*>(call.data.functionParams)), call);
    });
  }
  /// `handle(parameters, call)` runs if the call succeeded.
  template <class Parameters, class Handle>
  void after(Api<Parameters> api, Handle handle) {
    add(api.id, api.per_thread_id, &Handlers::on_exit, [handle](const Call& call) {
      if (call.result() == CUDA_SUCCESS)
        invoke(handle, *static_cast<const Parameters*>(call.data.functionParams), call);
    });
  }
  void add(CUpti_CallbackId id, CUpti_CallbackId per_thread_id, std::vector<Handler> Handlers::*list,
           const Handler& handler);

  // These are in the files watch_*.cpp.
  void watch_launches();
  void watch_graphs();
  void watch_memory();
  void watch_peer_memory();
  void watch_modules();
  void watch_sources();
  void watch_copies();
  void watch_tensor_maps();
  void watch_events();
  void watch_host_waits();
  void watch_values();

  [[nodiscard]] Listener& listener() const { return *listener_; }
  void begin_launch(const Call& call, CUfunction& function, Launch launch);
  void end_launch(const Call& call);
  /// The stream is being captured, and has just got a node.
  void note_captured(CUstream stream);
  void begin_graph(const Call& call, CUgraphExec& executable, CUstream stream);
  void end_graph(const Call& call);
  /// Tells the listener of what `describe()` returns, before the driver gets it.
  void announce_copies(CUstream stream, const auto& describe) {
    if (!listener().prepares_copies() || !observes(stream)) return;
    for (const trace::Copy& copy : describe()) listener().copying(copy, stream);
  }
  /// `host_waits` says that the call was one that blocks if the host's memory takes part.
  void report_copies(const Copies& copies, CUstream stream, bool host_waits = false);
  void report_allocation(trace::Allocation allocation);
  void report_collective(const CollectiveCall& call);
  void mark_in_capture(CollectiveCall call);
  /// Whether the calling thread's work is part of a collective. Such threads must never wait for the listener, which
  /// may itself be waiting for that collective.
  [[nodiscard]] static bool is_hidden();
  [[nodiscard]] static bool is_standing_in();
  /// Runs it as our own calls, and reports what it throws.
  void guarded(const std::function<void()>& action);
  /// False also for hidden work, and while the stream is being captured, since its commands do not run.
  [[nodiscard]] bool observes(CUstream stream) const;
  [[nodiscard]] bool is_capturing(CUstream stream) const;
  std::shared_ptr<GraphCopy> graph_of(CUgraphExec executable);
  CUgraphExec empty_graph(CUstream stream);
  void enable(CUpti_CallbackDomain domain, CUpti_CallbackId id) const;

  static void CUPTIAPI callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& data);
  static void on_own_call(CUpti_CallbackId id, const CUpti_CallbackData& data);
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data);

  static inline std::atomic<Interceptor*> the_attached = nullptr;
  const Driver& driver_;
  Modules& modules_;
  std::atomic<Listener*> listener_;
  std::map<CUpti_CallbackId, Handlers> handlers_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  CacheConfigs cache_configs_{driver_};
  Mappings mappings_;
  CaptureNotes notes_;

  std::mutex graphs_mutex_;
  std::map<CUgraphExec, std::shared_ptr<GraphCopy>> graphs_;
  /// By context and stream.
  std::map<std::pair<unsigned long long, std::uint64_t>, CUgraphExec> empty_graphs_;
  /// CUPTI does not promise that the driver uses what we write into a call's parameters.
  std::once_flag graph_swap_tried_;
  bool can_swap_graphs_ = false;
};

}  // namespace warpstack::instrument
