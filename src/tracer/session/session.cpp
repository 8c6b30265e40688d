#include "tracer/session/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/process.hpp"
#include "trace/kernel_name.hpp"
#include "trace/malformed.hpp"

namespace warpstack::tracer {
namespace {

/// Allocations take no time on the GPU and wait for nothing, so they have a stream to themselves.
constexpr std::uint64_t allocation_stream = ~std::uint64_t{0};

}  // namespace

void Session::start(const std::filesystem::path& path, Selection selection, std::filesystem::path success_marker) {
  if (started()) throw InputError("a trace is already being recorded");
  success_marker_ = std::move(success_marker);
  choice_ = trace::KernelChoice(selection.kernels);
  selection_ = std::move(selection);
  recording_.emplace(path, describe_device_, ranks_);
  paused_ = false;
  launches_ = 0;
  classes_ = {};
  totals_ = {};
  said_once_.clear();
  allocations_.rewind();
}

Session::Totals Session::stop() {
  if (!started()) return {};
  hold_back(false);
  unless_broken([&] {
    add_new_allocations();
    writer().finish();
  });
  recording_.reset();
  return totals_;
}

bool Session::in_window(bool has_layer) const {
  return started() && !recording_->broken() && (has_layer || !paused_) && (profiling_ || !selection_.profiler_range) &&
         (selection_.ranges.empty() || labels_.any_range_matches(selection_.ranges));
}

std::optional<std::uint64_t> Session::choose(const std::string& name, bool has_layer) {
  if (!in_window(has_layer)) {
    allocations_.note_unrecorded_launch();
    return std::nullopt;
  }
  return choice_.chooses({.id = ++launches_, .name = name}) ? std::optional(launches_) : std::nullopt;
}

bool Session::choose_any(std::span<const std::string> names) {
  const std::uint64_t before = launches_;
  for (const std::string& name : names) {
    if (!choose(name, true)) continue;
    launches_ = before;
    return true;
  }
  return false;
}

void Session::classify(trace::Kernel& kernel) {
  if (!selection_.sample) return;
  const auto [number, is_representative] = classes_.add(kernel);
  kernel.sample_class = number;
  kernel.is_repeat = !is_representative;
}

void Session::add_kernel(const trace::Kernel& kernel, instrument::Queue queue, const trace::WrittenKernel& written) {
  add({.action = kernel}, queue, written);
  ++totals_.traced;
}

void Session::add_untraced(const trace::Kernel& kernel, instrument::Queue queue, std::string_view reason) {
  report_error(fmt::format("kernel {} ({}) is not traced: {}", kernel.id, trace::short_name(kernel.name), reason));
  add_unrecorded(kernel, queue);
}

void Session::add_unrecorded(const trace::Kernel& kernel, instrument::Queue queue) {
  unless_broken([&] { add({.action = kernel}, queue, trace::KernelWriter(writer(), 1).finish({})); });
}

void Session::add_copy(const trace::Copy& copy, instrument::Queue queue) {
  if (in_window()) unless_broken([&] { add({.action = copy}, queue); });
}

void Session::add_collective(const instrument::CollectiveCall& call, instrument::Queue queue) {
  ranks_.note_collective(call.device, {call.collective.member, call.group.size});
  if (!in_window(!call.collective.layer.empty())) return;
  if (members_.try_emplace({call.group.id, call.device}, call.collective.member).first->second !=
      call.collective.member)
    warn_once("two ranks share a GPU within one process, and the trace cannot tell their kernels apart");
  unless_broken([&] {
    recording_->add(call.group);
    change_order([queue, last = call.communicator](instrument::StreamOrder& order) { order.wait(queue, last); });
    add({.action = call.collective}, queue);
    change_order([queue, last = call.communicator](instrument::StreamOrder& order) { order.record(last, queue); });
    ++totals_.traced;
  });
}

void Session::miss_collective(std::string_view reason) {
  const std::string problem = fmt::format("NCCL's kernels ran, but the trace lacks their collectives: {}", reason);
  if (!in_window() || !said_once_.insert(problem).second) return;
  // Unlike most later errors, this one does not follow from the first.
  if (totals_.problems > 0) store_warning(problem);
  report_error(problem);
}

void Session::add_allocation(const trace::Allocation& allocation, std::uint32_t device) {
  // Tensors have their names within one recording.
  if (!allocation.name.empty() && !started()) return;
  if (allocation.kind == trace::Allocation::Kind::tensor) return allocations_.add({allocation, device});
  run_or_defer([this, allocation, device] { allocations_.add({allocation, device}); });
}

void Session::add(trace::Command command, instrument::Queue queue, const trace::WrittenKernel& written) {
  if (std::holds_alternative<trace::Kernel>(command.action)) ranks_.note_kernel(queue.device);
  run_or_defer([this, command = std::move(command), queue, written] {
    add_new_allocations();
    recording_->add(command, queue, written);
  });
}

void Session::add_new_allocations() {
  for (auto& [allocation, device] : allocations_.take_pending()) {
    recording_->add({.action = std::move(allocation)}, {.stream = allocation_stream, .device = device});
  }
}

void Session::change_order(const std::function<void(instrument::StreamOrder&)>& change) {
  if (started()) run_or_defer([this, change] { change(recording_->order()); });
}

void Session::run_or_defer(std::function<void()> step) { held_back_ ? held_back_->push_back(std::move(step)) : step(); }

void Session::hold_back(bool on) {
  const auto steps = std::exchange(held_back_, std::nullopt);
  if (steps) std::ranges::for_each(*steps, [this](const auto& step) { unless_broken(step); });
  if (on && started()) held_back_.emplace();
}

void Session::unless_broken(const std::function<void()>& write) {
  try {
    if (!recording_->broken()) write();
  } catch (const Failure& failure) {
    report_error(failure.what());
  }
}

void Session::store_warning(std::string_view problem) {
  if (started()) unless_broken([&] { writer().add_warning(std::string(problem)); });
}

void Session::warn(std::string_view problem) {
  write_all(STDERR_FILENO, fmt::format("warpstack: warning: {}\n", trace::printable(problem)));
  store_warning(problem);
}

void Session::warn_once(std::string_view problem) {
  if (in_window() && said_once_.emplace(problem).second) warn(problem);
}

void Session::report_error(std::string_view problem) {
  ++totals_.problems;
  if (!success_marker_.empty()) ::unlink(success_marker_.c_str());
  write_all(STDERR_FILENO, fmt::format("warpstack: error: {}\n", trace::printable(problem)));
  // Later ones mostly follow from the first.
  if (totals_.problems == 1) store_warning(problem);
}

}  // namespace warpstack::tracer
