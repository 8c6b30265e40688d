#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "instrument/cuda/kernel_copy.hpp"
#include "instrument/cuda/modules.hpp"
#include "live/cuda/cuda_gpu.hpp"
#include "live/emulator.hpp"
#include "live/rewrite/register_allocator.hpp"
#include "live/rewrite/runtime_code.hpp"

namespace warpstack::live {

/// What is known of the program's kernels, and their copies with probes. Each is read as it is first launched, and
/// rewritten only once it could reach a range, and then for the way in which it could.
class Kernels {
 public:
  Kernels(const instrument::Driver& driver, instrument::Modules& modules, CudaGpu& gpu, Emulator& emulator)
      : driver_(driver), modules_(modules), gpu_(gpu), emulator_(emulator) {}
  Kernels(const Kernels&) = delete;
  Kernels& operator=(const Kernels&) = delete;
  ~Kernels();

  /// If its `cover` succeeds, that sets `substitute`. `unreadable_maps` has the tensors of maps that probes cannot
  /// read.
  Candidate describe(const instrument::Launch& launch, CUfunction& substitute,
                     const std::set<Address>& unreadable_maps);
  /// All the time spent on reading and rewriting.
  [[nodiscard]] std::chrono::nanoseconds time_spent() const { return time_spent_; }

 private:
  /// What a copy of a kernel is made for.
  struct Variant {
    Exposure exposure;
    /// It suits any parameters.
    bool is_general = false;
    RegisterLimits register_limits{};

    auto operator<=>(const Variant&) const = default;
  };
  struct Rewritten {
    instrument::KernelCopy copy;
    std::uint32_t registers = 0;
  };
  struct Kernel {
    std::string short_name;
    std::weak_ptr<const std::string> image;
    const isa::Generation* generation = nullptr;
    Reach reach = Reach::anywhere;
    bool has_tensor_copies = false;
    bool may_wait = true;
    /// As it was compiled.
    std::uint32_t registers = 0;
    std::uint32_t static_shared_bytes = 0;
    instrument::ParameterPlaces parameters;
    /// Some need no probes.
    std::map<Variant, std::optional<Rewritten>> variants;
    std::string obstacle;

    void unload();
  };

  Kernel& find(const instrument::Launch& launch);
  /// The function with probes for a launch, or null with the reason in `Kernel::obstacle`.
  CUfunction cover(Kernel& kernel, const instrument::Launch& launch, std::string_view parameters);
  void rewrite(Kernel& kernel, const instrument::Launch& launch, const Variant& variant);

  const instrument::Driver& driver_;
  instrument::Modules& modules_;
  CudaGpu& gpu_;
  Emulator& emulator_;
  std::optional<RuntimeCode> runtime_;
  std::map<CUfunction, Kernel> kernels_;
  std::chrono::nanoseconds time_spent_{};
};

}  // namespace warpstack::live
