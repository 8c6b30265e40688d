#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::gpu {

/// Which commands may start. A command follows the one before it in its stream, and those that it names. The default
/// stream, number 0, also follows and precedes every other that is not non-blocking, as in CUDA.
class CommandOrder {
 public:
  explicit CommandOrder(std::span<const trace::Command> commands);

  /// The earliest command that waits for nothing. It stays so until `take_next`.
  [[nodiscard]] std::optional<std::size_t> next() const;
  void take_next() { ready_.erase(ready_.begin()); }
  /// For one that was taken and could not start.
  void put_back(std::size_t command) { ready_.insert(command); }
  void finish(std::size_t command);
  /// The commands that wait for it.
  [[nodiscard]] std::span<const std::size_t> followers_of(std::size_t command) const { return followers_[command]; }

  /// The dependent launch that follows a kernel in its stream, if one does. It may start once the kernel triggers it.
  [[nodiscard]] std::optional<std::size_t> dependent_of(std::size_t command) const;
  void trigger(std::size_t command);

  void serialize(auto& archive) { archive(followers_, unfinished_before_, ready_); }

 private:
  void find_dependents(std::span<const trace::Command> commands);

  std::vector<std::vector<std::size_t>> followers_;
  std::vector<std::size_t> unfinished_before_;
  std::set<std::size_t> ready_;
  std::map<std::size_t, std::size_t> dependents_;
};

}  // namespace warpstack::gpu
