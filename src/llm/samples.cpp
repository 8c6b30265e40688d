#include "llm/samples.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace warpstack::llm {

std::vector<Sample> samples_of(const Operator& op, Count effort, bool may_cut_steps) {
  const Count round = op.units_per_round;
  const Count step_effort = std::max<Count>(round * op.step_effort, 1);
  const double rounds = op.rounds();
  const auto real = [](Count count) { return static_cast<double>(count); };
  std::vector<std::vector<Sample>> plans{{{op.units, op.steps}}};

  const Count few_rounds = divide_up(effort, step_effort * op.steps);
  const Count more_rounds = few_rounds + divide_up(3 * effort, step_effort * op.steps);
  const double further = (rounds - real(few_rounds)) / real(more_rounds - few_rounds);
  plans.push_back({{few_rounds * round, op.steps, 1 - further}, {more_rounds * round, op.steps, further}});

  // Steps are added in twos, since a unit of causal attention shares them between two blocks.
  const Count few = op.least_steps + std::max<Count>(effort / step_effort - op.least_steps, 0) / 2 * 2;
  const Count more = few + round_up<Count>(divide_up(3 * effort, step_effort), 2);
  if (may_cut_steps && more < op.steps) {
    const double longer = rounds * real(op.steps - few) / real(more - few);
    plans.push_back({{round, few, 2 - rounds - longer}, {round, more, longer}});
    if (op.units > round) plans.back().insert(plans.back().begin() + 1, {2 * round, few, rounds - 1});
  }

  // The whole is worth some more effort than its samples.
  const auto price_of = [&](const std::vector<Sample>& plan) {
    double steps = 0;
    for (const Sample& sample : plan) steps += real(sample.units) * real(sample.steps);
    return plan.size() == 1 ? steps / 1.25 : steps;
  };
  return std::ranges::min(plans, {}, price_of);
}

}  // namespace warpstack::llm
