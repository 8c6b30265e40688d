#include "tracer/session/labels.hpp"

#include <fnmatch.h>

#include <utility>

namespace warpstack::tracer {

std::vector<std::uint64_t> Labels::stack_of(const void* domain) const {
  std::vector<std::uint64_t> stack;
  for (const auto& [number, range] : ranges_) {
    if (range.thread == std::this_thread::get_id() && range.domain == domain) stack.push_back(number);
  }
  return stack;
}

int Labels::push(const void* domain, std::string name) {
  const std::lock_guard lock(mutex_);
  ranges_[++opened_] = {std::move(name), std::this_thread::get_id(), domain};
  return static_cast<int>(stack_of(domain).size()) - 1;
}

int Labels::pop(const void* domain) {
  const std::lock_guard lock(mutex_);
  const std::vector<std::uint64_t> stack = stack_of(domain);
  if (!stack.empty()) ranges_.erase(stack.back());
  return static_cast<int>(stack.size()) - 1;
}

std::uint64_t Labels::start(std::string name) {
  const std::lock_guard lock(mutex_);
  ranges_[++opened_] = {std::move(name), {}, nullptr};
  return opened_;
}

void Labels::end(std::uint64_t range) {
  const std::lock_guard lock(mutex_);
  ranges_.erase(range);
}

void Labels::set_layer(std::string layer, trace::Phase phase) {
  const std::lock_guard lock(mutex_);
  layer_ = std::move(layer);
  phase_ = phase;
  owners_.interrupt();
}

void Labels::set_owner(std::string layer, Address first, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes == 0 ? owners_.remove(first) : owners_.add(std::move(layer), first, bytes);
  owners_.interrupt();
}

bool Labels::has_owners() const {
  const std::lock_guard lock(mutex_);
  return !owners_.empty();
}

void Labels::refine(Label& label, std::string_view parameters) {
  const std::lock_guard lock(mutex_);
  // An optimizer uses the weights of all layers at once.
  if (label.phase != trace::Phase::optimizer) label.layer = owners_.layer_of(parameters, label.layer);
}

Label Labels::current() const {
  const std::lock_guard lock(mutex_);
  Label label{layer_, phase_, {}};
  for (const auto& [number, range] : ranges_) {
    if (range.thread == std::thread::id() || range.thread == std::this_thread::get_id())
      label.ranges.push_back(range.name);
  }
  return label;
}

bool Labels::any_range_matches(const std::vector<std::string>& globs) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [number, range] : ranges_) {
    for (const std::string& glob : globs) {
      if (glob == range.name || ::fnmatch(glob.c_str(), range.name.c_str(), 0) == 0) return true;
    }
  }
  return false;
}

Labels& process_labels() {
  static auto* const labels = new Labels;
  return *labels;
}

}  // namespace warpstack::tracer
