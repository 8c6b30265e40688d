#include <fmt/format.h>

#include "base/error.hpp"
#include "flash/page_cache/page_cache.hpp"
#include "flash/rig.hpp"

namespace warpstack::flash {
namespace {

constexpr std::uint64_t tiny_bytes = 2 * mib;
const Overrides tiny_ocp = tiny_device + Overrides{"mapping.kind=sequential", "geometry.planes=1", "geometry.banks=2",
                                                   "geometry.page_buffers=2", "geometry.access_bytes=64"};
/// Hot enough to throttle, and ageing fast enough to refresh, within milliseconds.
const Overrides feverish{
    "thermal.enabled=true",       "thermal.time_constant=0.002", "thermal.step=1e-4",
    "thermal.resistance=10",      "energy.program=2000",         "thermal.initial=75",
    "retention.acceleration=5e6", "retention.refresh_reads=30",  "retention.concurrent_refreshes=1"};

/// Any small device, in any mode, under any traffic.
struct Trial {
  explicit Trial(unsigned seed) : random(seed), settings(any_settings()), mode(static_cast<Mode>(random() % 3)) {
    requests = requests_for({.requests = 250,
                             .mean_gap_ns = pick({0, 3000, 60'000}) * 1.0,
                             .write_share = pick({0, 3, 10}) / 10.0,
                             .span = tiny_bytes / pick({1, 32}),
                             .unit = static_cast<std::uint32_t>(pick({100, 512, 4096})),
                             .most_units = 6,
                             .is_sequential = pick({0, 1}) == 1,
                             .seed = seed});
    for (std::size_t n = 0; n < requests.size(); ++n) requests[n].id = n;
  }

  int pick(const std::vector<int>& values) { return values[random() % values.size()]; }

  Settings any_settings() {
    const std::vector<Overrides> kinds{
        tiny_device, tiny_device + Overrides{"geometry.planes=1", "geometry.page_buffers=1"}, tiny_ocp,
        tiny_ocp + Overrides{"sequential.on_violation=fail", "sequential.pending_writes=1"},
        tiny_device + Overrides{"mapping.kind=direct"}};
    Overrides overrides = kinds[random() % kinds.size()];
    const std::pair<const char*, std::vector<int>> numbers[] = {
        {"geometry.stacks", {1, 1, 3}},    {"geometry.channels", {1, 2, 3}},  {"queue.depth", {1, 5, 64}},
        {"timing.read", {0, 4000}},        {"command.read", {0, 290}},        {"timing.controller", {0, 700}},
        {"queue.bandwidth_cap", {1, 512}}, {"gc.concurrent_victims", {1, 4}}, {"front_end.prefetch", {0, 3}}};
    for (const auto& [key, values] : numbers) overrides.push_back(fmt::format("{}={}", key, pick(values)));
    for (const char* key : {"channel.full_duplex", "queue.read_priority"})
      overrides.push_back(fmt::format("{}={}", key, pick({0, 1}) == 1));
    return nominal(overrides + Overrides{"front_end.buffer=0.03", "hybrid.window=50"} +
                   (random() % 4 == 0 ? feverish : Overrides{}));
  }

  std::mt19937 random;
  Settings settings;
  Mode mode;
  Requests requests;
};

/// Advances `window` at a time, or straight from request to request if that is zero.
std::vector<Time> ends_of(Server& server, const Requests& requests, Time window) {
  std::vector<Time> ends(requests.size(), no_event);
  Time now{};
  Time latest{};
  const auto take = [&](Time not_before) {
    for (const Completion& one : server.completions) {
      EXPECT_EQ(std::exchange(ends.at(one.request.id), one.finished), no_event) << "completed twice";
      EXPECT_GE(one.finished, std::max({one.request.arrival, not_before, std::exchange(latest, one.finished)}));
    }
    server.completions.clear();
  };
  for (const Request& request : requests) {
    for (; window > Time{} && now + window < request.arrival; now += window) {
      const Time promised = server.next_event();
      server.advance(now + window);
      take(promised);
    }
    server.submit(request);
    take({});
  }
  server.drain();
  take({});
  return ends;
}

TEST(Property, EveryRequestCompletesOnceAndInTheSameWayHoweverTheCallerAdvances) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    const Trial trial(seed);
    const auto ends = [&](Time window) {
      Device device(trial.settings, trial.mode);
      PageCache page_cache(trial.settings, device);
      return ends_of(seed % 3 == 0 ? static_cast<Server&>(page_cache) : device, trial.requests, window);
    };
    const std::vector<Time> straight = ends({});
    EXPECT_EQ(std::count(straight.begin(), straight.end(), no_event), 0);
    EXPECT_EQ(ends(from_nanoseconds(17'001)), straight);
  }
}

TEST(Property, ADeviceGoesOnFromItsSavedStateAsIfUnbroken) {
  for (unsigned seed = 200; seed < 248; ++seed) {
    const Trial trial(seed);
    const auto outcome = [&](std::size_t requests_in_one_go) {
      std::string state;
      std::string story;
      for (std::size_t first = 0; first < trial.requests.size(); first += requests_in_one_go) {
        Device device(trial.settings, trial.mode, Device::Check::against_reference);
        PageCache page_cache(trial.settings, device);
        Server& server = seed % 3 == 0 ? static_cast<Server&>(page_cache) : device;
        if (first > 0) Archive{state}(device, page_cache);
        for (const Request& request : std::span(trial.requests).subspan(first, requests_in_one_go))
          server.submit(request);
        Archive archive;
        archive(device, page_cache);
        state = archive.saved();
        if (first + requests_in_one_go < trial.requests.size()) continue;
        server.drain();
        for (const Completion& one : server.completions)
          story += fmt::format("{}@{} ", one.request.id, one.finished.count());
        for (const StackRecord& stack : device.records()) {
          story += fmt::format("{} {} ", joules_of(work_of(stack.activity.counts), trial.settings),
                               stack.thermal.value_or(ThermalRecord{}).celsius);
        }
        story += fmt::format("{}", device.deviation().value_or(Deviation{}).worst);
      }
      return story;
    };
    EXPECT_EQ(outcome(25), outcome(trial.requests.size())) << seed;
  }
}

TEST(Property, NoRunBeatsTheCapOrUsesAResourceForLongerThanItLasts) {
  for (unsigned seed = 100; seed < 124; ++seed) {
    const Trial trial(seed);
    Device device(trial.settings, Mode::reference);
    const std::vector<Time> ends = ends_of(device, trial.requests, {});
    const Time makespan = *std::max_element(ends.begin(), ends.end());
    for (const StackRecord& stack : device.records()) {
      const DeviceCounts& counts = stack.activity.counts;
      EXPECT_LE(static_cast<double>(counts[DeviceCounter::read_bytes] + counts[DeviceCounter::written_bytes]),
                1.001 * trial.settings.queue.bandwidth_cap * to_nanoseconds(makespan))
          << seed;
      EXPECT_THAT(stack.activity.bank_busy, testing::Each(testing::Le(makespan))) << seed;
      EXPECT_LE(stack.activity.queue_seconds, 1.001 * trial.settings.queue.depth * to_seconds(makespan)) << seed;
    }
  }
}

TEST(Property, LittlesLawHoldsForAClientThatKeepsTheQueueFull) {
  for (const Mode mode : {Mode::reference, Mode::fast}) {
    for (const int depth : {1, 8, 64}) {
      const Settings settings = nominal({fmt::format("queue.depth={}", depth)});
      const Requests requests = requests_for({.requests = 40 * depth, .write_share = 0.02});
      // With all requests waiting from the start, the n-th completion admits the request `depth` places later.
      const Replayed run(settings, requests, {.mode = mode});
      std::vector<double> ends = run.latencies;
      std::sort(ends.begin(), ends.end());
      double time_in_device = 0;
      for (int n = 0; n < std::ssize(ends); ++n) time_in_device += run.latencies[n] - (n < depth ? 0 : ends[n - depth]);
      const double mean_in_device = time_in_device / to_nanoseconds(run.makespan);
      EXPECT_NEAR(run.assessment.bottleneck.use[Limit::queue_depth] * depth, mean_in_device, 0.02 * depth)
          << name_of(mode);
      EXPECT_GT(mean_in_device, 0.8 * depth);
    }
  }
}

/// All that a run shows, apart from what is computed from the settings alone.
std::string outcome_of(const Settings& settings, const ReplayOptions& options) {
  const Requests requests = requests_for({.requests = 400,
                                          .mean_gap_ns = 30'000,
                                          .write_share = 0.6,
                                          .span = tiny_bytes / 2,
                                          .unit = 1536,
                                          .most_units = 12});
  const Replayed run(settings, requests, options);
  const Assessment& figures = run.assessment;
  const ThermalRecord thermal = figures.thermal.value_or(ThermalRecord{});
  return fmt::format("{} {} {} {} {} {}", fmt::join(run.latencies, " "), figures.joules,
                     figures.lifetime_years.value_or(0), thermal.celsius, thermal.expected_failures,
                     figures.agreement.value_or(Agreement{}).requests);
}

std::vector<ParameterValue> other_values_of(const Parameter& parameter) {
  const ParameterValue& value = parameter.given.value;
  if (!parameter.choices.empty()) return {parameter.choices.begin(), parameter.choices.end()};
  if (const auto* flag = std::get_if<bool>(&value)) return {!*flag};
  if (const auto* whole = std::get_if<std::int64_t>(&value))
    return {std::max<std::int64_t>(1, 2 * *whole), *whole / 2, std::int64_t{1}};
  if (const auto* number = std::get_if<double>(&value)) return {*number * 0.93, *number + 0.7, *number / 4, 90.5};
  return {std::vector<std::int64_t>{0, 500}};
}

TEST(Property, EverySettingChangesAResult) {
  struct Base {
    Settings settings;
    ReplayOptions options;
    std::string outcome = outcome_of(settings, options);
  };
  const Overrides small_page_cache{"front_end.stack_buffer=0.05", "front_end.cache=0.1", "front_end.prefetch=2",
                                   "timing.program=1000", "timing.erase=1000"};
  const std::vector<Base> bases{
      {nominal(tiny_device + Overrides{"queue.bandwidth_cap=0.3", "gc.threshold=0.4"})},
      {nominal(tiny_device + feverish + Overrides{"energy.program=3000"})},
      {nominal(tiny_ocp)},
      {nominal(tiny_ocp + Overrides{"channel.full_duplex=true", "queue.read_priority=false"})},
      {nominal(tiny_device + Overrides{"queue.depth=1", "timing.curve_pages=[0,4]", "timing.curve_times=[0,40000]"})},
      {nominal(tiny_device + small_page_cache), {.has_page_cache = true}},
      {nominal(tiny_device + small_page_cache + Overrides{"front_end.attachment=cached"}), {.has_page_cache = true}},
      {nominal(tiny_device + small_page_cache + Overrides{"front_end.prefetch=0"}), {.has_page_cache = true}},
      {nominal(tiny_device + small_page_cache + Overrides{"front_end.prefetcher=readahead"}), {.has_page_cache = true}},
      {nominal(tiny_device + Overrides{"hybrid.window=20", "hybrid.sample_rate=0.2"}), {.mode = Mode::hybrid}}};
  const auto changes = [](const Base& base, std::size_t index) {
    const Parameter& parameter = base.settings.in.declared()[index];
    return std::ranges::any_of(other_values_of(parameter), [&](const ParameterValue& value) {
      try {
        return outcome_of(with_value(base.settings, parameter.key, value, "test"), base.options) != base.outcome;
      } catch (const InputError&) {
        return false;
      }
    });
  };
  const std::vector<Parameter>& parameters = bases.front().settings.in.declared();
  std::size_t likeliest = 0;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    if (parameters[index].key == "name" || parameters[index].key == "validated") continue;
    // It acts only in far longer runs than these, and has a test of its own.
    if (parameters[index].key == "fast.check") continue;
    std::size_t tried = 0;
    for (; tried < bases.size() && !changes(bases[likeliest], index); ++tried)
      likeliest = (likeliest + 1) % bases.size();
    EXPECT_LT(tried, bases.size()) << parameters[index].key << " changes nothing";
  }
}

}  // namespace
}  // namespace warpstack::flash
