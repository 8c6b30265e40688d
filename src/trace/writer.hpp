#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "trace/device.hpp"
#include "trace/kernel.hpp"
#include "trace/native/address_codec.hpp"
#include "trace/native/cta_group.hpp"
#include "trace/native/path_codec.hpp"
#include "trace/native/piece_writer.hpp"
#include "trace/native/stream_writer.hpp"
#include "trace/step.hpp"

namespace warpstack::trace {

/// A launch's code and CTAs, once written. Several commands may use the same.
struct WrittenKernel {
  native::PieceRef body = native::no_piece;
  std::uint64_t ctas = 0;
  std::uint64_t warp_instructions = 0;
};

/// Writes a .wst as a stream, in memory that follows the open warps and not their length. Any number of kernels and
/// warps may be open at once, and different threads may write different warps and CTAs.
///
///     TraceWriter trace(sink);
///     KernelWriter kernel(trace, 1);
///     WarpWriter warp(kernel);
///     warp.add({.instruction = 0, .mask = all_lanes});
///     kernel.add_cta({0, 0, 0}, {&warp, 1});
///     trace.add({.action = Kernel{...}}, kernel.finish(code));
///     trace.finish();
class TraceWriter {
 public:
  explicit TraceWriter(ByteSink sink, const WriterOptions& options = {}) : pieces_(std::move(sink), options) {}

  /// A kernel's `traced_ctas` and `warp_instructions` are taken from `written`.
  void add(Command command, const WrittenKernel& written = {});
  /// A GPU is added before its first command. If it is added again, as when it gets a rank, the later record holds.
  void add_device(const Device& device);
  /// The same for a group and its first collective.
  void add_group(const Group& group);
  /// Something that whoever opens the trace must hear.
  void add_warning(const std::string& warning);
  /// Hands all commands so far to the sink. It ends the open pages, so frequent calls cost compression.
  void flush() { pieces_.flush(); }
  void finish() { pieces_.finish(); }

 private:
  friend class KernelWriter;

  native::PieceWriter pieces_;
};

class WarpWriter;

class KernelWriter {
 public:
  /// If several threads write the kernel, the number of its static `instructions` must be known.
  KernelWriter(TraceWriter& trace, std::uint32_t warps_per_cta, std::size_t instructions = 0)
      : pieces_(&trace.pieces_), warps_per_cta_(warps_per_cta), sites_(instructions) {}

  /// Ends the warps of a CTA, and leaves their writers empty for another. CTAs are replayed in the order of these
  /// calls.
  void add_cta(const Dim3& coordinate, std::span<WarpWriter> warps) { add_cta_at(written_.ctas, coordinate, warps); }
  /// The same for CTAs that end in any order, on any thread. Each position from 0 up must come once.
  void add_cta_at(std::uint64_t position, const Dim3& coordinate, std::span<WarpWriter> warps);
  /// The code comes last, so that it can be discovered on the way.
  WrittenKernel finish(const Code& code, std::vector<Flag> flags = {});

 private:
  friend class WarpWriter;

  /// A group's CTAs, each as a group of one, until all have ended.
  struct OpenGroup {
    explicit OpenGroup(std::size_t size) : ctas(size) {}

    std::vector<native::CtaGroup> ctas;
    std::size_t ended = 0;
  };

  void store_group(std::uint64_t number, const OpenGroup& group);

  native::PieceWriter* pieces_;
  std::uint32_t warps_per_cta_;
  native::Sites sites_;
  std::mutex mutex_;
  std::map<std::uint64_t, OpenGroup> open_groups_;
  std::vector<native::PieceRef> groups_;
  WrittenKernel written_;
};

class WarpWriter {
 public:
  explicit WarpWriter(KernelWriter& kernel);

  /// Adds `step`, and the instructions after it under the same mask, `count` steps in all.
  void add(Step step, std::uint32_t count = 1) {
    if (step != Step{run_.first.instruction + run_.length, run_.first.mask}) {
      end_run();
      run_.first = step;
    }
    run_.length += count;
  }
  [[nodiscard]] std::uint64_t steps() const { return earlier_steps_ + run_.length; }
  /// Follows `add` for every instruction that `has_addresses`. With an empty mask it stores nothing.
  void add_addresses(const LaneAddresses& addresses);
  /// The same for a writer that sees the same spacing often, and keeps it. The mask must not be empty.
  void add_addresses(Address first, const native::LaneSpacing& spacing);
  /// Follows `add` for every instruction that `has_values`.
  void add_values(std::span<const std::uint64_t> values);

 private:
  friend class KernelWriter;

  void end_run();
  /// Returns the number of steps.
  std::uint64_t finish(native::CtaGroup& group);

  KernelWriter* kernel_;
  native::Run run_;
  std::uint64_t earlier_steps_ = 0;
  native::PathEncoder path_encoder_;
  native::AddressEncoder address_encoder_;
  native::StreamWriter path_;
  native::StreamWriter addresses_;
  native::StreamWriter values_;
};

}  // namespace warpstack::trace
