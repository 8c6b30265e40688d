#include "live/cuda/kernels.hpp"

#include <algorithm>

#include "base/scope_exit.hpp"
#include "live/cuda/ptx_compiler.hpp"
#include "live/rewrite/delay_code.hpp"
#include "live/rewrite/ptx_probes.hpp"
#include "trace/kernel_name.hpp"

namespace warpstack::live {

void Kernels::Kernel::unload() {
  for (auto& [variant, rewritten] : variants) {
    if (rewritten) rewritten->copy.unload();
  }
}

Kernels::~Kernels() {
  for (auto& [function, kernel] : kernels_) kernel.unload();
  if (transfer_module_ != nullptr) driver_.cuModuleUnload(transfer_module_);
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
    const isa::Cubin cubin(*image);
    if (emulator_.options().uses_ptx) kernel.why_ptx = "PTX was asked for";
    if (cubin.architecture() != isa::hopper.architecture)
      kernel.why_ptx = fmt::format("its code is for sm_{}", cubin.architecture());
    if (isa::find_generation(cubin.architecture()) != nullptr) {
      const isa::KernelCode code =
          isa::read_kernel(cubin, launch.name, isa::Disassembler(), isa::SourceLines::unwanted);
      kernel.generation = code.generation;
      kernel.has_tensor_copies = code.uses(isa::Trait::tensor_copy);
      kernel.may_wait = may_wait_for_other_ctas(code);
      kernel.reaches = {reach_of(code, Indices::may_leave_array), reach_of(code, Indices::stay_in_array)};
    }
  } catch (const std::exception& error) {
    kernel.obstacle = error.what();
  }
  time_spent_ += std::chrono::steady_clock::now() - start;
  return kernel;
}

std::optional<Kernels::Probed> Kernels::rewrite_machine_code(const instrument::Launch& launch, const Variant& variant) {
  const isa::Disassembler disassembler;
  const Timing& timing = emulator_.timing();
  if (!runtime_) runtime_.emplace(disassembler, timing.constants().asks_host != 0);
  isa::Cubin cubin(*modules_.image_of(launch.function, launch.name));
  const isa::KernelCode code = isa::read_kernel(cubin, launch.name, disassembler, isa::SourceLines::unwanted);
  const std::vector<std::uint32_t>& pointers = variant.exposure.pointers;
  const Sites sites(
      code,
      variant.is_general ? all_global_accesses(code) : exposed_instructions(code, pointers, variant.exposure.indices),
      variant.exposure.maps);
  if (sites.covered == 0) return std::nullopt;
  add_delays(cubin, code, sites, *runtime_,
             {timing.world(), timing.constants(), variant.register_limits, timing.tables(), pointers, variant.paged});
  return Probed{std::move(cubin), sites.covered};
}

std::optional<Kernels::Probed> Kernels::rewrite_ptx(const Kernel& kernel, const instrument::Launch& launch,
                                                    const Variant& variant) {
  const std::string source = modules_.sources.ptx_of(launch.function, launch.name, kernel.image.lock().get());
  if (source.empty()) throw InputError("{}, and its module has no PTX for this GPU", kernel.why_ptx);
  const Timing& timing = emulator_.timing();
  PtxWithProbes probed = add_ptx_probes(source, launch.name, timing.world(), timing.constants(), variant.paged);
  if (probed.covered == 0) return std::nullopt;
  return Probed{compile_ptx(driver_, std::move(probed.text), variant.register_limits[1]), probed.covered};
}

void Kernels::rewrite(Kernel& kernel, const instrument::Launch& launch, const Variant& variant) {
  try {
    std::optional<Probed> probed =
        kernel.why_ptx.empty() ? rewrite_machine_code(launch, variant) : rewrite_ptx(kernel, launch, variant);
    if (!probed) {
      kernel.variants.emplace(variant, std::nullopt);
      return;
    }
    auto& [cubin, covered] = *probed;
    const std::size_t symbol = cubin.find_kernel(launch.name).value();
    const std::uint32_t registers = cubin.registers(symbol);
    // A kernel that cannot say how much stack it needs has 1 KiB by default, and probes take about as much again.
    gpu_.reserve_stack(cubin.stack_bytes(symbol) == ~0U ? 4 * kib : cubin.stack_bytes(symbol));
    kernel.variants.emplace(
        variant, Rewritten{{driver_, driver_.function_of(launch.function), std::move(cubin), launch.name}, registers});
    emulator_.count(Counter::rewritten_kernels);
    emulator_.count(Counter::covered_instructions, covered);
  } catch (const std::exception& error) {
    kernel.obstacle = error.what();
  }
}

CUfunction Kernels::cover(Kernel& kernel, const instrument::Launch& launch, std::string_view parameters, Span paged) {
  if (!kernel.obstacle.empty()) return nullptr;
  // All generations have as many registers.
  const isa::Generation& generation = kernel.generation != nullptr ? *kernel.generation : isa::hopper;
  const isa::SmLimits& sm = generation.sm;
  // Unused bytes among the parameters may look different each time.
  constexpr std::size_t most_variants = 16;
  LaunchShape shape{.ctas = std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z,
                    .threads = launch.block.x * launch.block.y * launch.block.z,
                    .shared_bytes = kernel.static_shared_bytes + launch.dynamic_shared_bytes,
                    .registers = kernel.registers};
  const std::uint32_t resident = shape.ctas_per_sm(sm, gpu_.sms());
  // At a larger time scale, slow probes matter less than the kernel's own shape.
  const bool keeps_all = kernel.may_wait || launch.cooperative || emulator_.options().time_scale > 1;
  Variant variant{emulator_.ranges().exposure_of(parameters, generation.constants.parameters, kernel.has_tensor_copies),
                  false, shape.register_limits(sm, gpu_.sms(), keeps_all), paged};
  if (!kernel.why_ptx.empty() || (kernel.variants.size() >= most_variants && !kernel.variants.contains(variant))) {
    variant = {.is_general = true, .register_limits = variant.register_limits, .paged = paged};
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
  if (!kernel.why_ptx.empty()) emulator_.count(Counter::ptx_launches);
  return rewritten->copy.prepare(launch);
}

void Kernels::wait_for_pages(const Transfer& transfer, CUstream stream) {
  if (transfer_ == nullptr) {
    instrument::Modules::loading_own = true;
    const ScopeExit loaded([] { instrument::Modules::loading_own = false; });
    driver_.check(driver_.cuModuleLoadData(&transfer_module_, transfer_ptx(emulator_.timing().constants()).c_str()),
                  "time a copy");
    driver_.check(driver_.cuModuleGetFunction(&transfer_, transfer_module_, "warpstack_transfer"), "time a copy");
  }
  struct {
    Address world;
    Transfer transfer;
  } parameters{emulator_.timing().world(), transfer};
  std::size_t bytes = sizeof parameters;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes};
  // A thread asks for one page at a time, and so many keep any flash busy.
  constexpr std::uint64_t threads = 128;
  constexpr std::uint64_t most_ctas = 256;
  const std::uint64_t pages = transfer.rows * ((transfer.row_bytes >> emulator_.timing().constants().page_shift) + 2);
  const auto ctas = static_cast<unsigned>(std::min(divide_up(pages, threads), most_ctas));
  const CUlaunchConfig config{ctas, 1, 1, threads, 1, 1, 0, stream};
  driver_.check(driver_.cuLaunchKernelEx(&config, transfer_, nullptr, extra.data()), "time a copy");
}

Candidate Kernels::describe(const instrument::Launch& launch, CUfunction& substitute,
                            const std::set<Address>& unreadable_maps) {
  CUcontext context = nullptr;
  driver_.cuCtxGetCurrent(&context);
  if (!launch.obstacle.empty() || context != gpu_.context()) {
    std::string obstacle = launch.obstacle.empty() ? "it runs in another context than the ranges" : launch.obstacle;
    return {.kernel = trace::short_name(launch.name), .cover = [obstacle](Span) { return std::string(obstacle); }};
  }
  Kernel& kernel = find(launch);
  const std::string parameters = launch.packed_parameters(kernel.parameters);
  const Reach reach = kernel.reaches[static_cast<int>(emulator_.ranges().indices())];
  const auto is_in_flash = [&](Address tensor) { return emulator_.ranges().holding(tensor) != nullptr; };
  if (kernel.has_tensor_copies && std::ranges::any_of(unreadable_maps, is_in_flash)) {
    return {kernel.short_name, reach, parameters,
            [](Span) { return "a tensor map in the flash is interleaved, or has a stride of 64 GiB or more"; }};
  }
  return {kernel.short_name, reach, parameters, [this, &kernel, &launch, &substitute, parameters](Span paged) {
            substitute = cover(kernel, launch, parameters, paged);
            return kernel.obstacle;
          }};
}

}  // namespace warpstack::live
