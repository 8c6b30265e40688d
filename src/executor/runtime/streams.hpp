#pragma once

#include <chrono>
#include <optional>
#include <thread>

#include "executor/runtime/graph.hpp"
#include "executor/runtime/handles.hpp"

namespace warpstack::executor::runtime {

/// While a function for `--default-stream per-thread` runs, the null stream is the calling thread's own.
bool& null_stream_is_per_thread();

/// Streams, events and graphs. Work runs as soon as it is given, unless its stream is being captured.
class Streams {
 public:
  /// The nodes of a graph under capture that the next must wait for.
  struct Capture {
    cudaGraph_t graph = nullptr;
    std::vector<std::size_t> last;
  };

  struct Stream {
    instrument::Queue queue;
    int priority = 0;
    std::optional<Capture> capture;
    bool began_capture = false;
    cudaAccessPolicyWindow access_policy{};
  };

  struct Event {
    bool is_timed = true;
    std::optional<std::chrono::steady_clock::time_point> recorded;
    std::optional<Capture> capture;
  };

  explicit Streams(Context& context) : context_(context) {}

  cudaStream_t create(bool non_blocking, int priority);
  /// It takes the default streams too.
  Stream& operator[](cudaStream_t handle);
  void submit(cudaStream_t handle, Work work);

  void record(cudaEvent_t event, cudaStream_t stream);
  void wait(cudaStream_t stream, cudaEvent_t event);
  void host_waits(cudaStream_t stream);
  void host_waits(cudaEvent_t event);
  cudaGraph_t end_capture(cudaStream_t stream);

  Handles<cudaStream_t, Stream> created;
  Handles<cudaEvent_t, Event> events;
  Handles<cudaGraph_t, Graph> graphs;
  Handles<cudaGraphExec_t, Graph> executables;

 private:
  Context& context_;
  Stream legacy_;
  std::map<std::thread::id, cudaStream_t> of_threads_;
};

}  // namespace warpstack::executor::runtime
