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
  /// Makes a stream wait for the pages of one side of a copy.
  void wait_for_pages(const Transfer& transfer, CUstream stream);
  /// All the time spent on reading and rewriting.
  [[nodiscard]] std::chrono::nanoseconds time_spent() const { return time_spent_; }

 private:
  /// What a copy of a kernel is made for.
  struct Variant {
    Exposure exposure;
    /// It suits any parameters.
    bool is_general = false;
    RegisterLimits register_limits{};
    Span paged;

    auto operator<=>(const Variant&) const = default;
  };
  struct Rewritten {
    instrument::KernelCopy copy;
    std::uint32_t registers = 0;
  };
  struct Kernel {
    std::string short_name;
    std::weak_ptr<const std::string> image;
    /// Null if its machine code cannot be read.
    const isa::Generation* generation = nullptr;
    /// If its probes go into its PTX, why that is so.
    std::string why_ptx;
    /// By `Indices`.
    std::array<Reach, 2> reaches{Reach::anywhere, Reach::anywhere};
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
  CUfunction cover(Kernel& kernel, const instrument::Launch& launch, std::string_view parameters, Span paged);
  void rewrite(Kernel& kernel, const instrument::Launch& launch, const Variant& variant);
  /// A kernel's module with probes, and how many instructions they cover.
  using Probed = std::pair<isa::Cubin, std::uint32_t>;
  std::optional<Probed> rewrite_machine_code(const instrument::Launch& launch, const Variant& variant);
  std::optional<Probed> rewrite_ptx(const Kernel& kernel, const instrument::Launch& launch, const Variant& variant);

  const instrument::Driver& driver_;
  instrument::Modules& modules_;
  CudaGpu& gpu_;
  Emulator& emulator_;
  std::optional<RuntimeCode> runtime_;
  CUmodule transfer_module_ = nullptr;
  CUfunction transfer_ = nullptr;
  std::map<CUfunction, Kernel> kernels_;
  std::chrono::nanoseconds time_spent_{};
};

}  // namespace warpstack::live
