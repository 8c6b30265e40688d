#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "trace/kernel.hpp"
#include "tracer/session/weight_owners.hpp"

namespace warpstack::tracer {

/// What the program says that it is doing.
struct Label {
  std::string layer;
  trace::Phase phase = trace::Phase::unknown;
  std::vector<std::string> ranges;
};

/// The open NVTX ranges and the current layer. Threads may share it.
class Labels {
 public:
  /// NVTX keeps a stack of ranges for each thread and domain. Both return the range's depth, or -1 if there is none.
  int push(const void* domain, std::string name);
  int pop(const void* domain);
  /// A range that belongs to the whole process.
  std::uint64_t start(std::string name);
  void end(std::uint64_t range);
  /// For the whole process, since PyTorch runs the backward pass on other threads.
  void set_layer(std::string layer, trace::Phase phase);

  /// See `WeightOwners`. No bytes remove a tensor.
  void set_owner(std::string layer, Address first, std::uint64_t bytes);
  [[nodiscard]] bool has_owners() const;
  /// Narrows the label of the next launch down to the owner of its tensors.
  void refine(Label& label, std::string_view parameters);

  /// For a launch by the calling thread.
  [[nodiscard]] Label current() const;
  [[nodiscard]] bool any_range_matches(const std::vector<std::string>& globs) const;

 private:
  struct Range {
    std::string name;
    /// No thread, for a range of the process.
    std::thread::id thread;
    const void* domain = nullptr;
  };

  [[nodiscard]] std::vector<std::uint64_t> stack_of(const void* domain) const;

  mutable std::mutex mutex_;
  /// In order of opening.
  std::map<std::uint64_t, Range> ranges_;
  std::uint64_t opened_ = 0;
  WeightOwners owners_;
  std::string layer_;
  trace::Phase phase_ = trace::Phase::unknown;
};

/// The process's own. It is never destroyed, since the program may use NVTX while it exits.
Labels& process_labels();

}  // namespace warpstack::tracer
