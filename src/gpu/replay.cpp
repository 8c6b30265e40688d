#include "gpu/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "gpu/checkpointer.hpp"
#include "gpu/host.hpp"

namespace warpstack::gpu {
namespace {

/// Passes an event on with its command's position in the whole trace.
template <class Event>
std::function<void(const Event&)> renumbering(const std::function<void(const Event&)>& hear,
                                              std::span<const std::size_t> positions) {
  if (!hear) return {};
  return [&hear, positions](Event event) {
    event.command = positions[event.command];
    hear(event);
  };
}

/// Gives each GPU of a trace its host, and lets them take turns.
class Replay {
 public:
  Replay(const trace::Trace& trace, const Settings& settings, const Options& options, const ReplayObserver& observer)
      : observer_(observer),
        node_(trace, settings, options.cold),
        run_{settings, options, std::make_shared<Workers>(options.threads, options.adapts_threads), node_,
             [this] { pause(); }} {
    if (node_.gpus.size() < 2) {
      hosts_.emplace_back(trace, std::span<const std::size_t>(), 0, run_, observer);
      return;
    }
    issued_.resize(node_.gpus.size());
    for (int gpu = 0; gpu < std::ssize(node_.gpus); ++gpu) {
      std::vector<std::size_t>& positions = positions_.emplace_back();
      const trace::Trace& part = parts_.emplace_back(trace.on_device(node_.gpus[gpu], &positions));
      hosts_.emplace_back(part, positions, gpu, run_, observer_of(gpu));
    }
  }

  void run() {
    const Options& options = run_.options;
    if (options.checkpointer != nullptr) options.checkpointer->on_start(state_);
    for (std::size_t first_busy = 0; first_busy < hosts_.size();) {
      if (hosts_[first_busy].is_done()) {
        ++first_busy;
      } else if (const std::optional<int> gpu = node_.network.take_turn()) {
        node_.network.set_next_event(*gpu, hosts_[*gpu].advance());
      } else {
        unblock();
      }
    }
    if (options.checkpointer != nullptr) options.checkpointer->on_end(state_);
    for (Observer* observer : options.observers) observer->on_run_end();
    for (std::size_t gpu = 0; gpu < hosts_.size(); ++gpu)
      hosts_[gpu].end_run(node_.gpus.empty() ? 0 : node_.gpus[gpu].number);
  }

 private:
  ReplayObserver observer_of(int gpu) {
    const std::span<const std::size_t> positions = positions_[gpu];
    ReplayObserver own = observer_;
    own.copied = renumbering(observer_.copied, positions);
    own.communicated = renumbering(observer_.communicated, positions);
    own.cta_ended = renumbering(observer_.cta_ended, positions);
    own.issued = renumbering(observer_.issued, positions);
    own.ended = [this, positions](KernelRun&& run, const trace::Code& code) {
      run.command = positions[run.command];
      if (observer_.ended) observer_.ended(std::move(run), code);
    };
    own.advanced = [this, gpu](std::int64_t issued) {
      issued_[gpu] = issued;
      if (observer_.advanced) observer_.advanced(std::reduce(issued_.begin(), issued_.end()));
    };
    return own;
  }

  void unblock() {
    constexpr std::size_t most_listed = 16;
    std::vector<std::string> waits;
    for (int gpu = 0; gpu < std::ssize(hosts_); ++gpu) {
      if (hosts_[gpu].unblock()) return node_.network.set_next_event(gpu, Time{});
      if (std::string wait = hosts_[gpu].rank().describe_wait(); !wait.empty() && waits.size() < most_listed)
        waits.push_back(std::move(wait));
    }
    if (waits.empty()) std::ranges::find(hosts_, false, &Host::is_done)->report_deadlock();
    throw InputError("the ranks wait for each other for ever, as they would on real GPUs:\n  {}",
                     fmt::join(waits, "\n  "));
  }

  void pause() const {
    if (run_.options.checkpointer != nullptr) run_.options.checkpointer->on_pause(state_);
  }

  void serialize(Archive& archive) {
    archive(node_.network);
    for (Host& host : hosts_) archive(host);
    for (Observer* observer : run_.options.observers) archive(*observer);
    if (observer_.serialize) observer_.serialize(archive);
  }

  const ReplayObserver& observer_;
  Checkpointer::State state_ = [this](Archive& archive) { serialize(archive); };
  Node node_;
  Host::Run run_;
  /// These three only with several GPUs.
  std::deque<trace::Trace> parts_;
  std::deque<std::vector<std::size_t>> positions_;
  std::vector<std::int64_t> issued_;
  std::deque<Host> hosts_;
};

}  // namespace

void replay(const trace::Trace& trace, const Settings& settings, const Options& options,
            const ReplayObserver& observer) {
  Replay(trace, settings, options, observer).run();
}

}  // namespace warpstack::gpu
