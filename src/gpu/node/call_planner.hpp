#pragma once

#include <map>
#include <string>
#include <vector>

#include "gpu/collective/plan.hpp"
#include "gpu/node/flow_engine.hpp"
#include "trace/trace.hpp"

namespace warpstack::gpu {

/// What one rank's call of a collective comes to.
struct Call {
  std::string algorithm;
  std::string protocol;
  /// The CTAs of its kernel.
  int channels = 1;
  /// One, or one for each message.
  std::vector<Flow> flows;
};

/// Turns a trace's collectives into flows, by where their ranks are and by the plans of the machine's library.
class CallPlanner {
 public:
  /// Both must outlive it.
  CallPlanner(const trace::Trace& trace, const Settings& machine) : trace_(trace), machine_(machine) {}

  /// A group of one that works in place, for instance, launches nothing.
  [[nodiscard]] bool takes_time(const trace::Collective& collective) const;
  Call plan(const trace::Collective& collective);

 private:
  [[nodiscard]] int node_of(const trace::Group& group, std::uint32_t member) const;
  int nodes_of(const trace::Group& group);
  [[nodiscard]] Call plan_messages(const trace::Collective& collective, const trace::Group& group) const;
  /// Without its source and destination.
  [[nodiscard]] Flow flow_of(const collective::Plan& plan, bool sends, bool receives) const;

  const trace::Trace& trace_;
  const Settings& machine_;
  /// By group.
  std::map<std::uint64_t, int> nodes_;
};

}  // namespace warpstack::gpu
