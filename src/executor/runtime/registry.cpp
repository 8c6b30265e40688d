#include "executor/runtime/registry.hpp"

#include <fatbinary_section.h>

#include "executor/runtime/runtime.hpp"
#include "isa/fatbin.hpp"
#include "trace/kernel_name.hpp"

namespace warpstack::executor::runtime {

Module& Registry::module_of(Fatbin& fatbin, const std::string& wanted) {
  if (fatbin.module != nullptr) return *fatbin.module;
  const std::uint32_t architecture = gpu_.device().architecture;
  // Of sm_90 and sm_90a, the second has all that the first has.
  std::optional<isa::Cubin> largest;
  isa::for_each_cubin_of_card(std::string(isa::fatbin_at(fatbin.bytes)), architecture, [&](const isa::Cubin& cubin) {
    if (!largest || cubin.elf().bytes().size() > largest->elf().bytes().size()) largest = cubin;
  });
  if (!largest) {
    call([&](Runtime& runtime) {
      runtime.report(fmt::format("the program has no machine code for sm_{} of {}; build it with 'nvcc -arch=sm_{}'",
                                 architecture, trace::short_name(wanted),
                                 isa::nearest_generation(architecture).nvcc_target));
    });
    throw Refusal(cudaErrorNoKernelImageForDevice);
  }
  return *(fatbin.module = &gpu_.load(std::move(*largest)));
}

void Registry::remove(const Fatbin& fatbin) {
  std::erase_if(kernels_, [&](const auto& entry) { return entry.second.fatbin == &fatbin; });
  std::erase_if(variables_, [&](const auto& entry) { return entry.second.first == &fatbin; });
}

Registry::Kernel& Registry::kernel(const void* key) {
  const auto found = kernels_.find(key);
  require(found != kernels_.end(), cudaErrorInvalidDeviceFunction);
  return found->second;
}

Function& Registry::function_of(const Kernel& kernel) {
  Function* const function = module_of(*kernel.fatbin, kernel.name).find_function(kernel.name);
  require(function != nullptr, cudaErrorInvalidDeviceFunction);
  return *function;
}

Registry::Variable Registry::variable(const void* key) {
  const auto found = variables_.find(key);
  require(found != variables_.end(), cudaErrorInvalidSymbol);
  const auto& [fatbin, name] = found->second;
  const Module& module = module_of(*fatbin, name);
  const isa::Symbol* const symbol = module.find_variable(name);
  require(symbol != nullptr, cudaErrorInvalidSymbol);
  return {module.address_of(*symbol), symbol->bytes};
}

void Registry::reset() {
  for (const Fatbin& fatbin : fatbins_) {
    if (fatbin.module != nullptr) fatbin.module->initialise_data();
  }
  for (auto& [key, kernel] : kernels_) kernel = {kernel.fatbin, kernel.name};
}

namespace {

Registry::Fatbin& fatbin_of(void** handle) { return *reinterpret_cast<Registry::Fatbin*>(handle); }

}  // namespace

// The code that nvcc adds to a program calls these.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  Registry::Fatbin* fatbin = nullptr;
  call_even_after_fault([&](Runtime& runtime) {
    fatbin = &runtime.registry.add_fatbin(static_cast<const __fatBinC_Wrapper_t*>(wrapper)->data);
  });
  return reinterpret_cast<void**>(fatbin);
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

char __cudaInitModule(void** /*handle*/) { return 1; }

void __cudaUnregisterFatBinary(void** handle) {
  call_even_after_fault([&](Runtime& runtime) { runtime.registry.remove(fatbin_of(handle)); });
}

void __cudaRegisterFunction(void** handle, const char* key, char* /*unused*/, const char* name) {
  call_even_after_fault([&](Runtime& runtime) { runtime.registry.add_kernel(key, fatbin_of(handle), name); });
}

void __cudaRegisterVar(void** handle, char* key, char* /*unused*/, const char* name) {
  call_even_after_fault([&](Runtime& runtime) { runtime.registry.add_variable(key, fatbin_of(handle), name); });
}

/// The host reaches a `__managed__` variable through `pointer`, which it may also pass to kernels.
void __cudaRegisterManagedVar(void** handle, void** pointer, char* /*unused*/, const char* name) {
  const cudaError_t error = call_even_after_fault([&](Runtime& runtime) {
    runtime.registry.add_variable(static_cast<void*>(pointer), fatbin_of(handle), name);
    const auto [address, bytes] = runtime.registry.variable(static_cast<void*>(pointer));
    std::byte* const data = runtime.memory().find(address)->at(address);
    runtime.memory().pin(data, bytes);
    runtime.registry.add_variable(data, fatbin_of(handle), name);
    *pointer = data;
  });
  // The program would follow a null pointer.
  if (error != cudaSuccess) std::_Exit(EXIT_FAILURE);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace warpstack::executor::runtime
