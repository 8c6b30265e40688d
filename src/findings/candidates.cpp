#include "findings/candidates.hpp"

#include <array>
#include <map>

#include "base/lists.hpp"
#include "findings/kinds.hpp"
#include "run/like_launches.hpp"

namespace warpstack::findings {
namespace {

using Launches = std::vector<const run::KernelResult*>;

template <class Examined>
struct Kind {
  std::string_view name;
  std::optional<Diagnosis> (*examine)(const Examined&);
};

#define WARPSTACK_KIND(name) Kind<Subject>{#name, name},
constexpr std::array kinds_of_kernels{
#include "kinds_of_kernels.inc"
};
#undef WARPSTACK_KIND

#define WARPSTACK_KIND(name) Kind<Run>{#name, name},
constexpr std::array kinds_of_runs{
#include "kinds_of_runs.inc"
};
#undef WARPSTACK_KIND

Time added_by(const Launches& launches) {
  Time sum{};
  for (const run::KernelResult* launch : launches) sum += launch->added;
  return sum;
}

/// The one of median time, since the first often meets cold caches.
const run::KernelResult& typical_of(Launches launches) {
  const auto middle = launches.begin() + (std::ssize(launches) - 1) / 2;
  std::ranges::nth_element(launches, middle, {},
                           [](const auto* launch) { return std::pair(launch->added, launch->command); });
  return **middle;
}

void locate(Finding::Case& found, const trace::Code& code) {
  constexpr std::size_t most_listed = 3;
  for (const std::size_t position : found.diagnosis.instructions) {
    const isa::Instruction& instruction = code.instructions[position];
    if (found.pcs.size() < most_listed) found.pcs.push_back(instruction.pc);
    if (found.places.size() < most_listed && instruction.source_line != 0 &&
        instruction.source_file < code.source_files.size())
      find_or_add(found.places, {code.source_files[instruction.source_file], instruction.source_line});
  }
}

/// What each kind finds in some like launches.
std::map<std::string_view, Finding::Case> cases_in(const Run& run, const Launches& launches, const trace::Code& code) {
  const Subject subject(run, typical_of(launches), code);
  Time working{};
  for (const run::KernelResult* launch : launches) working += working_time_of(*launch, run.machine);
  std::map<std::string_view, Finding::Case> cases;
  for (const auto& [kind, examine] : kinds_of_kernels) {
    std::optional<Diagnosis> diagnosis = subject.sites.empty() ? std::nullopt : examine(subject);
    if (diagnosis && diagnosis->saving > 0)
      locate(cases[kind] = {std::move(*diagnosis), &subject.result, launches}, code);
  }
  for (auto& [kind, found] : cases) {
    double taken = 0;
    for (const auto& [other_kind, other] : cases) {
      if (other.diagnosis.level < found.diagnosis.level) taken = std::max(taken, other.diagnosis.saving);
    }
    // Both end at the pace of the same busiest unit, so the savings overlap.
    const double saving = std::min(found.diagnosis.saving, 1.0);
    found.saved = scaled(working, std::max(saving - taken, saving * (1 - taken) / 2));
  }
  return cases;
}

void examine_kernels(const Run& run, Threshold threshold, std::vector<Finding>& findings) {
  std::vector<std::map<std::string, Launches>> by_function(run.result.functions.size());
  for (const run::KernelResult& kernel : run.result.kernels)
    by_function[kernel.function][run::likeness_of(run.trace.kernel_at(kernel.command))].push_back(&kernel);
  for (const auto& shapes : by_function) {
    Time added{};
    const run::KernelResult* recorded = nullptr;
    for (const auto& [shape, launches] : shapes) {
      added += added_by(launches);
      const auto simulated =
          std::ranges::find_if(launches, [](const auto* one) { return one->estimated != run::Estimated::repeat; });
      if (simulated != launches.end()) recorded = *simulated;
    }
    if (recorded == nullptr || share_of(added, run.result.total.duration) < threshold.of_run) continue;
    const auto reader = run.trace.read_kernel(recorded->command);
    std::map<std::string_view, Finding> of_function;
    for (const auto& [shape, launches] : shapes) {
      for (auto& [kind, found] : cases_in(run, launches, reader->completed_code()))
        of_function.try_emplace(kind, Finding{kind}).first->second.cases.push_back(std::move(found));
    }
    for (auto& [kind, finding] : of_function) findings.push_back(std::move(finding));
  }
}

}  // namespace

bool is_worth(const Finding::Case& one, Threshold threshold) {
  return one.launches.empty() || share_of(one.saved, added_by(one.launches)) >= threshold.of_kernel;
}

std::vector<Finding> candidates_in(const Run& run, Threshold threshold) {
  std::vector<Finding> findings;
  examine_kernels(run, threshold, findings);
  for (const auto& [kind, examine] : kinds_of_runs) {
    const std::optional<Diagnosis> found = examine(run);
    if (!found) continue;
    const Finding::Case whole{*found, found->worst, {}, scaled(run.result.total.duration, found->saving)};
    findings.push_back({.kind = kind, .is_of_run = true, .cases = {whole}, .is_replayed = found->is_measured});
  }
  rank(findings, run, threshold);
  return findings;
}

void rank(std::vector<Finding>& findings, const Run& run, Threshold threshold) {
  const Time total = run.result.total.duration;
  for (Finding& finding : findings) {
    std::erase_if(finding.cases, [&](const Finding::Case& one) { return !is_worth(one, threshold); });
    std::ranges::stable_sort(finding.cases, std::greater(), &Finding::Case::saved);
    finding.gain = 0;
    for (const Finding::Case& one : finding.cases) finding.gain += share_of(one.saved, total);
  }
  std::erase_if(findings, [&](const Finding& finding) { return finding.gain < threshold.of_run; });
  std::ranges::stable_sort(findings, std::greater(), &Finding::gain);
}

}  // namespace warpstack::findings
