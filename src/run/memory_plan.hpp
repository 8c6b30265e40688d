#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/tier/flash_tier.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// What fits where in the package of one GPU. Of several GPUs, each figure is that of the one that needs most.
struct MemoryPlan {
  struct Tier {
    /// What it must hold at the peak.
    std::uint64_t bytes = 0;
    std::uint64_t capacity = 0;
  };
  /// What one rule has chosen.
  struct Part {
    std::string rule;
    std::uint64_t hbm_bytes = 0;
    std::uint64_t flash_bytes = 0;
  };

  /// A page cache that lies in HBM counts here.
  Tier hbm;
  Tier flash;
  /// All data, wherever it is.
  std::uint64_t total_bytes = 0;
  std::vector<Part> parts;
  /// Each has its share worked out, so they place any part of the program as they do the whole.
  std::vector<flash::PlaceRule> rules;
  /// Empty if all fits. Otherwise it also names the settings that would make room.
  std::string shortfall;

  [[nodiscard]] bool fits() const { return shortfall.empty(); }
  /// Throws `InputError` with the shortfall.
  void require_fit() const;
  [[nodiscard]] double flash_share_of(const std::string& tensor) const;
};

struct TensorSize {
  std::string name;
  std::uint64_t bytes = 0;
};

/// Both simulate nothing, and throw `InputError` if a rule chooses nothing. With no `flash`, all must fit in HBM.
MemoryPlan plan_memory(std::span<const TensorSize> tensors, const gpu::Settings& machine,
                       const gpu::FlashOptions* flash);
MemoryPlan plan_memory(const trace::Trace& trace, const gpu::Settings& machine, const gpu::FlashOptions* flash);

/// A plan that fits, and the options that carry it out.
class PlannedMemory {
 public:
  /// Throws `InputError` if the trace does not fit.
  PlannedMemory(const trace::Trace& trace, const gpu::Settings& machine, const gpu::FlashOptions* flash);

  [[nodiscard]] const MemoryPlan& plan() const { return plan_; }
  [[nodiscard]] const gpu::FlashOptions* flash() const { return flash_ ? &*flash_ : nullptr; }

 private:
  std::optional<gpu::FlashOptions> flash_;
  MemoryPlan plan_;
};

/// Such as `1.5 MiB` or `137.2 GiB`.
std::string describe_bytes(std::uint64_t bytes);

}  // namespace warpstack::run
