#pragma once

#include <queue>
#include <vector>

#include "base/fifo.hpp"
#include "flash/page_cache/page_cache.hpp"

namespace warpstack::live {

/// The way of lines from the SMs to the page cache and back, for the `lines` mode. Probes ask for all that a kernel
/// wants as soon as it wants it, and at a large time scale the GPU itself takes no time. But a real SM sends one line
/// after another and has only so many on their way, which decides the order in which pages are read and how long they
/// must be kept. The figures are those of the machine `h100`.
class SmPorts {
 public:
  static constexpr std::uint32_t line_bytes = 128;

  /// An SM has one port for its L1 and one for its TMA unit.
  struct Sender {
    std::uint32_t sm = 0;
    bool is_tma = false;

    [[nodiscard]] std::uint32_t port() const { return 2 * sm + (is_tma ? 1 : 0); }
  };

  explicit SmPorts(flash::PageCache& page_cache) : page_cache_(page_cache) {}

  void submit(const flash::Request& line, Sender sender);
  /// When the next line is sent.
  [[nodiscard]] Time next_event() const { return ready_.empty() ? flash::no_event : ready_.top().first; }
  void step();
  /// When a line that leaves the page cache now is back in its SM. Lines must come in order of time.
  Time answer(Time now, Sender sender);

 private:
  struct Port {
    Fifo<flash::Request> waiting;
    /// When each of its unused credits has come back.
    Fifo<Time> credits;
    Time sends_from{};
    Time receives_from{};
    bool is_ready = false;
  };
  using Turn = std::pair<Time, std::uint32_t>;

  void schedule(std::uint32_t number);

  flash::PageCache& page_cache_;
  std::vector<Port> ports_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> ready_;
  Time fills_from_{};
  Time maps_from_{};
};

}  // namespace warpstack::live
