#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// Follows the program's calls to NCCL, by diverting NCCL's own functions. Its profiler interface would leave out
/// communicators of one rank, and tells a call's stream only since version 2.28.
namespace warpstack::instrument::nccl {

/// A copy of NCCL, whose code holds this address, is starting up.
void attach(const void* address);
/// NCCL has opened the NVTX range of a call. Only the data of that range has the communicator's hash.
void note_range(std::string_view name, std::string_view data);

/// Whether the calling thread is doing NCCL's own work, be it one of the program's or one of NCCL's.
bool is_caller();
bool is_kernel(std::string_view name);
/// Why some of NCCL's kernels may belong to no call that is known.
std::string obstacle();

}  // namespace warpstack::instrument::nccl
