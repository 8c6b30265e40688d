#include "llm/costs.hpp"

#include <algorithm>

#include "llm/samples.hpp"
#include "run/figures.hpp"

namespace warpstack::llm {
namespace {

/// In bytes per nanosecond.
double hbm_rate_of(const gpu::Settings& machine) {
  const auto peaks = run::peaks_of(machine);
  return std::ranges::find(peaks, "dram_bytes_per_s", &run::Peak::name)->per_second / 1e9;
}

/// Collects the experiments that a step needs, and turns their results into the costs of its operators.
class CostSurvey {
 public:
  CostSurvey(const Question& question, const gpu::Settings& machine) : question_(question), machine_(machine) {
    if (!question.profile) return;
    flash_.emplace(question.run.flash_options(question.profile->settings));
    flash_->rules = {flash::PlaceRule::parse(Launch().tensor)};
  }

  void ask_for(const Operator& op, Measurement& answer, bool is_in_flash) {
    Request& request = requests_.emplace_back(Request{&answer, experiments_.size()});
    if (op.collective) {
      request.weights = {1};
      return experiments_.push_back({{pause(0, 1)}, false, nullptr, op.collective, question_.workload.gpus});
    }
    // A prefetcher sees how long the rows and the experts are, unless everything lies in the order of its use.
    const bool may_cut_steps = !is_in_flash || (question_.run.layout.empty() && op.used_share == 1);
    const std::vector<Sample> samples = question_.samples ? samples_of(op, effort(is_in_flash), may_cut_steps)
                                                          : std::vector<Sample>{{op.units, op.steps}};
    const Count l2_bytes = machine_.l2.bytes();
    for (const Sample& sample : samples) {
      request.weights.push_back(sample.weight);
      experiments_.push_back({{op.launch(sample.units, sample.steps)},
                              op.input_bytes <= l2_bytes / 2,
                              is_in_flash ? &flash_.value() : nullptr});
    }
    const double read = op.used_share * static_cast<double>(op.tensor_bytes);
    const auto spilled = static_cast<double>(std::max<Count>(op.input_bytes + op.output_bytes - 2 * l2_bytes, 0));
    request.least_flash_bytes = is_in_flash ? read : 0;
    if (is_in_flash) {
      request.least_nanoseconds = read / flash_rate();
    } else if (!machine_.ideal.l2 && !machine_.ideal.memory) {
      request.least_nanoseconds = (read + spilled) / hbm_rate_of(machine_);
    }
  }

  /// A kernel reads a tensor, and then the GPU rests while another tensor is next in line.
  void ask_for_lead(Measurement& answer) {
    constexpr Count rest_microseconds = 1000;
    const flash::Settings& settings = flash_.value().settings;
    const auto next_bytes =
        static_cast<Count>(std::min({1e3 * rest_microseconds * flash_rate(), settings.front_end.bytes(),
                                     static_cast<double>(settings.geometry.total_bytes()) / 2}));
    constexpr Count depth = 4096;
    Target target = question_.target();
    target.is_ordered = true;
    const Operator reader = tile_product({1, depth, round_up<Count>(effort(true) / depth / 2, 128)}, target).op;
    requests_.push_back({&answer, experiments_.size(), {1}});
    experiments_.push_back(
        {{reader.launch(reader.units, reader.steps), pause(rest_microseconds, next_bytes)}, true, &*flash_});
  }

  void run(const Bench& bench) const {
    const std::vector<Measurement> results = bench.measure(experiments_, machine_);
    for (const auto& [answer, first, weights, least_nanoseconds, least_flash_bytes] : requests_) {
      Cost cost;
      for (std::size_t n = 0; n < weights.size(); ++n) cost.add(results[first + n].cost, weights[n]);
      // Samples carry noise, and their writes fit in L2. Neither may take a kernel past its memory's bandwidth.
      if (weights.size() > 1) {
        cost.nanoseconds = std::max(cost.nanoseconds, least_nanoseconds);
        cost.set_flash_bytes(std::max(cost.flash_bytes, least_flash_bytes));
      }
      *answer = results[first + weights.size() - 1];
      answer->cost = cost;
    }
  }

 private:
  struct Request {
    Measurement* answer = nullptr;
    /// Its experiments follow each other from here.
    std::size_t first = 0;
    std::vector<double> weights;
    double least_nanoseconds = 0;
    double least_flash_bytes = 0;
  };

  static Launch pause(Count microseconds, Count next_bytes) {
    return {"pause", {{"microseconds", microseconds}, {"next_bytes", next_bytes}}};
  }

  [[nodiscard]] double flash_rate() const { return peak_rate_of(flash_.value().settings, flash::Direction::read); }

  /// A sample must be several times what its memory has in flight, or it would show only the start.
  [[nodiscard]] Count effort(bool is_in_flash) const {
    const Count in_hbm = machine_.sms() * 128 * kib;
    if (!is_in_flash) return in_hbm;
    const double in_flight = flash_rate() * (to_nanoseconds(flash_.value().settings.timing.read) + 1e3);
    return std::clamp(static_cast<Count>(3 * in_flight), 2 * in_hbm, std::max(4 * in_hbm, 16 * mib));
  }

  const Question& question_;
  const gpu::Settings& machine_;
  std::optional<gpu::FlashOptions> flash_;
  std::vector<Experiment> experiments_;
  std::vector<Request> requests_;
};

}  // namespace

double peak_rate_of(const flash::Settings& settings, flash::Direction direction) {
  const flash::PerLimit ceilings = flash::ceilings_of(settings, direction);
  return ceilings[flash::lowest_of(ceilings)] / 1e9;
}

Costs measure_costs(const Bench& bench, const Question& question, const gpu::Settings& machine, const Step& step,
                    const run::MemoryPlan& memory) {
  Costs costs;
  CostSurvey survey(question, machine);
  for (const Step::Stage& stage : step.stages) {
    for (const Operator& op : stage.operators) {
      survey.ask_for(op, costs.operators[&op].in_hbm, false);
      const auto has_it_in_flash = [&](const std::string& prefix) {
        return memory.flash_share_of(prefix + op.tensor) > 0;
      };
      if (!op.tensor.empty() && std::ranges::any_of(stage.prefixes, has_it_in_flash))
        survey.ask_for(op, costs.operators[&op].in_flash, true);
    }
  }
  Measurement lead;
  if (memory.flash.bytes > 0) survey.ask_for_lead(lead);
  survey.run(bench);
  costs.lead_bytes = lead.unread_bytes;
  return costs;
}

}  // namespace warpstack::llm
