#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "instrument/stream_order.hpp"
#include "trace/writer.hpp"
#include "tracer/session/ranks.hpp"

namespace warpstack::tracer {

using DescribeDevice = std::function<trace::Device(std::uint32_t number)>;

/// A trace file that grows as a program runs, and can be read up to its last kernel however the program ends. It takes
/// its name with its first kernel or collective, so a recording without one leaves nothing and replaces nothing.
class Recording {
 public:
  /// Throws InputError if the place is not writable.
  Recording(std::filesystem::path path, DescribeDevice describe_device, const Ranks& ranks);
  ~Recording();

  [[nodiscard]] trace::TraceWriter& writer() { return *writer_; }
  [[nodiscard]] instrument::StreamOrder& order() { return order_; }
  /// Once a write has failed, nothing more can be added.
  [[nodiscard]] bool broken() const { return broken_; }

  /// Throws Failure if the disk is full.
  void add(trace::Command command, instrument::Queue queue, const trace::WrittenKernel& written = {});
  /// Before its first collective.
  void add(const trace::Group& group);

 private:
  /// Writes the records of GPUs that are new, or whose ranks have changed.
  void update_devices(const trace::Command& command, instrument::Queue queue);
  void write(std::string_view bytes);

  std::filesystem::path path_;
  /// Empty once the file has its name.
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  /// Kernels are written by other threads.
  std::atomic<bool> broken_ = false;
  std::optional<trace::TraceWriter> writer_;
  instrument::StreamOrder order_;
  DescribeDevice describe_device_;
  const Ranks& ranks_;
  std::map<std::uint32_t, trace::Device> devices_;
  std::set<std::uint64_t> groups_;
};

}  // namespace warpstack::tracer
