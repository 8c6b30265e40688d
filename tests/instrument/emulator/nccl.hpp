#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>

// A stand-in for NCCL on the emulated driver. It moves no data, but it shows a tool what the real one does: the same
// functions and NVTX ranges, buffers and copies of its own on its own threads, and kernels that wait for each other.

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
struct ncclComm;
enum ncclDataType : int { ncclFloat32 = 7, ncclBfloat16 = 9 };  // NOLINT(performance-enum-size)

extern "C" {

int ncclGetVersion(int* version);
/// `local` of the `size` ranks are in this process.
int ncclCommInitRank(ncclComm** made, int size, std::uint64_t hash, int rank, int local);
int ncclCommCount(const ncclComm* on, int* size);
int ncclCommUserRank(const ncclComm* on, int* rank);
int ncclCommCuDevice(const ncclComm* on, int* device);
int ncclMemAlloc(CUdeviceptr* address, std::size_t bytes);
int ncclGroupStart();
int ncclGroupEnd();
int ncclAllReduce(CUdeviceptr from, CUdeviceptr to, std::size_t count, ncclDataType type, int operation, ncclComm* on,
                  CUstream stream);
int ncclAllGather(CUdeviceptr from, CUdeviceptr to, std::size_t count, ncclDataType type, ncclComm* on,
                  CUstream stream);
int ncclReduce(CUdeviceptr from, CUdeviceptr to, std::size_t count, ncclDataType type, int operation, int root,
               ncclComm* on, CUstream stream);
int ncclGather(CUdeviceptr from, CUdeviceptr to, std::size_t count, ncclDataType type, int root, ncclComm* on,
               CUstream stream);
int ncclSend(CUdeviceptr from, std::size_t count, ncclDataType type, int peer, ncclComm* on, CUstream stream);
int ncclRecv(CUdeviceptr to, std::size_t count, ncclDataType type, int peer, ncclComm* on, CUstream stream);

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
