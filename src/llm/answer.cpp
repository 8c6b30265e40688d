#include "llm/answer.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "llm/costs.hpp"
#include "llm/read_ahead.hpp"
#include "run/power_figures.hpp"

namespace warpstack::llm {
namespace {

/// Adds up a step at one clock, by going through its layers in order.
class StepWalk {
 public:
  StepWalk(const Question& question, const Step& step, const Costs& costs, Answer& answer)
      : step_(step),
        costs_(costs),
        answer_(answer),
        flash_(question.profile ? &question.profile->settings : nullptr),
        read_ahead_(costs.lead_bytes, flash_ != nullptr ? peak_rate_of(*flash_, flash::Direction::read) : 0) {
    if (flash_ != nullptr) missed_share_ = share_missing_page_cache();
    for_each_call([&](const std::string& prefix, const Operator& op) { call(prefix, op); });
    if (flash_ != nullptr) write_full_pages();
  }

  /// These two are of one pass, since the counters of many might overflow.
  [[nodiscard]] const Cost& total() const { return total_; }
  [[nodiscard]] double written_bytes() const { return written_bytes_; }

 private:
  void for_each_call(const std::function<void(const std::string& prefix, const Operator& op)>& visit) const {
    for (const Step::Stage& stage : step_.stages) {
      for (const std::string& prefix : stage.prefixes) {
        for (const Operator& op : stage.operators) visit(prefix, op);
      }
    }
  }

  [[nodiscard]] double flash_share_of(const std::string& prefix, const Operator& op) const {
    return op.tensor.empty() ? 0 : answer_.memory.flash_share_of(prefix + op.tensor);
  }

  /// A step that reads more than the page cache holds has evicted each page before the next step wants it.
  [[nodiscard]] double share_missing_page_cache() const {
    double always_read = 0;
    double drawn = 0;
    double drawn_from = 0;
    for_each_call([&](const std::string& prefix, const Operator& op) {
      const double placed = flash_share_of(prefix, op) * static_cast<double>(op.tensor_bytes);
      (op.used_share == 1 ? always_read : drawn) += op.used_share * placed;
      drawn_from += op.used_share == 1 ? 0 : placed;
    });
    const double room = flash_->front_end.bytes();
    return always_read + drawn > room ? 1 : 1 - room / std::max(always_read + drawn_from, room);
  }

  /// The part of a tensor that is in HBM comes first.
  void call(const std::string& prefix, const Operator& op) {
    const auto& [in_hbm, in_flash] = costs_.operators.at(&op);
    const double share = missed_share_ * flash_share_of(prefix, op);
    const double hbm_time = in_hbm.cost.nanoseconds;
    read_ahead_.rest((1 - share) * hbm_time);
    Cost cost;
    cost.add(in_hbm.cost, 1 - share);
    cost.add(in_flash.cost, share);
    // A prefetcher learns to skip a tensor of which most is not read, such as the experts at a small batch.
    const double worth_fetching = op.used_share < 0.5 ? 0 : share * static_cast<double>(op.tensor_bytes);
    const ReadAhead::Reading reading =
        read_ahead_.read({share * in_flash.cost.nanoseconds, cost.flash_bytes}, share * hbm_time, worth_fetching);
    cost.nanoseconds = (1 - share) * hbm_time + reading.time;
    cost.set_flash_bytes(reading.bytes);
    total_.add(cost);
    const bool is_flash_quicker = share > 0.5 && in_flash.cost.nanoseconds < 0.95 * hbm_time;
    const bool is_paced_by_flash = is_flash_quicker || cost.nanoseconds > 1.05 * hbm_time;
    note({op.name, 1, cost.nanoseconds, hbm_time, is_paced_by_flash ? in_flash.bound : in_hbm.bound});
    for (const std::string& warning : in_hbm.warnings) find_or_add(answer_.warnings, warning);
  }

  /// Tokens are appended to pages in HBM. Full pages go to the flash in bulk, while the GPU waits.
  void write_full_pages() {
    double bytes = 0;
    for (const Step::Stage& stage : step_.stages) {
      for (const std::string& prefix : stage.prefixes)
        bytes += static_cast<double>(stage.appended_bytes) * answer_.memory.flash_share_of(prefix + kv_cache_name);
    }
    if (bytes == 0) return;
    written_bytes_ = bytes;
    const std::int64_t pages = flash_->geometry.pages_per_block;
    const flash::Work block{pages * flash_->geometry.page_bytes, 0, pages, 1};
    const Cost cost{
        .nanoseconds = bytes / peak_rate_of(*flash_, flash::Direction::write),
        .flash_joules = bytes * flash::joules_of(block, *flash_) / static_cast<double>(block.channel_bytes)};
    total_.add(cost);
    note({kv_write_name, 1, cost.nanoseconds, 0, "flash writes"});
  }

  void note(const Answer::Part& call) {
    auto part = std::ranges::find(answer_.parts, call.name, &Answer::Part::name);
    if (part == answer_.parts.end()) part = answer_.parts.insert(part, {call.name});
    part->calls += step_.passes;
    part->nanoseconds += step_.passes * call.nanoseconds;
    part->hbm_nanoseconds += step_.passes * call.hbm_nanoseconds;
    answer_.bounds[call.bound] += step_.passes * call.nanoseconds;
    const double so_far = by_part_and_bound_[{call.name, call.bound}] += call.nanoseconds;
    if (so_far >= by_part_and_bound_[{call.name, part->bound}]) part->bound = call.bound;
  }

  const Step& step_;
  const Costs& costs_;
  Answer& answer_;
  const flash::Settings* flash_;
  ReadAhead read_ahead_;
  double missed_share_ = 1;
  Cost total_;
  double written_bytes_ = 0;
  std::map<std::pair<std::string, std::string>, double> by_part_and_bound_;
};

void stretch(Answer& answer, double factor) {
  answer.nanoseconds *= factor;
  for (Answer::Part& part : answer.parts) {
    part.nanoseconds *= factor;
    part.hbm_nanoseconds *= factor;
  }
  for (auto& [bound, nanoseconds] : answer.bounds) nanoseconds *= factor;
}

/// Returns the flash's power.
double add_steady_flash(const Question& question, const Cost& pass, double passes, double written_bytes,
                        Answer& answer) {
  const flash::Settings& settings = question.profile.value().settings;
  const double seconds = answer.nanoseconds / 1e9;
  const double idle_watts = settings.energy.idle * settings.geometry.stacks;
  const double working_watts = passes * pass.flash_joules / seconds;
  const SteadyFlash& steady = answer.flash.emplace(
      settle_flash(settings, passes * pass.flash_bytes / seconds,
                   question.kv_writes.value_or(passes * written_bytes / seconds), idle_watts + working_watts,
                   answer.draw && question.power.heats_flash ? answer.draw->celsius : settings.thermal.gpu));
  if (const double halted = answer.nanoseconds * (1 / steady.speed - 1); halted > 0) {
    answer.parts.push_back({"flash.cooling", 1, halted, 0, "flash temperature"});
    // The heat sets the pace of the whole step, whatever else would.
    if (steady.speed < 0.9) answer.bounds.clear();
    answer.bounds["flash temperature"] += steady.speed < 0.9 ? answer.nanoseconds + halted : halted;
    answer.nanoseconds += halted;
  }
  return idle_watts + steady.speed * working_watts;
}

Answer answer_for(const Question& question, const Bench& bench, Count batch) {
  // A card's clock moves in such steps. Within `close` of a simulated clock, the power model's own scaling serves.
  constexpr double clock_step = 15;
  constexpr double close = 0.04;
  constexpr int most_clocks = 3;
  const Step step = question.plan(batch);
  Answer blank{.workload = question.workload, .memory = question.place(step), .megahertz = question.machine.sm.clock};
  blank.workload.batch = batch;
  blank.memory.require_fit();
  const std::optional<power::Model>& model = question.power.model;

  std::optional<gpu::Settings> slowed;
  for (int clocks = 1;; ++clocks) {
    const gpu::Settings& machine = slowed ? *slowed : question.machine;
    Answer answer = blank;
    const Costs costs = measure_costs(bench, question, machine, step, answer.memory);
    const StepWalk walk(question, step, costs, answer);
    answer.nanoseconds = step.passes * walk.total().nanoseconds;
    power::Activity activity =
        run::activity_of(walk.total().figures(machine), std::llround(walk.total().launches), machine);
    if (model && !question.run.full_clock) answer.megahertz = power::sustained_clock(*model, activity, blank.megahertz);
    if (std::abs(answer.megahertz / machine.sm.clock - 1) > close && clocks < most_clocks) {
      slowed = run::slowed_to(question.machine, clock_step * std::round(answer.megahertz / clock_step));
      continue;
    }
    if (model) {
      answer.draw = power::draw_at(*model, activity, answer.megahertz);
      stretch(answer, answer.draw->seconds / activity.seconds);
    }
    if (!question.profile) return answer;
    activity.flash_watts = add_steady_flash(question, walk.total(), step.passes, walk.written_bytes(), answer);
    activity.seconds /= answer.flash.value().speed;
    if (model) answer.draw = power::draw_at(*model, activity, answer.megahertz);
    return answer;
  }
}

}  // namespace

std::optional<double> Answer::joules_per_token() const {
  return draw ? std::optional(draw->watts() * static_cast<double>(workload.gpus) / tokens_per_second()) : std::nullopt;
}

double Answer::slowdown() const {
  double sum = 0;
  for (const Part& part : parts) sum += part.hbm_nanoseconds;
  return nanoseconds / sum;
}

std::string Answer::limit() const {
  return std::ranges::max_element(bounds, {}, [](const auto& entry) { return entry.second; })->first;
}

Count largest_within(double allowed, Count most, const std::function<double(Count)>& time_of) {
  struct Trial {
    Count number;
    double time;
  };
  Trial good{1, time_of(1)};
  if (good.time > allowed) return 0;
  Trial bad{most, most == 1 ? good.time : time_of(most)};
  if (bad.time <= allowed) return most;
  for (bool halves = false; bad.number - good.number > std::max<Count>(1, good.number / 64);) {
    const Count gap = bad.number - good.number;
    const double share = halves ? 0.5 : (allowed - good.time) / (bad.time - good.time);
    const Count margin = std::clamp<Count>(good.number / 64, 1, gap / 2);
    const Count number =
        good.number + std::clamp(static_cast<Count>(share * static_cast<double>(gap)), margin, gap - margin);
    const Trial trial{number, time_of(number)};
    const bool was_near = std::abs(trial.time / allowed - 1) < 0.02;
    (trial.time <= allowed ? good : bad) = trial;
    // A curve that bends would have the interpolation creep up on it.
    halves = !halves && !was_near && 2 * (bad.number - good.number) > gap;
  }
  return good.number;
}

Answer answer(const Question& question, const Bench& bench) {
  if (!question.seeks_batch) return answer_for(question, bench, question.workload.batch);
  const auto fits = [&](Count batch) { return question.place(question.plan(batch)).fits(); };
  const auto batches = std::views::iota(Count{1}, largest_batch + 1);
  const Count fitting = std::max<Count>(std::ranges::partition_point(batches, fits) - batches.begin(), 1);
  Count batch = fitting;
  if (const std::optional<double> allowed = question.most_nanoseconds) {
    const auto time_of = [&](Count number) { return answer_for(question, bench, number).nanoseconds; };
    batch = largest_within(*allowed, fitting, time_of);
    if (batch == 0) {
      throw InputError("no batch meets --token-time {:g}: a single sequence takes {:.4g} ms", *allowed / 1e6,
                       time_of(1) / 1e6);
    }
  }
  Answer found = answer_for(question, bench, batch);
  found.batch_limit = batch < fitting ? "time" : batch < largest_batch ? "capacity" : "the largest batch";
  return found;
}

}  // namespace warpstack::llm
