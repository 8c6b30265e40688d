// Makes the trace that a sample simulates, with what its gaps would have left in L2.

#include <algorithm>
#include <deque>
#include <set>

#include "run/sampling/sample.hpp"
#include "trace/command_selector.hpp"
#include "trace/layer_number.hpp"

namespace warpstack::run {

class PartBuilder {
 public:
  explicit PartBuilder(Sample& sample) : sample_(sample), whole_(sample.whole_) {}

  void build() {
    auto launch = sample_.launches_.begin();
    for (std::size_t position = 0; position < whole_.commands().size(); ++position) {
      const trace::Command& command = whole_.commands()[position];
      const auto* kernel = std::get_if<trace::Kernel>(&command.action);
      if (kernel == nullptr || launch->role != Sample::Role::left_out) {
        keep(position, kernel != nullptr ? launch->cut : std::nullopt);
        if (kernel != nullptr) launch++->simulated_as = kept_as_.back();
      } else {
        selector_.drop(command);
        kernel->is_repeat ? note_unrecorded(*kernel) : note_missed(position);
        ++launch;
      }
    }
  }

 private:
  void note_missed(std::size_t position) {
    // So many launches that do not fill L2 use the same memory again and again.
    constexpr std::size_t most_missed = 256;
    if (sample_.warms_) missed_.push_front(position);
    if (missed_.size() > most_missed) missed_.pop_back();
  }

  void note_unrecorded(const trace::Kernel& kernel) {
    if (sample_.warms_ && trace::find_layer_number(kernel.layer) && !recorded_layers_.contains(kernel.layer))
      unrecorded_bytes_.try_emplace({kernel.layer, kernel.sample_class},
                                    sample_.recorded_bytes_.at(kernel.sample_class));
  }

  /// Layers that were not recorded have data of their own, which pushes a recorded layer's out before it runs again.
  void evict_for_unrecorded(const trace::Command& command) {
    // Above the addresses of programs, and below those of `repeat_layers`.
    constexpr Address unused_memory = Address{1} << 49;
    if (recorded_layers_.insert(std::get<trace::Kernel>(command.action).layer).second) return;
    std::uint64_t bytes = 0;
    for (const auto& [launch, own] : std::exchange(unrecorded_bytes_, {})) bytes += own;
    if (bytes > 0) fill_before(command, {unused_memory, unused_memory + bytes});
  }

  void fill_before(const trace::Command& command, trace::AddressRange range) {
    const trace::Copy fill{.kind = trace::Copy::Kind::fill,
                           .destination = range.first,
                           .bytes = range.end - range.first,
                           .takes_no_time = true};
    sample_.part_.add({.action = fill,
                       .stream = command.stream,
                       .after = command.after,
                       .non_blocking = command.non_blocking,
                       .device = command.device});
  }

  void keep(std::size_t position, const std::optional<WaveCut>& cut) {
    trace::Command command = whole_.commands()[position];
    selector_.keep(command);
    for (std::uint64_t& earlier : command.after) earlier = kept_as_[earlier];
    trace::Trace::Body body = whole_.body_of(position);
    auto* const kernel = std::get_if<trace::Kernel>(&command.action);
    if (kernel != nullptr) {
      evict_for_unrecorded(command);
      warm_up_before(command);
    }
    kept_as_.push_back(sample_.part_.commands().size());
    if (kernel == nullptr) sample_.positions_[kept_as_.back()] = position;
    if (cut) {
      body.alteration.first_cut_cta = cut->head;
      body.alteration.cut_ctas = cut->cut;
      kernel->warp_instructions -= kernel->warp_instructions / kernel->traced_ctas * cut->cut;
      kernel->traced_ctas -= cut->cut;
      if (!cut->tail_fills_l2) note_missed(position);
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
    for (; !newest_first.empty(); newest_first.pop_back()) fill_before(command, newest_first.back());
  }

  Sample& sample_;
  const trace::Trace& whole_;

  trace::CommandSelector selector_;
  /// For each command that the selector kept, its position in the part.
  std::vector<std::uint64_t> kept_as_;
  /// The launches since the last simulated one that have not left their data in L2, the latest first.
  std::deque<std::size_t> missed_;
  std::set<std::string> recorded_layers_;
  /// By layer and class, since a recorded layer last ran again.
  std::map<std::pair<std::string, std::uint64_t>, std::int64_t> unrecorded_bytes_;
};

void Sample::make_part() { PartBuilder(*this).build(); }

}  // namespace warpstack::run
