#include "live/cuda/ptx_compiler.hpp"

#include <array>

#include "base/scope_exit.hpp"

namespace warpstack::live {

isa::Cubin compile_ptx(const instrument::Driver& driver, std::string ptx, std::uint32_t most_registers) {
  std::array<char, 400> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_MAX_REGISTERS};
  std::array<void*, 3> values{log.data(), reinterpret_cast<void*>(log.size() - 1),
                              reinterpret_cast<void*>(std::uintptr_t{most_registers})};
  CUlinkState linker = nullptr;
  driver.check(driver.cuLinkCreate(options.size(), options.data(), values.data(), &linker), "compile its PTX");
  const ScopeExit destroy([&] { driver.cuLinkDestroy(linker); });
  void* cubin = nullptr;
  std::size_t bytes = 0;
  CUresult result = driver.cuLinkAddData(linker, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "probes", 1,
                                         &options.back(), &values.back());
  if (result == CUDA_SUCCESS) result = driver.cuLinkComplete(linker, &cubin, &bytes);
  const std::string_view complaint = log.data();
  driver.check(result, fmt::format("compile its PTX ({})", complaint.substr(0, complaint.find('\n'))));
  return isa::Cubin(std::string(static_cast<const char*>(cubin), bytes));
}

}  // namespace warpstack::live
