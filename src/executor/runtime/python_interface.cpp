// The C interface that the Python package executes kernels through. Every function returns null or a message. Every
// whole number has 64 bits, so that the package needs no second list of the functions' types.

#include <future>
#include <list>
#include <memory>

#include "base/message_if_failing.hpp"
#include "base/scope_exit.hpp"
#include "executor/context.hpp"
#include "isa/disassembler.hpp"
#include "isa/fatbin.hpp"
#include "trace/kernel_name.hpp"

namespace warpstack::executor {

/// All the modules that one file has for the GPU.
struct LoadedFile {
  struct Kernel {
    Function* function = nullptr;
    std::string signature;
  };

  std::vector<Module*> modules;
  std::vector<Kernel> kernels;
};

/// `_Facts` in the package.
struct KernelFacts {
  Function* function;
  const char* name;
  const char* signature;
  const Function::Parameter* parameters;
  std::uint64_t parameter_count;
  std::uint64_t registers;
  std::uint64_t stack_bytes;
};

/// It takes one thread at a time. After `warpstack_gpu_launch`, only `wait` may come before `interrupt`.
struct PythonGpu {
  explicit PythonGpu(DeviceProperties device) : context(std::move(device), labels) {}

  tracer::Labels labels;
  Context context;
  std::list<LoadedFile> files;
  /// A kernel has a thread of its own, so that Python's stays free for signals.
  std::future<void> kernel;
};

namespace {

Address address_if_room(std::uint64_t bytes, const auto& take) {
  try {
    return take();
  } catch (const std::bad_alloc&) {
    throw InputError("the GPU has no room for {} bytes", bytes);
  }
}

void run_python_launch(Context& context, const Launch& launch, const LaunchHints& hints) {
  const ScopeExit print([&] { context.gpu().system().flush_output(); });
  try {
    context.launch(launch, hints, {});
  } catch (const LaunchRefusal& refusal) {
    throw InputError("{} cannot be launched: {}", trace::short_name(launch.function->name), refusal.what());
  }
}

}  // namespace

extern "C" {

/// `path` may be null. `kernels` are those of `Selection`, one to a line. With 0 threads, it takes one for each core.
const char* warpstack_gpu_open(const char* device, const char* path, const char* kernels, std::uint64_t sample,
                               std::uint64_t threads, PythonGpu** opened) {
  return message_if_failing([&] {
    isa::Disassembler::find_program();
    auto gpu = std::make_unique<PythonGpu>(DeviceProperties::from_json(device));
    if (threads > 0) gpu->context.gpu().threads = threads;
    if (path != nullptr) {
      gpu->context.session().start(path, {.kernels = tracer::lines_of(kernels), .sample = sample != 0});
    }
    *opened = gpu.release();
  });
}

/// Ends the kernel if it still runs, and returns once it has. Its failure is dropped.
const char* warpstack_gpu_interrupt(PythonGpu* gpu) {
  return message_if_failing([&] {
    if (!gpu->kernel.valid()) return;
    gpu->context.gpu().interrupt();
    std::exchange(gpu->kernel, {}).wait();
    gpu->context.gpu().withdraw_interruption();
  });
}

const char* warpstack_gpu_close(PythonGpu* gpu, std::uint64_t* traced, std::uint64_t* problems) {
  return message_if_failing([&] {
    const std::unique_ptr<PythonGpu> owned(gpu);
    warpstack_gpu_interrupt(gpu);
    const tracer::Session::Totals totals = gpu->context.session().stop();
    *traced = totals.traced;
    *problems = totals.problems;
  });
}

const char* warpstack_gpu_allocate(PythonGpu* gpu, std::uint64_t bytes, Address* address) {
  return message_if_failing([&] {
    *address = address_if_room(bytes, [&] { return gpu->context.allocate(bytes, DeviceMemory::Kind::device); });
  });
}

/// With null, it is a tensor that has only a shape.
const char* warpstack_gpu_adopt(PythonGpu* gpu, std::byte* data, std::uint64_t bytes, Address* address) {
  return message_if_failing(
      [&] { *address = address_if_room(bytes, [&] { return gpu->context.adopt(data, bytes); }); });
}

const char* warpstack_gpu_protect(PythonGpu* gpu, Address allocation, std::uint64_t is_read_only) {
  return message_if_failing([&] { gpu->context.gpu().memory().set_read_only(allocation, is_read_only != 0); });
}

const char* warpstack_gpu_release(PythonGpu* gpu, Address allocation) {
  return message_if_failing([&] { gpu->context.release(allocation); });
}

const char* warpstack_gpu_name_range(PythonGpu* gpu, const char* name, Address address, std::uint64_t bytes) {
  return message_if_failing([&] {
    gpu->context.session().add_allocation({trace::Allocation::Kind::tensor, address, bytes, name}, 0);
  });
}

const char* warpstack_gpu_set_layer(PythonGpu* gpu, const char* layer) {
  return message_if_failing([&] { gpu->labels.set_layer(layer, trace::Phase::unknown); });
}

/// The file lasts as long as the GPU.
const char* warpstack_gpu_load(PythonGpu* gpu, const char* content, std::uint64_t bytes, LoadedFile** loaded) {
  return message_if_failing([&] {
    const std::uint32_t architecture = gpu->context.gpu().device().architecture;
    LoadedFile file;
    isa::for_each_cubin_of_card({content, bytes}, architecture, [&](const isa::Cubin& cubin) {
      Module* const module = file.modules.emplace_back(&gpu->context.gpu().load(cubin));
      for (const isa::Symbol& symbol : cubin.symbols()) {
        if (symbol.kind != isa::Symbol::Kind::kernel) continue;
        file.kernels.push_back({module->find_function(symbol.name), trace::demangled(symbol.name)});
      }
    });
    if (file.kernels.empty()) {
      throw InputError("it has no kernel in machine code for sm_{}; compile with -arch=sm_{}", architecture,
                       isa::nearest_generation(architecture).nvcc_target);
    }
    *loaded = &gpu->files.emplace_back(std::move(file));
  });
}

const char* warpstack_gpu_count_kernels(PythonGpu* /*gpu*/, const LoadedFile* file, std::uint64_t* count) {
  *count = file->kernels.size();
  return nullptr;
}

const char* warpstack_gpu_describe_kernel(PythonGpu* /*gpu*/, const LoadedFile* file, std::uint64_t number,
                                          KernelFacts* facts) {
  return message_if_failing([&] {
    const auto& [function, signature] = file->kernels.at(number);
    *facts = {.function = function,
              .name = function->name.c_str(),
              .signature = signature.c_str(),
              .parameters = function->parameters.data(),
              .parameter_count = function->parameters.size(),
              .registers = function->registers,
              .stack_bytes = function->stack_bytes};
  });
}

/// Gives where the variable lies on the host.
const char* warpstack_gpu_find_variable(PythonGpu* gpu, const LoadedFile* file, const char* name, std::byte** data,
                                        std::uint64_t* bytes) {
  return message_if_failing([&] {
    for (const Module* module : file->modules) {
      const isa::Symbol* const symbol = module->find_variable(name);
      if (symbol == nullptr) continue;
      const Address address = module->address_of(*symbol);
      const DeviceMemory::Allocation* const allocation = gpu->context.gpu().memory().find(address);
      if (allocation == nullptr || !allocation->holds(address, symbol->bytes) || allocation->data == nullptr) {
        throw InputError("the variable {} lies outside its section", name);
      }
      *data = allocation->at(address);
      *bytes = symbol->bytes;
      return;
    }
    throw InputError("there is no variable {}", name);
  });
}

/// The arguments are those of `TensorMapRequest`.
const char* warpstack_gpu_encode_tensor_map(std::uint64_t type, Address address, std::uint64_t rank,
                                            const std::uint64_t* sizes, const std::uint64_t* strides,
                                            const std::uint32_t* box, std::uint64_t swizzle,
                                            std::uint64_t fills_with_nan, TensorMapBytes* map) {
  return message_if_failing([&] {
    // Triton and CUTLASS both have L2 fetch 128 bytes at a time.
    constexpr std::uint32_t promotion = 2;
    const std::vector<std::uint32_t> steps(rank, 1);
    *map = encode_tensor_map({.type = static_cast<std::uint32_t>(type),
                              .address = address,
                              .sizes = {sizes, rank},
                              .strides = {strides, rank - 1},
                              .steps = steps,
                              .box = {box, rank},
                              .swizzle = static_cast<std::uint32_t>(swizzle),
                              .promotion = promotion,
                              .fills_with_nan = fills_with_nan != 0});
  });
}

/// Starts a kernel. `cluster` may be null.
const char* warpstack_gpu_launch(PythonGpu* gpu, Function* function, const trace::Dim3* grid, const trace::Dim3* block,
                                 const trace::Dim3* cluster, std::uint64_t shared_bytes, std::uint64_t cooperative,
                                 std::uint64_t dependent, std::uint64_t prefers_shared, const char* parameters,
                                 std::uint64_t parameter_bytes) {
  return message_if_failing([&] {
    Launch launch{.function = function,
                  .grid = *grid,
                  .block = *block,
                  .cluster = cluster == nullptr ? std::nullopt : std::optional(*cluster),
                  .dynamic_shared_bytes = static_cast<std::uint32_t>(shared_bytes),
                  .cooperative = cooperative != 0,
                  .parameters = {parameters, parameter_bytes}};
    launch.parameters.resize(function->parameter_bytes);
    gpu->kernel = std::async(std::launch::async, run_python_launch, std::ref(gpu->context), std::move(launch),
                             LaunchHints{.dependent = dependent != 0,
                                         .carveout_percent = prefers_shared != 0 ? std::optional(100) : std::nullopt});
  });
}

/// Waits a moment for the kernel. Once that has ended, the message is that of its failure.
const char* warpstack_gpu_wait(PythonGpu* gpu, std::uint64_t* has_ended) {
  return message_if_failing([&] {
    *has_ended = gpu->kernel.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready ? 1 : 0;
    if (*has_ended != 0) gpu->kernel.get();
  });
}

}  // extern "C"
}  // namespace warpstack::executor
