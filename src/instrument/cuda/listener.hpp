#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "instrument/collective_call.hpp"
#include "instrument/cuda/driver.hpp"
#include "instrument/stream_order.hpp"
#include "trace/kernel.hpp"
#include "trace/tensor_map.hpp"

namespace warpstack::instrument {

/// The part of a model that some work belongs to.
struct Origin {
  std::string layer;
  trace::Phase phase = trace::Phase::unknown;

  bool operator==(const Origin&) const = default;
};

/// A kernel that is about to start, however the program asked for it.
struct Launch {
  /// It may be a `CUkernel`; see `Driver::function_of`.
  CUfunction function = nullptr;
  std::string name;
  trace::Dim3 grid;
  trace::Dim3 block;
  std::uint32_t dynamic_shared_bytes = 0;
  CUstream stream = nullptr;
  Queue queue;
  /// As `cuLaunchKernel` takes them: a pointer to each parameter, or else a list that names one buffer.
  void** parameters = nullptr;
  void** extra = nullptr;

  /// Without it, the kernel's own attributes decide.
  std::optional<trace::Dim3> cluster;
  std::optional<int> carveout_percent;
  /// What the program last asked for with `cuFuncSetCacheConfig`.
  CUfunc_cache cache_config = CU_FUNC_CACHE_PREFER_NONE;
  /// Without it, the stream's holds.
  std::optional<CUaccessPolicyWindow> access_policy;
  bool cooperative = false;
  bool dependent = false;

  bool in_graph = false;
  /// Of a node, as it was captured.
  Origin origin;
  /// Why no other function can take this one's place, if that is so.
  std::string obstacle;

  void take_attribute(const CUlaunchAttribute& attribute);
  /// Its parameters as the kernel finds them in memory.
  [[nodiscard]] std::string packed_parameters(const ParameterPlaces& places) const;
  /// The share of the SM's memory that it asks to have as shared memory, by any of CUDA's ways to ask.
  [[nodiscard]] std::optional<int> wanted_carveout(const Driver& driver) const;
};

/// Another function to run in a launch's place.
class Substitute {
 public:
  virtual ~Substitute() = default;

  /// Null refuses the launch: the driver then reports an error, and nothing runs.
  [[nodiscard]] virtual CUfunction function() const = 0;
  /// The driver has taken the launch, or refused it.
  virtual void launched(CUresult result) = 0;
};

using OrderChange = std::function<void(StreamOrder&)>;

/// A tool that watches a program's use of the GPU, and may run other code in place of its kernels. It is called on the
/// program's threads, several at once. It may use the driver, and does not hear of its own calls.
class Listener {
 public:
  virtual ~Listener() = default;

  /// While this is false it hears only of allocations, collectives, the profiler's range and problems.
  virtual bool listening() = 0;

  /// Null leaves the launch alone.
  virtual std::unique_ptr<Substitute> launching(const Launch& launch) = 0;
  /// While it is not listening, a kernel has been launched or captured. `name` may be null.
  virtual void launched_unheard(CUfunction /*function*/, const char* /*name*/) {}
  /// If it wants a graph with these kernels, its nodes run one by one and it hears of each. If not, it runs as it is.
  virtual bool wants_graph(std::span<const std::string> kernels, bool has_collectives) = 0;
  /// That of what the calling thread starts now.
  virtual Origin origin() { return {}; }

  /// The library is about to get a call, unless that is being captured. It may still fail.
  virtual void preparing(const CollectiveCall& /*call*/) {}
  /// A collective is in its queue. The listener hears nothing of the kernels, copies and memory that it takes.
  virtual void communicated(const CollectiveCall& call, Queue queue) = 0;
  /// One of NCCL's kernels runs for a call that it has not heard of. `reason` says why not.
  virtual void missed_collective(std::string_view reason) = 0;

  /// Whether it wants to hear of `copying`.
  virtual bool prepares_copies() { return false; }
  /// A copy or a fill is about to be queued. It may still fail.
  virtual void copying(const trace::Copy& /*copy*/, CUstream /*stream*/) {}
  /// Whether an address is of device memory that it provides only on demand, and that the driver may not know.
  virtual bool provides(Address /*address*/) { return false; }
  /// The program is about to ask the driver what such an address is.
  virtual void asking_about(Address /*address*/) {}
  virtual void copied(const trace::Copy& copy, Queue queue) = 0;
  virtual void allocated(const trace::Allocation& allocation) = 0;
  /// An event, a wait or the like. `change` tells a `StreamOrder` of it, and may be kept for later.
  virtual void ordered(const OrderChange& /*change*/) {}
  /// The same for a wait of the host's, which has ended.
  virtual void host_waited(const OrderChange& change) = 0;
  /// A stream will stand still until a word of memory has some value, which the program may have yet to write.
  virtual void waits_for_value() {}
  /// It hears of these while it is not listening too.
  virtual void tensor_map_encoded(const trace::TensorMap& /*map*/) {}
  virtual void profiling(bool /*on*/) {}
  /// A call is about to destroy a context, or else to give up a reference that may be its last.
  virtual void context_may_end(bool /*surely*/) {}
  /// It runs inside the driver, and so must not call it.
  virtual void context_ending(CUcontext /*context*/) {}
  virtual void warned(std::string_view /*problem*/) {}
  /// Something went wrong in a call from the program, which goes on regardless.
  virtual void failed(std::string_view problem) = 0;
};

/// The queue of a stream that the calling thread names.
Queue queue_of(const Driver& driver, CUstream stream);

}  // namespace warpstack::instrument
