#pragma once

#include "gpu/common/counters.hpp"
#include "gpu/config/settings.hpp"
#include "gpu/tier/host_link.hpp"

namespace warpstack::gpu {

/// One GPU's ports to the others. Without NVLink, those of its node share the PCIe link with the host's traffic.
class PeerLink {
 public:
  using Direction = HostLink::Direction;

  PeerLink(const Settings& machine, HostLink& host)
      : bandwidth_(machine.peer_bandwidth()),
        nvlink_out_(bandwidth_),
        nvlink_in_(nvlink_out_),
        network_out_(machine.node.network_bandwidth),
        network_in_(network_out_),
        out_(machine.node.has_nvlink ? nvlink_out_ : host.to_host),
        in_(machine.node.has_nvlink ? nvlink_in_ : host.to_gpu) {}
  PeerLink(const PeerLink&) = delete;
  PeerLink& operator=(const PeerLink&) = delete;

  [[nodiscard]] Time time_of(std::uint64_t bytes) const { return out_.time_of(bytes); }

  // Each occupies a port for that long, and returns when it has done so.
  Time send(Time ready, Time busy, Counts& counts) { return use(out_, ready, busy, counts[Unit::link_sends]); }
  Time receive(Time ready, Time busy, Counts& counts) { return use(in_, ready, busy, counts[Unit::link_receives]); }
  Time send_to_network(Time ready, Time busy) { return busy == Time{} ? ready : network_out_.occupy(ready, busy); }
  Time receive_from_network(Time ready, Time busy) { return busy == Time{} ? ready : network_in_.occupy(ready, busy); }

  /// For a new GPU, whose time starts at 0.
  void reset() { nvlink_out_ = nvlink_in_ = Direction(bandwidth_); }

  void serialize(auto& archive) { archive(nvlink_out_, nvlink_in_, network_out_, network_in_); }

 private:
  static Time use(Direction& port, Time ready, Time busy, std::int64_t& count) {
    count += busy.count();
    return busy == Time{} ? ready : port.occupy(ready, busy);
  }

  double bandwidth_;
  Direction nvlink_out_;
  Direction nvlink_in_;
  Direction network_out_;
  Direction network_in_;
  Direction& out_;
  Direction& in_;
};

}  // namespace warpstack::gpu
