// The stand-in driver's modules, functions and launches.

#include <atomic>
#include <bit>
#include <map>

#include "base/temporary_folder.hpp"
#include "base/text_file.hpp"
#include "emulator/driver.hpp"
#include "emulator/host_executor.hpp"

using namespace warpstack;
using namespace test::driver;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the names are
// CUDA's.

struct CUfunc_st {
  CUmodule module;
  std::string name;
};

struct CUlinkState_st {
  std::string cubin;
};

struct CUmod_st {
  executor::Module& loaded;
};

namespace {

test::HostExecutor& gpu() {
  static auto* const executor = new test::HostExecutor;
  return *executor;
}

/// The driver's compiler is the toolkit's.
std::string assembled(std::string_view ptx, std::uintptr_t most_registers = 255) {
  const TemporaryFolder folder("ptxas");
  const std::string cubin = folder.path() / "out.cubin";
  run_filter({WARPSTACK_PTXAS, "-arch=sm_90a", "-O1", "--maxrregcount", std::to_string(most_registers), "-o", cubin,
              "/dev/stdin"},
             ptx);
  return bytes_of_file(cubin);
}

CUmodule load(const char* image) {
  if (!isa::ElfFile::recognises({image, sizeof(Elf64_Ehdr)})) return load(assembled(image).data());
  const auto header = isa::read_at<Elf64_Ehdr>({image, sizeof(Elf64_Ehdr)}, 0);
  const std::size_t size = std::max(header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr),
                                    header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
  std::string as_hopper(image, size);
  as_hopper[offsetof(Elf64_Ehdr, e_flags) + 1] = 90;
  CUmod_st& module = Objects<CUmod_st>::make(CUmod_st{gpu().load(isa::Cubin(as_hopper))});
  CUpti_ModuleResourceData loaded{static_cast<std::uint32_t>(Objects<CUmod_st>::all.size()), size, image};
  const CUpti_ResourceData resource{.resourceDescriptor = &loaded};
  tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);
  return &module;
}

std::mutex busy_mutex;
std::multimap<CUstream, std::atomic<int>*> missing_ranks;

}  // namespace

bool test::driver::is_busy(CUstream stream) {
  const std::lock_guard lock(busy_mutex);
  return std::ranges::any_of(missing_ranks, [&](const auto& one) { return one.first == stream && *one.second > 0; });
}

void test::driver::run_kernel(CUfunction function, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
                              const std::string& parameters, CUstream stream) {
  if (function->module == nullptr) {
    const std::lock_guard lock(busy_mutex);
    auto* const missing = reinterpret_cast<std::atomic<int>*>(isa::read_at<Address>(parameters, 0));
    --*missing_ranks.emplace(stream, missing)->second;
    return;
  }
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  static std::map<std::string, CUfunction> first_by_name;
  if (!environment("EMULATOR_UNDOES_REWRITING").empty())
    function = first_by_name.try_emplace(function->name, function).first->second;
  gpu().run(function->module->loaded, function->name,
            {std::bit_cast<trace::Dim3>(grid), std::bit_cast<trace::Dim3>(block), parameters});
}

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return REPORTED(
      cuModuleLoadData, [](const auto& p) { *p.module = load(static_cast<const char*>(p.image)); }, module, image);
}

CUresult cuLinkCreate(unsigned /*count*/, CUjit_option* /*options*/, void** /*values*/, CUlinkState* linker) {
  return give(linker, &Objects<CUlinkState_st>::make());
}

/// Its one option is the number of registers.
CUresult cuLinkAddData(CUlinkState linker, CUjitInputType /*type*/, void* ptx, size_t /*bytes*/, const char* /*name*/,
                       unsigned /*count*/, CUjit_option* /*options*/, void** values) {
  linker->cubin = assembled(static_cast<const char*>(ptx), reinterpret_cast<std::uintptr_t>(values[0]));
  return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState linker, void** cubin, size_t* bytes) {
  *cubin = linker->cubin.data();
  return give(bytes, linker->cubin.size());
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return give(function, &Objects<CUfunc_st>::make(CUfunc_st{module, name}));
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* /*bytes*/, CUmodule module, const char* name) {
  for (const isa::Symbol& symbol : module->loaded.cubin().symbols()) {
    if (symbol.name == name && !symbol.name.starts_with('$'))
      return give(address, gpu().host_address_of(module->loaded, symbol));
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS) {
    const isa::Cubin& cubin = function->module->loaded.cubin();
    return give(value, cubin.registers(*cubin.find_kernel(function->name)));
  }
  return give(value, attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ? -1 : 0);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ, unsigned shared, CUstream stream, void** list,
                        void** extra) {
  const cuLaunchKernel_params given{f,         gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY,
                                    blockDimZ, shared,   stream,   list,     extra};
  const auto work = [](const auto& p) {
    if (!capture(p.hStream, {p.f, p.gridDimX, 1, 1, p.blockDimX, 1, 1, 0, nullptr, p.extra}))
      run(p.f, p, parameters_in(p.extra), p.hStream);
  };
  return reported(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, given, work, f->name.c_str());
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** list, void** extra) {
  return REPORTED(
      cuLaunchKernelEx, [](const auto& p) { run(p.f, *p.config, parameters_in(p.extra), p.config->hStream); }, config,
      f, list, extra);
}

/// Parameters come as one buffer, so nobody needs their places.
CUresult cuFuncGetParamInfo(CUfunction /*function*/, size_t /*index*/, size_t* /*offset*/, size_t* /*bytes*/) {
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) { return give(module, function->module); }
CUresult cuFuncGetName(const char** name, CUfunction function) { return give(name, function->name.c_str()); }

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
