#pragma once

#include "gpu/config/address_decoder.hpp"

namespace warpstack::gpu {

/// What sends requests straight to L2, without an SM. It is a packet's `part`.
enum class Engine : std::uint8_t { upload, download, device_copy, collective, peer };

/// The way from such an engine to the slices of L2 and back.
class EnginePort {
 public:
  explicit EnginePort(const Settings& settings) : settings_(settings), decoder_(settings), clock_(settings.l2.clock) {}

  /// Addresses a request that leaves its engine at `request.at`.
  [[nodiscard]] Packet to_l2(Engine engine, Packet request) const {
    // Like the SMs, the engines are spread over the partitions.
    const auto partition = static_cast<int>(hash_of(number_of(request.line)) % settings_.l2.partitions);
    request.at += clock_.time_of(settings_.interconnect.request_latency);
    request.part = static_cast<std::uint8_t>(engine);
    request.slice = static_cast<std::uint16_t>(decoder_.slice_for(request.line, partition));
    request.from_engine = true;
    return request;
  }
  /// The reply as it reaches its engine.
  [[nodiscard]] Packet from_l2(Packet reply) const {
    reply.at += clock_.time_of(settings_.interconnect.reply_latency);
    return reply;
  }

 private:
  const Settings& settings_;
  AddressDecoder decoder_;
  Clock clock_;
};

}  // namespace warpstack::gpu
