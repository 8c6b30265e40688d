// The steps of driver_program that use NCCL, or several GPUs. A kernel's number of CTAs tells it from the others.

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <thread>

#include "nccl.hpp"
#include "program.hpp"

namespace warpstack::test::program {
namespace {

void use_gpu(std::uintptr_t number) { cuCtxSetCurrent(reinterpret_cast<CUcontext>(number)); }

ncclComm* communicator(int size, std::uint64_t hash, int rank, int local = 1) {
  ncclComm* made = nullptr;
  ncclCommInitRank(&made, size, hash, rank, local);
  return made;
}

int member() {
  const char* const chosen = std::getenv("MEMBER");
  return chosen == nullptr ? 1 : *chosen - '0';
}

void collectives() {
  ncclComm* const world = communicator(4, 0xa11, member());
  ncclComm* const half = communicator(2, 0xb0 + member() / 2, member() % 2);
  CUdeviceptr buffer = 0;
  ncclMemAlloc(&buffer, 4096);
  Scaling doubling(new_one(), 2);
  auto* const side = handle<CUstream>(1);
  doubling.launch(1);
  ncclAllReduce(buffer, buffer + 64, 16, ncclBfloat16, 0, world, nullptr);
  ncclAllGather(buffer, buffer, 16, ncclFloat32, world, side);
  ncclReduce(buffer, buffer, 8, ncclFloat32, 2, 1, half, nullptr);
  ncclGather(buffer, buffer, 8, ncclFloat32, 1, half, nullptr);
  std::cout << ncclAllReduce(0, 0, 16, ncclFloat32, 0, world, nullptr)
            << ncclAllReduce(buffer, buffer, 16, ncclFloat32, 0, nullptr, nullptr);
  for (const std::size_t more : {0, 1}) {
    ncclGroupStart();
    for (int peer = 0; peer < 4; ++peer) {
      ncclGroupStart();
      ncclSend(buffer, 8 + more * peer, ncclFloat32, peer, world, nullptr);
      ncclRecv(buffer, 8, ncclFloat32, peer, world, nullptr);
      ncclGroupEnd();
    }
    ncclGroupEnd();
  }
  ncclAllReduce(buffer, buffer + 64, 1, ncclFloat32, 0, communicator(1, 0xc, 0), nullptr);
  doubling.launch(2);
}

void captured() {
  ncclComm* const world = communicator(2, 0xa11, 0);
  const CUdeviceptr value = new_one();
  Scaling doubling(value, 2);
  auto* const stream = handle<CUstream>(1);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  doubling.launch(1, stream);
  ncclAllReduce(value, value, 1, ncclFloat32, 0, world, stream);
  doubling.launch(2, stream);
  cuStreamEndCapture(stream, &graph);
  cuGraphInstantiate(&executable, graph, 0);
  cuGraphDestroy(graph);
  for (int replay = 0; replay < 2; ++replay) cuGraphLaunch(executable, stream);
  std::cout << *reinterpret_cast<float*>(value);
}

/// One of two ranks in this process, each with its own GPU.
struct Rank {
  explicit Rank(int number) : gpu(number), stream(handle<CUstream>(number + 1)) {
    use_gpu(gpu);
    world = communicator(2, 0xa11, 1 - number, 2);
    value = new_one();
  }

  void compute() const {
    use_gpu(gpu);
    Scaling(value, 2).launch(1, stream);
  }
  void communicate() const { ncclAllReduce(value, value, 1, ncclFloat32, 0, world, stream); }

  int gpu;
  CUstream stream;
  ncclComm* world = nullptr;
  CUdeviceptr value = 0;
};

/// The second rank starts only once the first must be waiting for it.
void thread_per_rank() {
  const std::array ranks{Rank(0), Rank(1)};
  ranks[0].communicate();
  std::thread second([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    ranks[1].compute();
    ranks[1].communicate();
  });
  ranks[0].compute();
  second.join();
}

void one_thread(bool computes_between) {
  const std::array ranks{Rank(0), Rank(1)};
  ncclGroupStart();
  for (const Rank& rank : ranks) rank.communicate();
  ncclGroupEnd();
  for (const Rank& rank : ranks) {
    if (computes_between) rank.communicate();
    rank.compute();
  }
}

void peers() {
  const CUdeviceptr here = new_one();
  use_gpu(1);
  const CUdeviceptr there = new_one();
  use_gpu(0);
  cuMemcpyDtoDAsync(there, here, 4, nullptr);
  cuMemcpyDtoDAsync(here, there, 4, nullptr);
  CUipcMemHandle shared{};
  std::memcpy(shared.reserved, &there, sizeof there);
  CUdeviceptr mapped = 0;
  cuIpcOpenMemHandle(&mapped, shared, 0);
  Scaling(mapped, 2).launch(1);
}

}  // namespace

Steps steps_with_ranks() {
  return {{"collectives", collectives},
          {"captured", captured},
          {"thread-per-rank", thread_per_rank},
          {"one-thread", [] { one_thread(false); }},
          {"one-thread-in-turn", [] { one_thread(true); }},
          {"peers", peers}};
}

}  // namespace warpstack::test::program
