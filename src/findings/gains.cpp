// Measures what findings would gain. All findings of one kind share a replay of the whole run, so that each kernel
// meets the caches and the neighbours that it had.

#include <map>
#include <set>

#include "base/error.hpp"
#include "findings/candidates.hpp"
#include "findings/wording.hpp"
#include "gpu/decode/program.hpp"
#include "gpu/tier/flash_tier.hpp"
#include "run/like_launches.hpp"

namespace warpstack::findings {
namespace {

using Cases = std::vector<Finding::Case*>;

/// Estimates are rough, so more is tried than will be listed.
constexpr Threshold worth_trying{worth_listing.of_run / 2, worth_listing.of_kernel / 3};

/// A run with the causes of some findings left out. Like launches of other ranks are repaired too.
class Repaired {
 public:
  Repaired(const Run& run, const Cases& cases) : run_(run), machine_(run.machine), options_(run.options) {
    options_.timeline_interval.reset();
    options_.watched_warps.clear();
    options_.observers.clear();
    options_.profiles_stalls = false;
    if (options_.flash != nullptr) {
      flash_.emplace(*options_.flash).on_request = nullptr;
      flash_->skips_baseline = true;
      options_.flash = &*flash_;
    }
    machine_.observers.clear();
    for (const Finding::Case* one : cases) take(*one);
    options_.alter_code = [this](auto&... launch) { repair_code(launch...); };
  }
  Repaired(const Repaired&) = delete;
  Repaired& operator=(const Repaired&) = delete;

  [[nodiscard]] run::Result simulate(const run::Progress& progress) const {
    power::Choice power = run_.result.power;
    power.throttling = power::Throttling::never;
    return run::simulate(repaired_trace(), machine_, options_, progress, nullptr, power);
  }

 private:
  void take(const Finding::Case& one) {
    const Remedy& remedy = one.diagnosis.remedy;
    if (remedy.run) remedy.run(machine_, options_);
    if (remedy.command) of_commands_.push_back(&remedy);
    if (remedy.launch) of_launches_[run::likeness_of(run_.trace.kernel_at(one.kernel->command))].push_back(&remedy);
    if (remedy.instruction && one.launches.empty()) return of_all_code_.push_back(&remedy);
    if (remedy.instruction) of_code_[run_.result.functions[one.kernel->function].key].push_back(&one.diagnosis);
  }

  void repair_code(const trace::Kernel& kernel, const trace::Code& code, gpu::Program& program) const {
    for (const Remedy* remedy : of_all_code_)
      std::ranges::for_each(program.alterable_operations(), remedy->instruction);
    const auto found = of_code_.find(run::function_key(kernel, code));
    if (found == of_code_.end()) return;
    for (const Diagnosis* diagnosis : found->second) {
      for (const std::size_t position : diagnosis->instructions)
        diagnosis->remedy.instruction(program.alterable_operations()[position]);
    }
  }

  [[nodiscard]] trace::Trace repaired_trace() const {
    trace::Trace repaired = run_.trace.without_commands();
    for (std::size_t position = 0; position < run_.trace.commands().size(); ++position) {
      trace::Command command = run_.trace.commands()[position];
      trace::Trace::Body body = run_.trace.body_of(position);
      for (const Remedy* remedy : of_commands_) remedy->command(command);
      auto* const kernel = std::get_if<trace::Kernel>(&command.action);
      const auto found = kernel == nullptr ? of_launches_.end() : of_launches_.find(run::likeness_of(*kernel));
      if (found != of_launches_.end()) {
        for (const Remedy* remedy : found->second) remedy->launch(*kernel, body.alteration);
      }
      repaired.add(std::move(command), std::move(body));
    }
    return repaired;
  }

  const Run& run_;
  gpu::Settings machine_;
  gpu::Options options_;
  std::optional<gpu::FlashOptions> flash_;
  std::vector<const Remedy*> of_commands_;
  std::vector<const Remedy*> of_all_code_;
  /// By `run::likeness_of`, and by `run::function_key`.
  std::map<std::string, std::vector<const Remedy*>> of_launches_;
  std::map<std::uint64_t, std::vector<const Diagnosis*>> of_code_;
};

/// Gives each case what its launches save from `before` to `after`. What a kernel saves beside another may not shorten
/// the run, so together they get no more than the run saves.
void share_out(const Run& run, const run::Result& before, const run::Result& after, const Cases& cases) {
  const Time by_run = std::max(before.total.duration - after.total.duration, Time{});
  Time by_all{};
  for (Finding::Case* one : cases) {
    one->saved = one->launches.empty() ? by_run : Time{};
    for (const run::KernelResult* launch : one->launches) {
      const auto position = static_cast<std::size_t>(launch - run.result.kernels.data());
      one->saved += before.kernels.at(position).added - after.kernels.at(position).added;
    }
    by_all += one->saved;
  }
  if (by_all <= by_run) return;
  for (Finding::Case* one : cases) one->saved = scaled(one->saved, share_of(by_run, by_all));
}

/// The cases in `repaired` that are about the same launches as some of `cases`.
Cases of_same_launches(const Cases& repaired, const Cases& cases) {
  std::set<const run::KernelResult*> kernels;
  for (const Finding::Case* one : cases) kernels.insert(one->launches.empty() ? nullptr : one->kernel);
  Cases same;
  std::ranges::copy_if(repaired, std::back_inserter(same),
                       [&](const Finding::Case* one) { return kernels.contains(one->kernel); });
  return same;
}

}  // namespace

std::vector<Finding> measure_gains(const Run& run, const run::Progress& progress) {
  std::vector<Finding> findings = candidates_in(run, worth_trying);
  std::map<Level, std::map<std::string_view, Cases>> by_level;
  for (Finding& finding : findings) {
    if (finding.is_replayed) continue;
    for (Finding::Case& one : finding.cases) by_level[one.diagnosis.level][finding.kind].push_back(&one);
  }
  double replays = -1;
  for (const auto& [level, kinds] : by_level) replays += static_cast<double>(kinds.size()) + 1;
  double done = 0;
  const auto replay = [&](const Cases& cases) {
    const auto advance = [&, from = done++](double share) { progress((from + share) / replays); };
    return Repaired(run, cases).simulate(progress ? run::Progress(advance) : run::Progress());
  };

  Cases confirmed;
  std::set<std::string_view> measured;
  for (const auto& [level, kinds] : by_level) {
    Cases of_level;
    for (const auto& [kind, cases] : kinds) of_level.insert(of_level.end(), cases.begin(), cases.end());
    const Cases above = of_same_launches(confirmed, of_level);
    std::optional<run::Result> before;
    for (const auto& [kind, cases] : kinds) {
      Cases all = above;
      all.insert(all.end(), cases.begin(), cases.end());
      try {
        if (!before && !above.empty()) before = replay(above);
        share_out(run, before ? *before : run.result, replay(all), cases);
        measured.insert(kind);
      } catch (const Failure&) {
        // A remedy may leave warps waiting for each other, and that must not cost the run its result.
        if (run.options.checkpointer != nullptr) throw;
      }
    }
    std::ranges::copy_if(of_level, std::back_inserter(confirmed), [](const Finding::Case* one) {
      return !one->launches.empty() && is_worth(*one, worth_listing);
    });
  }
  for (Finding& finding : findings) finding.is_replayed |= measured.contains(finding.kind);
  rank(findings, run, worth_listing);
  return findings;
}

}  // namespace warpstack::findings
