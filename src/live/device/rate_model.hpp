#pragma once

#include "flash/fast/fast_model.hpp"

namespace warpstack::live {

/// Divides by multiplying, since a GPU takes some thirty instructions for a division.
struct Divisor {
  Divisor() = default;
  explicit Divisor(std::uint32_t by) : reciprocal(~std::uint64_t{0} / by), value(by) {}

  [[nodiscard]] WARPSTACK_HOST_DEVICE std::uint32_t quotient(std::uint32_t n) const {
    // (n + 1) × reciprocal / 2^64, in two products of 32 bits.
    const auto low = static_cast<std::uint32_t>(reciprocal);
    const auto high = static_cast<std::uint32_t>(reciprocal >> 32);
    return static_cast<std::uint32_t>((std::uint64_t{n} * high + high + ((std::uint64_t{n} * low + low) >> 32)) >> 32);
  }
  [[nodiscard]] WARPSTACK_HOST_DEVICE std::uint32_t remainder(std::uint32_t n) const { return n - quotient(n) * value; }

  std::uint64_t reciprocal = ~std::uint64_t{0};
  std::uint32_t value = 1;
};

/// The fast model of one stack, for whole pages that thousands of warps ask for at once and in no order.
///
/// `FastModel::serve` books each resource from the time that the one before gave it, and feeds the result back into the
/// queue. When many bookings overlap, each takes the others' future for a backlog, and latencies grow without bound.
/// Here the same times become three limits on the rate, all booked at the arrival. So nothing feeds back, and the three
/// atomic operations travel together. The state is `state_size()` numbers that start as zero.
struct RateModel {
  struct alignas(16) Costs {
    flash::Picoseconds latency = 0;
    /// The stack's share of a page: at its cap, or by Little's law for a full queue.
    flash::Picoseconds stack = 0;
    flash::Picoseconds channel = 0;
    flash::Picoseconds bank = 0;

    bool operator==(const Costs&) const = default;
  };

  /// As `Layout::Level`.
  struct Level {
    Level() = default;
    explicit Level(flash::Layout::Level level) : stride(level.stride), count(level.count) {}

    [[nodiscard]] WARPSTACK_HOST_DEVICE std::uint32_t of(std::uint32_t page) const {
      return count.remainder(stride.quotient(page));
    }

    Divisor stride;
    Divisor count;
  };

  /// Which of the state's numbers a page books.
  struct Wiring {
    Level channels;
    Level banks_in_channel;
    /// From a channel's number for writes to that for reads, if it is full duplex.
    std::uint32_t to_reads = 0;

    /// Returns when the page's channel and bank would be done with it.
    WARPSTACK_HOST_DEVICE flash::Picoseconds book_page(flash::Picoseconds* state, flash::Picoseconds arrival,
                                                       std::uint32_t page, bool is_write, const Costs& costs) const {
      const std::uint32_t channel = channels.of(page);
      const std::uint32_t wires = channel + (is_write ? 0 : to_reads);
      const std::uint32_t bank = channel + (2 + banks_in_channel.of(page)) * channels.count.value;
      const auto on_channel = flash::cell::book(state + first_channel + wires, arrival, costs.channel);
      const auto in_bank = flash::cell::book(state + first_channel + bank, arrival, costs.bank);
      return (on_channel > in_bank ? on_channel : in_bank) + costs.latency;
    }
  };

  RateModel() = default;
  /// `crowding` is how much longer than on an idle stack a read keeps its place in the queue.
  RateModel(const flash::FastModel& fast, double crowding)
      : wiring{Level(fast.layout.channels), Level(fast.layout.banks_in_channel),
               fast.full_duplex ? fast.layout.channels.count : 0},
        read(costs_of(fast, false, crowding)),
        write(costs_of(fast, true, 1)) {}

  Wiring wiring;
  Costs read;
  Costs write;

  [[nodiscard]] std::uint32_t state_size() const {
    return first_channel + wiring.channels.count.value * (2 + wiring.banks_in_channel.count.value);
  }

  /// Returns when the stack starts on the first of so many pages. Each takes it `Costs::stack`.
  WARPSTACK_HOST_DEVICE static flash::Picoseconds book_stack(flash::Picoseconds* state, flash::Picoseconds arrival,
                                                             std::uint32_t pages, const Costs& costs) {
    return flash::cell::book(state, arrival, pages * costs.stack);
  }

  /// Returns when the request ends.
  flash::Picoseconds serve(flash::Picoseconds* state, flash::Picoseconds arrival, std::uint32_t page,
                           bool is_write) const {
    const Costs& costs = is_write ? write : read;
    const auto passed = book_stack(state, arrival, 1, costs) + costs.stack;
    const auto served = wiring.book_page(state, arrival, page, is_write, costs);
    return served > passed ? served : passed;
  }

 private:
  /// The stack's own number has a cache line to itself, since every request changes it.
  static constexpr std::uint32_t first_channel = 16;

  static Costs costs_of(const flash::FastModel& fast, bool is_write, double crowding) {
    const auto larger = [](auto a, auto b) { return static_cast<flash::Picoseconds>(a > b ? a : b); };
    const flash::FastModel::Steps steps = is_write ? fast.program : fast.read;
    const auto transfer = static_cast<flash::Picoseconds>(fast.layout.page_bytes * fast.channel_picoseconds_per_byte);
    const flash::Picoseconds latency = steps.command + steps.cells + transfer + fast.controller;
    return {.latency = latency,
            .stack = larger(fast.layout.page_bytes * fast.cap_picoseconds_per_byte,
                            crowding * static_cast<double>(latency) / fast.queue_depth),
            .channel = larger(transfer + (fast.full_duplex && !is_write ? 0 : steps.command),
                              is_write ? fast.write_spacing : 0),
            .bank = steps.command + steps.cells + (fast.has_page_buffers && !is_write ? 0 : transfer) +
                    (is_write ? fast.erase / fast.layout.pages_per_block : 0)};
  }
};

}  // namespace warpstack::live
