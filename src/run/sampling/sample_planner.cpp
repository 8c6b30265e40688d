// Chooses what a sample simulates.

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.hpp"
#include "run/sampling/sample.hpp"
#include "trace/command_selector.hpp"
#include "trace/launch_classes.hpp"

namespace warpstack::run {

class SamplePlanner {
 public:
  SamplePlanner(Sample& sample, const gpu::Options& options)
      : sample_(sample), whole_(sample.whole_), warms_(!options.cold), traits_(whole_, sample.settings_, options) {}

  void choose_launches() {
    for (std::size_t position = 0; position < whole_.commands().size(); ++position) {
      if (const auto* kernel = std::get_if<trace::Kernel>(&whole_.commands()[position].action))
        kernel->is_repeat ? add_unrecorded(position, *kernel) : add_recorded(position, *kernel);
    }
  }

  void make_part() {
    auto launch = sample_.launches_.begin();
    for (std::size_t position = 0; position < whole_.commands().size(); ++position) {
      const trace::Command& command = whole_.commands()[position];
      const auto* kernel = std::get_if<trace::Kernel>(&command.action);
      if (kernel == nullptr || launch->role != Role::left_out) {
        keep(position);
        if (kernel != nullptr) launch++->simulated_as = kept_as_.back();
      } else {
        selector_.drop(command);
        if (!kernel->is_repeat) note_missed(position);
        ++launch;
      }
    }
  }

 private:
  using Role = Sample::Role;

  /// The tracer's classes and ours are numbered apart.
  static std::uint64_t class_from_tracer(const trace::Kernel& kernel) { return 2 * kernel.sample_class + 1; }

  void add_unrecorded(std::size_t position, const trace::Kernel& kernel) {
    if (!recorded_classes_.contains(kernel.sample_class)) {
      throw InputError("{}: kernel {} was recorded only as a repeat, and the launches that stand for it are not chosen",
                       kernel.origin, kernel.id);
    }
    sample_.launches_.push_back({position, class_from_tracer(kernel)});
    reach_of_left_out_.reset();
  }

  void add_recorded(std::size_t position, const trace::Kernel& kernel) {
    TraitFinder::Traits traits;
    if (kernel.traced_ctas > 0) traits = traits_.next(position);
    const auto [number, is_representative] = classes_.add(kernel, traits.text);
    const bool stands_for_unrecorded = kernel.sample_class != 0 && has_unrecorded_;
    if (!is_representative && !stands_for_unrecorded && !is_worth_adding(kernel, number)) {
      sample_.launches_.push_back({position, 2 * number});
      reach_of_left_out_ = traits.reach;
      return unbroken_.clear();
    }

    // Filling L2 does not restore dirty lines, nor what the flash has fetched ahead. Running the launch before does.
    if (const auto reach = std::exchange(reach_of_left_out_, {}); reach && warms_) {
      sample_.launches_.back().role = Role::leads_in;
      try_cutting(sample_.launches_.back().command, *reach);
    }
    if (stands_for_unrecorded) recorded_classes_.insert(kernel.sample_class);
    sample_.launches_.push_back(
        {position, stands_for_unrecorded ? class_from_tracer(kernel) : 2 * number, Role::measured});
    ++unbroken_[number];
    try_cutting(position, traits.reach);
  }

  void try_cutting(std::size_t position, const Reach& reach) {
    if (const auto cut = plan_wave_cut(whole_, position, reach, traits_, sample_.settings_))
      cuts_.emplace(position, *cut);
  }

  /// One refresh of DRAM changes a small kernel's time by several percent, and more samples of it cost next to nothing.
  [[nodiscard]] bool is_worth_adding(const trace::Kernel& kernel, std::uint64_t class_number) const {
    constexpr std::uint64_t most_launches = 17;
    constexpr std::uint64_t most_instructions = 1'000'000;
    const auto launches = unbroken_.find(class_number);
    return launches != unbroken_.end() && launches->second < most_launches &&
           (launches->second + 1) * kernel.warp_instructions <= most_instructions;
  }

  void note_missed(std::size_t position) {
    // So many launches that do not fill L2 use the same memory again and again.
    constexpr std::size_t most_missed = 256;
    if (warms_) missed_.push_front(position);
    if (missed_.size() > most_missed) missed_.pop_back();
  }

  void keep(std::size_t position) {
    trace::Command command = whole_.commands()[position];
    selector_.keep(command);
    for (std::uint64_t& earlier : command.after) earlier = kept_as_[earlier];
    trace::Trace::Body body = whole_.body_of(position);
    auto* const kernel = std::get_if<trace::Kernel>(&command.action);
    if (kernel != nullptr) warm_up_before(command);
    kept_as_.push_back(sample_.part_.commands().size());
    if (const auto planned = cuts_.find(position); planned != cuts_.end()) {
      const WaveCut& cut = sample_.cuts_[kept_as_.back()] = planned->second;
      body.alteration.first_cut_cta = cut.head;
      body.alteration.cut_ctas = cut.cut;
      kernel->warp_instructions -= kernel->warp_instructions / kernel->traced_ctas * cut.cut;
      kernel->traced_ctas -= cut.cut;
      if (!cut.tail_fills_l2) note_missed(position);
    }
    sample_.part_.add(std::move(command), std::move(body));
  }

  /// Puts into L2 what the launches that were just left out touched last, as fills, which take no time.
  void warm_up_before(const trace::Command& command) {
    constexpr std::size_t most_ranges_of_a_launch = 1024;
    const std::int64_t l2_bytes = l2_bytes_of(sample_.settings_);
    TouchedMemory touched;
    std::vector<trace::AddressRange> newest_first;
    for (const std::size_t position : std::exchange(missed_, {})) {
      if (touched.bytes() >= l2_bytes) break;
      CtaWalker walker(whole_, position);
      std::uint64_t cta = std::get<trace::Kernel>(whole_.commands()[position].action).traced_ctas;
      while (cta > 0 && touched.bytes() < l2_bytes) touched.add(walker.walk(--cta));
      std::vector<trace::AddressRange> ranges = touched.take_new_ranges();
      if (ranges.size() > most_ranges_of_a_launch) {
        std::ranges::stable_sort(ranges, std::greater(), [](const auto& range) { return range.end - range.first; });
        ranges.resize(most_ranges_of_a_launch);
      }
      newest_first.insert(newest_first.end(), ranges.rbegin(), ranges.rend());
    }
    for (; !newest_first.empty(); newest_first.pop_back()) {
      const auto [first, end] = newest_first.back();
      const trace::Copy fill{.kind = trace::Copy::Kind::fill, .destination = first, .bytes = end - first};
      sample_.part_.add(
          {.action = fill, .stream = command.stream, .after = command.after, .non_blocking = command.non_blocking});
    }
  }

  Sample& sample_;
  const trace::Trace& whole_;
  bool warms_;
  bool has_unrecorded_ = whole_.has_unrecorded_repeats();
  TraitFinder traits_;
  trace::LaunchClasses classes_;
  /// How many of each class have been simulated since the last gap.
  std::map<std::uint64_t, std::uint64_t> unbroken_;
  std::set<std::uint64_t> recorded_classes_;
  /// Of the latest launch, if it was recorded and left out.
  std::optional<Reach> reach_of_left_out_;
  /// By position in the whole trace.
  std::map<std::size_t, WaveCut> cuts_;

  trace::CommandSelector selector_;
  /// For each command that the selector kept, its position in the part.
  std::vector<std::uint64_t> kept_as_;
  /// The launches since the last simulated one that have not left their data in L2, the latest first.
  std::deque<std::size_t> missed_;
};

Sample::Sample(const trace::Trace& whole, const gpu::Settings& settings, const gpu::Options& options)
    : whole_(whole), settings_(settings), part_(whole.without_commands()) {
  SamplePlanner planner(*this, options);
  planner.choose_launches();
  planner.make_part();
}

}  // namespace warpstack::run
