#pragma once

#include <cstdint>
#include <memory>
#include <unordered_set>
#include <vector>

#include "gpu/load_store/copy_lines.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// What one CTA does, read from the trace with no timing.
struct CtaWork {
  std::uint64_t steps = 0;
  /// The lines of global memory that it touches, ascending, each once.
  std::vector<std::uint64_t> lines;
  /// Those of them that it writes.
  std::vector<std::uint64_t> written_lines;
  /// Whether a global load, store or atomic has the address 0.
  bool has_null_access = false;
};

/// Reads a launch's CTAs some fifty times as fast as they are simulated.
class CtaWalker {
 public:
  CtaWalker(const trace::Trace& trace, std::size_t command);

  [[nodiscard]] bool has_flags() const { return !reader_->flags().empty(); }
  /// Takes up to `most_steps` of each warp. The result lasts until the next call.
  const CtaWork& walk(std::uint64_t cta, std::uint64_t most_steps = ~std::uint64_t{0});

 private:
  enum class Access : std::uint8_t { none, lanes, tile, range, listed };
  struct Use {
    Access access = Access::none;
    bool has_addresses = false;
    bool has_values = false;
    bool writes = false;
    /// Unlike a prefetch or an async copy, which may be told to read nothing.
    bool needs_valid_address = false;
    /// The other lanes of such an async copy only store zeros, and their addresses may lie in any tensor.
    bool lists_reading_lanes = false;
  };

  void take_step(trace::WarpCursor& warp);
  void add_copy(Access access);
  void add_address(Address address);

  const trace::Kernel& kernel_;
  std::unique_ptr<trace::KernelReader> reader_;
  std::vector<Use> uses_;
  std::vector<trace::WarpCursor> warps_;
  trace::LaneAddresses addresses_;
  trace::Values values_;
  Fifo<gpu::LineAccess> copied_;
  CtaWork work_;
  std::size_t distinct_lines_ = 0;
  bool step_writes_ = false;
};

/// A set of memory in blocks of a few lines, which is exact enough to say what fills a cache.
class TouchedMemory {
 public:
  void add(const CtaWork& work);
  [[nodiscard]] std::int64_t bytes() const { return std::ssize(blocks_) * block_bytes; }
  /// What was added since the last call, as ascending ranges.
  std::vector<trace::AddressRange> take_new_ranges();

 private:
  static constexpr std::int64_t block_bytes = kib;

  std::unordered_set<std::uint64_t> blocks_;
  std::vector<std::uint64_t> new_blocks_;
};

}  // namespace warpstack::run
