#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace warpstack::tracer {

/// A place among several.
struct Membership {
  std::uint32_t member = 0;
  std::uint32_t size = 1;
};

/// What torchrun, MPI or Slurm has told this process, if it is one of several.
std::optional<Membership> membership_from_environment();

/// Decides which rank each GPU of a process is. A process's rank goes to the one GPU that it communicates from. If it
/// has several, or does not know its rank, each has its place in the largest group that it has used.
class Ranks {
 public:
  explicit Ranks(std::optional<Membership> of_process = membership_from_environment()) : of_process_(of_process) {}

  void set_process(Membership membership) { of_process_ = membership; }
  void note_kernel(std::uint32_t device) { first_with_kernel_ = first_with_kernel_.value_or(device); }
  void note_collective(std::uint32_t device, Membership membership);

  [[nodiscard]] std::optional<std::uint32_t> of(std::uint32_t device) const;
  [[nodiscard]] const std::optional<Membership>& of_process() const { return of_process_; }

 private:
  std::optional<Membership> of_process_;
  std::optional<std::uint32_t> first_with_kernel_;
  std::map<std::uint32_t, Membership> in_largest_group_;
};

}  // namespace warpstack::tracer
