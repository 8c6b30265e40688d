#include "live/sm_ports.hpp"

#include <algorithm>

namespace warpstack::live {
namespace {

/// l1.read_credits, of which a whole line takes two, and tma.read_credits
constexpr std::size_t credits_of_l1 = 216;
constexpr std::size_t credits_of_tma = 512;
/// All SMs start with the same tensor map, which a slice of each partition hands out in turn: l2.read_width,
/// l2.merged_reads and l2.partitions
constexpr Time time_to_hand_out_map{146};
/// tma.line_interval
constexpr Time time_to_send{505};
/// interconnect.sm_reply_width
constexpr Time time_to_receive{577};
/// l2.fill_width, of all slices together
constexpr Time time_to_fill{22};
/// interconnect.request_latency, l2.latency and interconnect.reply_latency
constexpr Time way_through_l2{113'000};

}  // namespace

void SmPorts::submit(const flash::Request& line, Sender sender) {
  while (ports_.size() <= sender.port()) {
    const std::size_t credits = ports_.size() % 2 == 0 ? credits_of_l1 : credits_of_tma;
    for (Port& port = ports_.emplace_back(); port.credits.size() < credits;) port.credits.push({});
  }
  Port& port = ports_[sender.port()];
  if (sender.is_tma && port.waiting.empty() && port.credits.size() == credits_of_tma) {
    maps_from_ = std::max(maps_from_, line.arrival) + time_to_hand_out_map;
    port.sends_from = std::max(port.sends_from, maps_from_);
  }
  port.waiting.push(line);
  schedule(sender.port());
}

void SmPorts::schedule(std::uint32_t number) {
  Port& port = ports_[number];
  if (port.is_ready || port.waiting.empty() || port.credits.empty()) return;
  port.is_ready = true;
  ready_.emplace(std::max({port.waiting.front().arrival, port.credits.front(), port.sends_from}), number);
}

void SmPorts::step() {
  const auto [time, number] = ready_.top();
  ready_.pop();
  Port& port = ports_[number];
  flash::Request line = port.waiting.front();
  line.arrival = time;
  port.waiting.pop();
  port.credits.pop();
  port.sends_from = time + time_to_send;
  port.is_ready = false;
  schedule(number);
  page_cache_.submit(line, {.sm = static_cast<int>(number / 2)});
}

Time SmPorts::answer(Time now, Sender sender) {
  Port& port = ports_[sender.port()];
  fills_from_ = std::max(fills_from_, now) + time_to_fill;
  port.receives_from = std::max(port.receives_from + time_to_receive, fills_from_);
  port.credits.push(port.receives_from + way_through_l2);
  schedule(sender.port());
  return port.receives_from + way_through_l2;
}

}  // namespace warpstack::live
