#include "tune/power/power_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/parameter_text.hpp"
#include "base/text_table.hpp"
#include "power/events.hpp"
#include "trace/malformed.hpp"
#include "tune/power/least_squares.hpp"

namespace warpstack::tune {
namespace {

double modelled_watts(const power::Model& model, const PowerLoad& load) {
  return power::draw_at(model, load.activity, load.activity.megahertz).watts();
}

double relative_miss(const power::Model& model, const PowerLoad& load) {
  return modelled_watts(model, load) / load.board.watts - 1;
}

/// Of a straight line through `y` over `x`. Zero if it falls, or if `x` does not vary.
double rising_slope(const Column& x, const Column& y) {
  const auto about_mean = [](Column values) {
    const double middle = mean(values);
    for (double& value : values) value -= middle;
    return values;
  };
  return non_negative_least_squares({about_mean(x)}, about_mean(y)).front();
}

class PowerFitter {
 public:
  PowerFitter(const PowerMeasurements& measured, const gpu::Settings& base, std::string_view file)
      : measured_(measured), file_(file) {
    values_["name"] = {.value = "fitted"};
    values_["validated"] = {.value = false};
    values_["architecture"] = {.value = std::int64_t{base.architecture}};
    set("board.limit", measured.limit_watts, "measured: card (power_limit)");
    set("voltage.clock", measured.top_megahertz, "measured: power_reported_clock");
    for (const char* key : {"process.chip", "process.memory"}) set(key, 1, "derived: the energies are this card's");
    note_design(base);
    assume_scaling();
    assume_links();
  }

  power::Model fit() && {
    fit_heat();
    fit_energies();
    fit_voltage();
    return power::make_model(std::move(values_));
  }

 private:
  void note_design(const gpu::Settings& base) {
    GivenValues design = measured_.design;
    // A card does not report its slices. They are taken to go with its memory channels, as in the base machine.
    if (const auto bus = design.find("design.memory_bus"); bus != design.end()) {
      const power::Design known = power::design_of(base);
      const double slices = known.l2_slices * std::get<double>(bus->second.value) / known.memory_bus;
      design["design.l2_slices"] = {std::round(slices), bus->second.place, "assumed: in proportion to the memory bus"};
    }
    values_.merge(design);
    values_.merge(power::design_values(base));
  }

  /// One card cannot show how its power would change with its design.
  void assume_scaling() {
    const std::string unseen = "assumed: the board has one meter for all its parts";
    set("idle.logic", 0.25, unseen);
    set("idle.tensor", 0.1, unseen);
    set("idle.registers", 0.05, unseen);
    set("idle.l1", 0.05, unseen);
    set("idle.l2", 0.1, unseen);
    set("idle.hbm", 0.15, unseen);
    set("idle.hbm_interface", 0.1, unseen);
    const std::string busy = "assumed: between a GEMM and a copy";
    set("budget.logic", 0.25, busy);
    set("budget.tensor", 0.45, busy);
    set("budget.l2", 0.15, busy);
    set("budget.hbm", 0.15, busy);
    const std::string published = "published for 14 nm, taken second-hand: Dally, Turakhia and Han, CACM 63(7), 2020";
    set("array.bank", 50, published);
    set("array.wires", 0.022, published);
  }

  /// Nor has it another to talk to.
  void assume_links() {
    set("link.sector", 2560, "assumed: 5 pJ a bit for each of two hops");
    set("link.network_sector", 25600, "assumed: 100 pJ a bit for two adapters, their optics and a switch");
  }

  /// The board is idle both cool and just after a load, which tells how it leaks. The hottest load tells how it warms.
  void fit_heat() {
    const Column watts = list_of<double>(measured_.idle, &BoardReading::watts);
    const Column celsius = list_of<double>(measured_.idle, &BoardReading::celsius);
    const double leakage = set("heat.leakage", rising_slope(celsius, watts), "fitted to microbenchmark: power (idle)");
    const double coolest = set("heat.idle", std::ranges::min(celsius), "measured: power_temperature (idle)");
    idle_watts_ = set("board.idle", mean(watts) - leakage * (mean(celsius) - coolest), "measured: power (idle)");
    Column load_watts;
    Column load_rises;
    for (const PowerLoad& load : measured_.loads) {
      load_watts.push_back(load.board.watts - idle_watts_);
      load_rises.push_back(load.board.celsius - coolest);
    }
    feedback_ = leakage * set("heat.resistance", non_negative_least_squares({load_watts}, load_rises).front(),
                              "fitted to microbenchmark: power_temperature");
  }

  /// Each load below the limit is one equation, weighted so that relative errors count.
  void fit_energies() {
    const std::span<const power::Event> events = power::all_events();
    std::vector<Column> columns(events.size() + 1);
    Column target;
    for (const PowerLoad& load : measured_.loads) {
      if (load.is_limited) continue;
      const double per_picojoule = 1e-12 / load.activity.seconds / load.board.watts;
      for (std::size_t n = 0; n < events.size(); ++n)
        columns[n].push_back(per_picojoule * events[n].count_in(load.activity.counts));
      columns.back().push_back(per_picojoule * 1e6);
      target.push_back((1 - idle_watts_ / load.board.watts) * (1 - feedback_));
    }
    for (std::size_t n = 0; n < events.size(); ++n) {
      if (std::ranges::any_of(columns[n], [](double rate) { return rate > 0; })) continue;
      throw InputError("{}: no usable load shows the energy of {}{}", file_, events[n].key, first_warning());
    }
    if (target.size() < columns.size()) {
      throw InputError("{}: {} cannot give {} energies{}", file_, counted(target.size(), "usable load"), columns.size(),
                       first_warning());
    }
    const std::vector<double> energies = non_negative_least_squares(columns, target);
    for (std::size_t n = 0; n < events.size(); ++n) set(events[n].key, energies[n], "fitted to microbenchmark: power");
    set("board.launch", energies.back(), "fitted to microbenchmark: power");
  }

  /// NVML does not give the voltage. It shows in how much less an event costs at the clocks that the limit brings.
  void fit_voltage() {
    set("voltage.slope", 0, "assumed: no load reached the limit");
    set("voltage.floor", 1, "assumed: no load reached the limit");
    const double lowest = std::ranges::min(
        list_of<double>(measured_.loads, [](const PowerLoad& load) { return load.activity.megahertz; }));
    set("voltage.lowest_clock", lowest, "measured: power_clock at the limit");
    if (std::ranges::none_of(measured_.loads, &PowerLoad::is_limited)) return;
    power::Model model = power::make_model(values_);
    double least = HUGE_VAL;
    for (int slope = 0; slope <= 200; slope += 2) {
      // Of floors that fit alike the highest wins, so that no voltage is claimed below those that were seen.
      for (int floor = 100; floor >= 50; --floor) {
        model.voltage.slope = slope / 100.0;
        model.voltage.floor = floor / 100.0;
        double squares = 0;
        for (const PowerLoad& load : measured_.loads)
          squares += load.is_limited ? std::pow(relative_miss(model, load), 2) : 0;
        if (squares >= least) continue;
        least = squares;
        set("voltage.slope", model.voltage.slope, "fitted to microbenchmark: power and power_clock at the limit");
        set("voltage.floor", model.voltage.floor, "fitted to microbenchmark: power and power_clock at the limit");
      }
    }
  }

  /// Keeps four digits, and returns what it kept.
  double set(std::string_view key, double value, std::string origin) {
    const double rounded = std::stod(fmt::format("{:.4g}", value));
    values_[std::string(key)] = {.value = rounded, .place = std::string(file_), .origin = std::move(origin)};
    return rounded;
  }

  [[nodiscard]] std::string first_warning() const {
    return measured_.warnings.empty() ? "" : fmt::format(" ({})", measured_.warnings.front());
  }

  const PowerMeasurements& measured_;
  std::string_view file_;
  GivenValues values_;
  double idle_watts_ = 0;
  double feedback_ = 0;
};

}  // namespace

power::Model fit_power(const PowerMeasurements& measured, const gpu::Settings& base, std::string_view file) {
  return PowerFitter(measured, base, file).fit();
}

std::string power_file(const power::Model& model, const Measurements& measurements) {
  const Measurement* card = measurements.find("card", "name");
  return fmt::format("# Written by `warpstack tune --power`{}.\n{}",
                     card == nullptr ? "" : " for " + trace::printable(card->text), to_toml_file(model.in.declared()));
}

void write_power_findings(const power::Model& model, const PowerMeasurements& measured, const TextSink& out) {
  TextTable table({"load", numeric("MHz"), numeric("measured (W)"), numeric("fitted (W)"), numeric("error")});
  Column misses;
  for (const PowerLoad& load : measured.loads) {
    misses.push_back(std::abs(relative_miss(model, load)));
    table.add({trace::printable(load.name), fmt::format("{:.0f}", load.activity.megahertz),
               fmt::format("{:.0f}", load.board.watts), fmt::format("{:.0f}", modelled_watts(model, load)),
               fmt::format("{:+.1f}%", 100 * relative_miss(model, load))});
  }
  table.write(out);
  out(fmt::format("\nThe fit misses its {} by {:.1f}% on average.\n", counted(misses.size(), "load"),
                  100 * mean(misses)));
}

}  // namespace warpstack::tune
