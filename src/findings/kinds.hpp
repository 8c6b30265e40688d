#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "base/text_table.hpp"
#include "findings/diagnosis.hpp"
#include "findings/subject.hpp"
#include "findings/wording.hpp"

// All that the file of a kind of finding needs. docs/guides/findings.md says how to add one.
namespace warpstack::findings {

/// The first kernel after a command, or else the last before it. Null if the run has none.
inline const run::KernelResult* kernel_after(const Run& run, std::size_t command) {
  const std::vector<run::KernelResult>& kernels = run.result.kernels;
  const auto next = std::ranges::lower_bound(kernels, command, {}, &run::KernelResult::command);
  return next != kernels.end() ? &*next : kernels.empty() ? nullptr : &kernels.back();
}

#define WARPSTACK_KIND(name) std::optional<Diagnosis> name(const Subject& kernel);
#include "kinds_of_kernels.inc"
#undef WARPSTACK_KIND

#define WARPSTACK_KIND(name) std::optional<Diagnosis> name(const Run& run);
#include "kinds_of_runs.inc"
#undef WARPSTACK_KIND

}  // namespace warpstack::findings
