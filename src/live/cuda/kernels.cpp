#include "live/cuda/kernels.hpp"

#include <algorithm>

#include "live/rewrite/delay_code.hpp"
#include "trace/kernel_name.hpp"

namespace warpstack::live {

void Kernels::Kernel::unload() {
  for (auto& [variant, rewritten] : variants) {
    if (rewritten) rewritten->copy.unload();
  }
}

Kernels::~Kernels() {
  for (auto& [function, kernel] : kernels_) kernel.unload();
}

Kernels::Kernel& Kernels::find(const instrument::Launch& launch) {
  if (const auto known = kernels_.find(launch.function); known != kernels_.end()) {
    if (!known->second.image.expired()) return known->second;
    // The program has unloaded it, and its handle has been used again.
    known->second.unload();
  }
  const auto start = std::chrono::steady_clock::now();
  Kernel& kernel = kernels_[launch.function] = {trace::short_name(launch.name)};
  try {
    const instrument::Modules::Image image = modules_.image_of(launch.function, launch.name);
    kernel.image = image;
    CUfunction function = driver_.function_of(launch.function);
    kernel.parameters = driver_.parameters_of(function);
    kernel.registers = driver_.attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
    kernel.static_shared_bytes = driver_.attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    const isa::KernelCode code = isa::read_kernel(isa::Cubin(*image), launch.name, isa::Disassembler());
    if (code.generation != &isa::hopper)
      throw InputError("its code is for sm_{}, and only sm_90 is supported", code.generation->architecture);
    kernel.generation = code.generation;
    kernel.has_tensor_copies = code.uses(isa::Trait::tensor_copy);
    kernel.may_wait = may_wait_for_other_ctas(code);
    kernel.reach = reach_of(code);
  } catch (const std::exception& error) {
    kernel.obstacle = error.what();
  }
  time_spent_ += std::chrono::steady_clock::now() - start;
  return kernel;
}

void Kernels::rewrite(Kernel& kernel, const instrument::Launch& launch, const Variant& variant) {
  try {
    const isa::Disassembler disassembler;
    const Timing& timing = emulator_.timing();
    if (!runtime_) runtime_.emplace(disassembler, timing.constants().asks_host);
    isa::Cubin cubin(*modules_.image_of(launch.function, launch.name));
    const isa::KernelCode code = isa::read_kernel(cubin, launch.name, disassembler);
    const std::vector<std::uint32_t>& pointers = variant.exposure.pointers;
    const Sites sites(code, variant.is_general ? all_global_accesses(code) : exposed_instructions(code, pointers),
                      variant.exposure.maps);
    if (sites.covered == 0) {
      kernel.variants.emplace(variant, std::nullopt);
      return;
    }
    const bool is_recursive = cubin.stack_bytes(code.symbol) == ~0U;
    add_delays(cubin, code, sites, *runtime_,
               {timing.world(), timing.constants(), variant.register_limits, timing.tables(), pointers});
    const std::uint32_t registers = cubin.registers(code.symbol);
    // A kernel that cannot say how much stack it needs has 1 KiB by default, and probes take about as much again.
    gpu_.reserve_stack(is_recursive ? 4 * kib : cubin.stack_bytes(code.symbol));
    kernel.variants.emplace(
        variant, Rewritten{{driver_, driver_.function_of(launch.function), std::move(cubin), launch.name}, registers});
    emulator_.count(Counter::rewritten_kernels);
    emulator_.count(Counter::covered_instructions, sites.covered);
  } catch (const std::exception& error) {
    kernel.obstacle = error.what();
  }
}

CUfunction Kernels::cover(Kernel& kernel, const instrument::Launch& launch, std::string_view parameters) {
  if (!kernel.obstacle.empty()) return nullptr;
  const isa::SmLimits& sm = kernel.generation->sm;
  // Unused bytes among the parameters may look different each time.
  constexpr std::size_t most_variants = 16;
  LaunchShape shape{.ctas = std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z,
                    .threads = launch.block.x * launch.block.y * launch.block.z,
                    .shared_bytes = kernel.static_shared_bytes + launch.dynamic_shared_bytes,
                    .registers = kernel.registers};
  const std::uint32_t resident = shape.ctas_per_sm(sm, gpu_.sms());
  // At a larger time scale, slow probes matter less than the kernel's own shape.
  const bool keeps_all = kernel.may_wait || launch.cooperative || emulator_.options().time_scale > 1;
  Variant variant{
      emulator_.ranges().exposure_of(parameters, kernel.generation->constants.parameters, kernel.has_tensor_copies),
      false, shape.register_limits(sm, gpu_.sms(), keeps_all)};
  if (kernel.variants.size() >= most_variants && !kernel.variants.contains(variant)) {
    variant = {.is_general = true, .register_limits = variant.register_limits};
  }
  if (!kernel.variants.contains(variant)) {
    const auto start = std::chrono::steady_clock::now();
    rewrite(kernel, launch, variant);
    time_spent_ += std::chrono::steady_clock::now() - start;
  }
  if (!kernel.obstacle.empty()) return nullptr;

  std::optional<Rewritten>& rewritten = kernel.variants.at(variant);
  if (!rewritten) return driver_.function_of(launch.function);
  shape.registers = rewritten->registers;
  if (shape.ctas_per_sm(sm, gpu_.sms()) < resident) emulator_.count(Counter::thinned_launches);
  return rewritten->copy.prepare(launch);
}

Candidate Kernels::describe(const instrument::Launch& launch, CUfunction& substitute,
                            const std::set<Address>& unreadable_maps) {
  CUcontext context = nullptr;
  driver_.cuCtxGetCurrent(&context);
  if (!launch.obstacle.empty() || context != gpu_.context()) {
    std::string obstacle = launch.obstacle.empty() ? "it runs in another context than the ranges" : launch.obstacle;
    return {.kernel = trace::short_name(launch.name), .cover = [obstacle] { return std::string(obstacle); }};
  }
  Kernel& kernel = find(launch);
  const std::string parameters = launch.packed_parameters(kernel.parameters);
  const auto is_in_flash = [&](Address tensor) { return emulator_.ranges().holding(tensor) != nullptr; };
  if (kernel.has_tensor_copies && std::ranges::any_of(unreadable_maps, is_in_flash)) {
    return {kernel.short_name, kernel.reach, parameters,
            [] { return "a tensor map in the flash is interleaved, or has a stride of 64 GiB or more"; }};
  }
  return {kernel.short_name, kernel.reach, parameters, [this, &kernel, &launch, &substitute, parameters] {
            substitute = cover(kernel, launch, parameters);
            return kernel.obstacle;
          }};
}

}  // namespace warpstack::live
