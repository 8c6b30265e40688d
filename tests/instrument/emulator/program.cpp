// Usage: driver_program CUBIN STEP...
// A program for the emulated driver. It prints what its kernels computed.

#include "program.hpp"

#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>
#include <vector>

extern "C" CUresult cuProfilerStart();  // NOLINT(readability-identifier-naming)
extern "C" CUresult cuProfilerStop();   // NOLINT(readability-identifier-naming)

using namespace warpstack::test::program;

namespace {

std::string image;

template <class Value = float>
void show(CUdeviceptr address) {
  std::cout << *reinterpret_cast<Value*>(address) << std::endl;
}

void double_once() {
  const CUdeviceptr value = new_one();
  Scaling(value, 2).launch(1);
  show(value);
  cuMemFree(value);
}

/// Launch n has n CTAs.
void ranges() {
  const CUdeviceptr value = new_one();
  Scaling doubling(value, 2);
  doubling.launch(1);
  nvtxRangePushA("outer");
  doubling.launch(2);
  cuProfilerStart();
  nvtxRangePushW(L"inn\u00e9r");
  doubling.launch(3);
  nvtxRangePop();
  nvtxRangePop();
  doubling.launch(4);
  cuProfilerStop();
  doubling.launch(5);
  show(value);
}

void repeats() {
  const CUdeviceptr value = new_one();
  Scaling doubling(value, 2);
  for (int n = 0; n < 10; ++n) doubling.launch(1);
  doubling.launch(2);
  show(value);
}

void variables() {
  CUdeviceptr weights = 0;
  CUdeviceptr count = 0;
  CUdeviceptr out = 0;
  cuModuleGetGlobal(&weights, nullptr, module, "weights");
  cuModuleGetGlobal(&count, nullptr, module, "launch_count");
  cuMemAlloc(&out, 32 * sizeof(int));
  std::size_t bytes = sizeof out;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &out, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes};
  for (const int weight : {100, 200, 300}) {
    cuMemcpyHtoD(weights, &weight, sizeof weight);
    cuLaunchKernel(function_named("use_variables"), 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra.data());
    show<int>(out);
  }
  show<int>(count);
}

void streams() {
  Scaling doubling(new_one(), 2);
  doubling.launch(1, handle<CUstream>(1));
  cuEventRecord(handle<CUevent>(1), handle<CUstream>(1));
  doubling.launch(2, handle<CUstream>(2));
  cuStreamWaitEvent(handle<CUstream>(2), handle<CUevent>(1), 0);
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {3, 1, 1}}};
  const CUlaunchConfig config{3, 1, 1, 32, 1, 1, 64, handle<CUstream>(2), &cluster, 1};
  cuLaunchKernelEx(&config, function_named("scale"), nullptr, doubling.extra.data());
}

/// Two nodes that a third follows. The third is changed, and the graph destroyed, before a second launch.
void graph() {
  const CUdeviceptr value = new_one();
  Scaling doubling(value, 2);
  CUgraph made = nullptr;
  std::array<CUgraphNode, 3> nodes{};
  cuGraphCreate(&made, 0);
  for (const unsigned n : {0, 1, 2}) {
    const CUDA_KERNEL_NODE_PARAMS kernel = doubling.node(n + 1);
    cuGraphAddKernelNode(&nodes[n], made, nodes.data(), n == 2 ? 2 : 0, &kernel);
  }
  CUgraphExec executable = nullptr;
  cuGraphInstantiate(&executable, made, 0);
  cuGraphLaunch(executable, nullptr);
  show(value);
  Scaling tripling(value, 3);
  const CUDA_KERNEL_NODE_PARAMS changed = tripling.node(4);
  cuGraphExecKernelNodeSetParams(executable, nodes[2], &changed);
  cuGraphDestroy(made);
  cuGraphLaunch(executable, nullptr);
  show(value);
}

/// A node stays disabled across an update from another graph, and keeps its first handle.
void updated_graph() {
  const CUdeviceptr value = new_one();
  const auto make = [&](std::array<CUgraphNode, 2>& nodes, const std::array<float, 2>& factors) {
    CUgraph made = nullptr;
    cuGraphCreate(&made, 0);
    for (const unsigned n : {0, 1}) {
      Scaling scaling(value, factors[n]);
      const CUDA_KERNEL_NODE_PARAMS kernel = scaling.node(1);
      cuGraphAddKernelNode(&nodes[n], made, nodes.data(), n, &kernel);
    }
    return made;
  };
  std::array<CUgraphNode, 2> nodes{};
  std::array<CUgraphNode, 2> others{};
  CUgraphExec executable = nullptr;
  cuGraphInstantiate(&executable, make(nodes, {2, 3}), 0);
  cuGraphNodeSetEnabled(executable, nodes[1], 0);
  cuGraphExecUpdate(executable, make(others, {5, 7}), nullptr);
  for (int launch = 0; launch < 2; ++launch) {
    cuGraphLaunch(executable, nullptr);
    show(value);
    cuGraphNodeSetEnabled(executable, nodes[1], 1);
  }
}

void second_gpu() { cuCtxSetCurrent(reinterpret_cast<CUcontext>(1)); }

void threads() {
  const std::array values{new_one(), new_one(), new_one()};
  std::vector<std::thread> all;
  all.reserve(values.size());
  CUfunction scale = function_named("scale");
  for (const CUdeviceptr value : values) {
    all.emplace_back([=] {
      Scaling doubling(value, 2);
      cuLaunchKernel(scale, 1, 1, 1, 32, 1, 1, 0, CU_STREAM_PER_THREAD, nullptr, doubling.extra.data());
    });
  }
  for (std::thread& thread : all) thread.join();
  for (const CUdeviceptr value : values) show(value);
}

/// The same code under another architecture's number, which the emulated driver overlooks.
void other_architecture() {
  std::string changed = image;
  changed[0x31] = 75;
  CUmodule other = nullptr;
  cuModuleLoadData(&other, changed.data());
  const CUdeviceptr value = new_one();
  Scaling(value, 7).launch(1, nullptr, other);
  show(value);
}

/// Lets the trace grow by only a few more bytes.
void fill_disk() {
  const auto trace = std::filesystem::directory_iterator(std::getenv("WARPSTACK_TRACE_FOLDER"));
  for (const auto& entry : trace) {
    const rlimit limit{entry.file_size() + 30, RLIM_INFINITY};
    if (entry.path().extension() == ".wst") ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

}  // namespace

int main(int argc, char** argv) {
  Steps steps{{"double", double_once},
              {"ranges", ranges},
              {"repeats", repeats},
              {"variables", variables},
              {"streams", streams},
              {"graph", graph},
              {"updated-graph", updated_graph},
              {"second-gpu", second_gpu},
              {"threads", threads},
              {"other-architecture", other_architecture},
              {"fill-disk", fill_disk},
              {"crash", [] { static_cast<void>(std::raise(SIGKILL)); }},
              {"interrupt", [] { ::kill(::getppid(), SIGINT), ::pause(); }},
              {"leave", [] { ::_exit(0); }},
              {"fail", [] { std::exit(7); }}};
  steps.merge(steps_with_ranks());
  std::ostringstream file;
  file << std::ifstream(argv[1], std::ios::binary).rdbuf();
  image = file.str();
  cuInit(0);
  cuModuleLoadData(&module, image.data());
  for (int n = 2; n < argc; ++n) steps.at(argv[n])();
}
