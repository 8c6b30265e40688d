#pragma once

#include <vector>

#include "run/result.hpp"
#include "trace/trace.hpp"

// What a result says about several GPUs and their communication.
namespace warpstack::run {

/// Fills in the times that follow from when the kernels and collectives of one rank ran.
void find_exposed_communication(Result& result);

/// `communication`, if more of it is exposed than any other bound's kernels take.
std::string bound_of_run(const Result& result);

/// How many ranks one GPU of the trace stands for: those of its largest group, if it has any collective.
std::uint32_t world_size_of(const trace::Trace& trace);

/// Makes one result of those of the trace's GPUs, which are in the order of `gpus`.
Result join_ranks(std::vector<Result> results, const trace::Trace& trace, std::span<const trace::Device> gpus);

/// The result itself and its other ranks, by rank.
std::vector<const Result*> all_ranks_of(const Result& result);

/// Of all the GPUs that the run stands for, if there is a power model.
std::optional<double> joules_of_all_gpus(const Result& result);

}  // namespace warpstack::run
