#pragma once

#include "llm/recorder.hpp"
#include "run/simulate.hpp"
#include "run/spec.hpp"

namespace warpstack::llm {

/// What some kernels take. All of it is a sum, so costs can be weighted and added.
struct Cost {
  double nanoseconds = 0;
  double launch_nanoseconds = 0;
  double launches = 0;
  gpu::Counts counts;
  /// Read from the cells, wasted pages included.
  double flash_bytes = 0;
  double flash_joules = 0;

  void add(const Cost& other, double weight = 1);
  /// The energy follows.
  void set_flash_bytes(double bytes);
  /// With the use of each unit.
  [[nodiscard]] run::Figures figures(const gpu::Settings& machine) const;
};

/// A short run by itself, on a GPU whose caches are empty.
struct Experiment {
  Launches launches;
  /// Its inputs are in L2, where the kernel before has left them.
  bool has_warm_inputs = true;
  /// Holds its weights and KV cache, if they are not in HBM.
  const gpu::FlashOptions* flash = nullptr;
  /// Follows the launches, and is all that is measured.
  std::optional<trace::Collective> collective;
  Count gpus = 1;
};

struct Measurement {
  Cost cost;
  /// As `run::Figures::bound`, or `flash` and the name of its limit.
  std::string bound;
  /// What the flash's prefetcher has fetched and nothing has read.
  double unread_bytes = 0;
  std::vector<std::string> warnings;

  void serialize(auto& archive) { archive(cost, bound, unread_bytes, warnings); }
};

/// By the values of its parameters and the plug-ins that they choose, so that a file's comments do not count.
std::string digest_of_parameters(const Section& settings);

/// Simulates experiments side by side, and keeps their results on disk. So design points share what they have in
/// common.
class Bench {
 public:
  Bench(std::string compiled_for, int threads, run::Progress progress);

  [[nodiscard]] const Recorder& recorder() const { return recorder_; }
  [[nodiscard]] std::vector<Measurement> measure(std::span<const Experiment> experiments,
                                                 const gpu::Settings& machine) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(const Experiment& experiment, const std::string& machine_digest) const;
  [[nodiscard]] Measurement simulate(const Experiment& experiment, const gpu::Settings& machine) const;

  Recorder recorder_;
  int threads_;
  run::Progress progress_;
  std::string program_digest_;
};

/// Makes `collective` one rank's call in a group of all `gpus`, and adds it to the end of the trace.
void append_collective(trace::Trace& trace, trace::Collective collective, Count gpus);

}  // namespace warpstack::llm
