#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace warpstack::executor {

/// The clusters of a grid that have yet to start or to be cancelled. On a card, whoever asks first gets the next. Here
/// they are dealt out in turn to the places for resident clusters, so that every run is the same.
class LaunchQueue {
 public:
  struct Start {
    std::uint64_t cluster = 0;
    std::size_t place = 0;
  };

  LaunchQueue(std::uint64_t clusters, std::size_t places) : clusters_(clusters) {
    while (next_.size() < places) next_.push_back(next_.size());
  }

  /// Threads may call it at once for different places.
  std::optional<std::uint64_t> take(std::size_t place) {
    if (next_[place] >= clusters_) return std::nullopt;
    return std::exchange(next_[place], next_[place] + next_.size());
  }

  /// A cluster for each place that has any left.
  std::vector<Start> take_wave() {
    std::vector<Start> wave;
    for (std::size_t place = 0; place < next_.size(); ++place) {
      if (const std::optional<std::uint64_t> cluster = take(place)) wave.push_back({*cluster, place});
    }
    return wave;
  }

 private:
  std::uint64_t clusters_;
  std::vector<std::uint64_t> next_;
};

}  // namespace warpstack::executor
