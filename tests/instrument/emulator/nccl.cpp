#include "nccl.hpp"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.

struct ncclComm {
  std::uint64_t hash = 0;
  int size = 1;
  int rank = 0;
  int local = 1;
  int device = 0;
  int launches = 0;
};

namespace {

constexpr int invalid_argument = 4;

nvtxDomainHandle_t domain() {
  static auto* const only = nvtxDomainCreateA("NCCL");
  return only;
}

/// A communicator lives as long as its process.
ncclComm* keep(const ncclComm& communicator) {
  static std::mutex mutex;
  static auto& all = *new std::deque<ncclComm>;
  const std::scoped_lock lock(mutex);
  return &all.emplace_back(communicator);
}

/// Its data starts with the communicator's hash.
void show_range(const char* name, const ncclComm* on) {
  const std::array<std::uint64_t, 3> payload{0, sizeof on->hash, reinterpret_cast<std::uint64_t>(on)};
  nvtxEventAttributes_t event{.messageType = NVTX_MESSAGE_TYPE_ASCII, .message = {.ascii = name}};
  event.payloadType = on == nullptr ? 0 : static_cast<std::int32_t>(0xdfbd0009);
  event.payload.ullValue = reinterpret_cast<std::uint64_t>(payload.data());
  nvtxDomainRangePushEx(domain(), &event);
  nvtxDomainRangePop(domain());
}

/// See `run_kernel` of the emulated driver.
void launch(ncclComm& on, CUstream stream) {
  static std::mutex mutex;
  static auto& missing_ranks = *new std::map<std::pair<std::uint64_t, int>, std::atomic<int>>;
  std::unique_lock lock(mutex);
  std::atomic<int>* missing = &missing_ranks.try_emplace({on.hash, on.launches++}, on.local).first->second;
  lock.unlock();
  CUfunction kernel = nullptr;
  cuModuleGetFunction(&kernel, nullptr, "_Z21ncclDevKernel_Generic");
  std::size_t bytes = sizeof(void*);
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, static_cast<void*>(&missing), CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &bytes};
  cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, extra.data());
}

thread_local int depth = 0;
thread_local std::map<ncclComm*, CUstream> waiting;

void launch_waiting() {
  if (depth > 0) return;
  for (const auto& [on, stream] : std::exchange(waiting, {})) launch(*on, stream);
}

/// As the real ones, each function has a frame of its own.
[[gnu::always_inline]] inline int enqueue(const char* name, CUdeviceptr from, CUdeviceptr to, ncclComm* on,
                                          CUstream stream) {
  show_range(name, on);
  if (on == nullptr || from == 0) return invalid_argument;
  if (on->size == 1) return from == to ? 0 : cuMemcpyDtoDAsync(to, from, 4, stream);
  waiting.emplace(on, stream);
  launch_waiting();
  return 0;
}

}  // namespace

void* ncclAsyncJobMain(void* /*job*/) {
  CUdeviceptr buffer = 0;
  cuMemAlloc(&buffer, 1 << 20);
  cuMemcpyHtoD(buffer, &buffer, sizeof buffer);
  return nullptr;
}

extern "C" {

int ncclGetVersion(int* version) {
  const char* const chosen = std::getenv("FAKE_NCCL_VERSION");
  *version = chosen == nullptr ? 22809 : static_cast<int>(std::strtol(chosen, nullptr, 10));
  return 0;
}

int ncclCommInitRank(ncclComm** made, int size, std::uint64_t hash, int rank, int local) {
  show_range("ncclCommInitRank", nullptr);
  *made = keep({hash, size, rank, local});
  cuCtxGetDevice(&(*made)->device);
  pthread_t job{};
  ::pthread_create(&job, nullptr, ncclAsyncJobMain, nullptr);
  return ::pthread_join(job, nullptr);
}

int ncclCommCount(const ncclComm* on, int* size) { return *size = on->size, 0; }
int ncclCommUserRank(const ncclComm* on, int* rank) { return *rank = on->rank, 0; }
int ncclCommCuDevice(const ncclComm* on, int* device) { return *device = on->device, 0; }
int ncclMemAlloc(CUdeviceptr* address, std::size_t bytes) { return cuMemAlloc(address, bytes) == CUDA_SUCCESS ? 0 : 1; }

int ncclGroupStart() {
  volatile int entered = 1;
  show_range("ncclGroupStart", nullptr);
  depth += entered;
  return 0;
}

int ncclGroupEnd() {
  volatile int left = 1;
  depth -= left;
  launch_waiting();
  return 0;
}

int ncclAllReduce(CUdeviceptr from, CUdeviceptr to, std::size_t /*count*/, ncclDataType /*type*/, int /*operation*/,
                  ncclComm* on, CUstream stream) {
  return enqueue("ncclAllReduce", from, to, on, stream);
}
int ncclAllGather(CUdeviceptr from, CUdeviceptr to, std::size_t /*count*/, ncclDataType /*type*/, ncclComm* on,
                  CUstream stream) {
  return enqueue("ncclAllGather", from, to, on, stream);
}
int ncclReduce(CUdeviceptr from, CUdeviceptr to, std::size_t /*count*/, ncclDataType /*type*/, int /*operation*/,
               int /*root*/, ncclComm* on, CUstream stream) {
  return enqueue("ncclReduce", from, to, on, stream);
}
int ncclGather(CUdeviceptr from, CUdeviceptr to, std::size_t /*count*/, ncclDataType /*type*/, int /*root*/,
               ncclComm* on, CUstream stream) {
  return enqueue("ncclGather", from, to, on, stream);
}
int ncclSend(CUdeviceptr from, std::size_t /*count*/, ncclDataType /*type*/, int /*peer*/, ncclComm* on,
             CUstream stream) {
  return enqueue("ncclSend", from, from, on, stream);
}
int ncclRecv(CUdeviceptr to, std::size_t /*count*/, ncclDataType /*type*/, int /*peer*/, ncclComm* on,
             CUstream stream) {
  return enqueue("ncclRecv", to, to, on, stream);
}

}  // extern "C"

// NOLINTEND(readability-identifier-naming)
