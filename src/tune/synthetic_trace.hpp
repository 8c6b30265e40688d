#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "gpu/config/settings.hpp"
#include "gpu/observer.hpp"
#include "gpu/options.hpp"
#include "trace/file.hpp"
#include "trace/writer.hpp"

namespace warpstack::tune {

/// Where a synthetic trace keeps its data.
inline constexpr Address synthetic_memory = 0x7f00'0000'0000;

/// Writes what one warp executes, in a short notation: `R2 = LDG.E R4`, `ISETP.NE R5`, `BAR.SYNC`. As in Accel-Sim's
/// traces, widths and predicates follow from the opcode. Control bits are added afterwards. All warps of a kernel
/// must write the same code.
class WarpCode {
 public:
  WarpCode(trace::Code& code, trace::WarpWriter& steps) : code_(code), steps_(steps) {}

  WarpCode& op(std::string_view text);
  /// The n-th active lane accesses `base + n * stride`.
  WarpCode& access(std::string_view text, Address base, std::int64_t stride = 0);
  /// An instruction whose guard is false in every lane.
  WarpCode& skip(std::string_view text);
  /// The lanes that run what follows.
  WarpCode& lanes(trace::LaneMask mask);
  /// Runs the same code again and again, with a branch at its end.
  WarpCode& loop(int rounds, const std::function<void(int round)>& body);

 private:
  void add(std::string_view text, trace::LaneMask mask, bool has_addresses);

  trace::Code& code_;
  trace::WarpWriter& steps_;
  std::uint32_t next_ = 0;
  trace::LaneMask mask_ = trace::all_lanes;
};

struct Shape {
  int ctas = 1;
  int warps = 1;
  int shared_bytes = 0;
};

/// `warp` counts through all CTAs.
using WarpProgram = std::function<void(WarpCode& code, int warp)>;

struct SyntheticRun {
  /// Of each launch, its cost included.
  std::vector<double> cycles;
  /// The instructions of `Options::watched_warps` in the last launch.
  struct Issue {
    isa::Op op = isa::Op::unknown;
    double cycle = 0;
  };
  std::vector<Issue> issues;
};

/// The small trace that does in the model what a microbenchmark does on the card.
class SyntheticTrace {
 public:
  SyntheticTrace();
  SyntheticTrace(const SyntheticTrace&) = delete;
  SyntheticTrace& operator=(const SyntheticTrace&) = delete;

  /// Every launch is of the same function, so a later one finds its code cached.
  SyntheticTrace& launch(const Shape& shape, const WarpProgram& program);
  /// Leaves each line in its home slice of L2 and nowhere else.
  SyntheticTrace& copy_to_device(Address address, std::uint64_t bytes);
  /// Ends the trace, so it can be called once.
  SyntheticRun run(const gpu::Settings& machine, const gpu::Options& options = {});

 private:
  trace::File file_;
  trace::TraceWriter writer_;
};

using Round = std::function<void(WarpCode& code, int warp, int round)>;

/// What one more round of a loop adds to a kernel with warm caches. It is the difference of two launches, with `rounds`
/// and with twice as many.
double cycles_per_round(const gpu::Settings& machine, const Round& round, const Shape& shape = {}, int rounds = 16);

}  // namespace warpstack::tune
