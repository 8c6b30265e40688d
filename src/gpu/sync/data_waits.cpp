#include "gpu/sync/data_waits.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "gpu/sync/trace_walk.hpp"

namespace warpstack::gpu {
namespace {

/// A loop without effects that reads global memory, and that the tracer did not fold.
struct ReadingLoop {
  /// Positions in `Code::instructions`. The last is the branch back to the first.
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::size_t polls = 0;
  bool repeats = false;
};

/// Whether what the loop reads can reach one of its branches. If not, it runs as often whatever others store.
bool is_steered_by_reads(std::span<const isa::Instruction> loop) {
  std::set<std::pair<isa::OperandKind, int>> read_data;
  const auto holds_data = [&](const isa::Operand& source) {
    const auto next = read_data.lower_bound({source.kind, source.index});
    return !source.written && next != read_data.end() && *next < std::pair(source.kind, source.index + source.width);
  };
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    for (const isa::Instruction& one : loop) {
      const bool uses_data = (one.guard && holds_data(*one.guard)) || std::ranges::any_of(one.operands, holds_data);
      // A counting barrier hands its predicate to the branches of all warps.
      if (uses_data && one.opcode.is(isa::OpClass::branch, isa::OpClass::exit, isa::OpClass::barrier)) return true;
      if (!uses_data && !reads_latest_data(one.opcode)) continue;
      for (const isa::Operand& result : one.operands) {
        const bool is_kept = result.index != (is_predicate(result) ? isa::true_predicate : isa::zero_register);
        for (int n = 0; result.written && is_kept && n < result.width; ++n)
          has_spread |= read_data.emplace(result.kind, result.index + n).second;
      }
    }
  }
  return false;
}

std::vector<ReadingLoop> reading_loops(const trace::Code& code) {
  std::vector<ReadingLoop> loops;
  const std::vector<isa::Instruction>& all = code.instructions;
  for (std::uint32_t last = 0; code.complete_operands && last < all.size(); ++last) {
    const isa::Instruction& branch = all[last];
    if (!branch.opcode.is(isa::Op::BRA) || branch.in_polling_loop || branch.immediate(0) >= branch.pc) continue;
    ReadingLoop loop{last, last};
    while (loop.first > 0 && last - loop.first < isa::longest_polling_loop &&
           all[loop.first].pc > branch.immediate(0)) {
      const isa::Instruction& earlier = all[--loop.first];
      if (isa::has_effect(earlier.opcode) || earlier.opcode.is(isa::OpClass::atomic) || earlier.in_polling_loop) {
        loop.polls = 0;
        break;
      }
      loop.polls += reads_latest_data(earlier.opcode) && earlier.has_addresses ? 1 : 0;
    }
    const bool is_apart = loops.empty() || loops.back().last < loop.first;
    if (loop.polls > 0 && all[loop.first].pc == branch.immediate(0) && is_apart &&
        is_steered_by_reads(std::span(all).subspan(loop.first, last + 1 - loop.first)))
      loops.push_back(loop);
  }
  return loops;
}

/// A warp has left a loop, or found its data good and gone past it.
struct LoopExit {
  trace::StepPlace after;
  const ReadingLoop* loop = nullptr;
  std::vector<Touched> reads;
};

/// Follows each warp through the loops.
class TurnFinder {
 public:
  TurnFinder(const trace::Code& code, std::span<ReadingLoop> loops) : code_(code), loops_(loops) {}

  void operator()(const trace::StepPlace& place, std::uint32_t position, const Touched& touched) {
    if (place.step == 0) {
      end_turn();
      latest_.clear();
      previous_ = position;
    }
    if (turn_ != nullptr && (position != previous_ + 1 || position > turn_->last)) end_turn();
    for (ReadingLoop& loop : loops_) {
      const bool gets_past = position == loop.last + 1 && previous_ <= loop.last;
      if (gets_past)
        passages.push_back({place, &loop, {latest_.end() - std::min(latest_.size(), loop.polls), latest_.end()}});
      if (turn_ != nullptr || position < loop.first || position > loop.last) continue;
      turn_ = &loop;
      turn_start_ = place;
      has_polled_ = is_news_ = false;
    }
    previous_ = position;
    if (reads_latest_data(code_.instructions[position].opcode) && !touched.addresses.empty()) note_read(touched);
    turn_end_ = place;
  }

  /// Only those of loops that are seen to read the same again.
  [[nodiscard]] std::vector<DataWaits::Repeat> repeats() const {
    std::vector<DataWaits::Repeat> found;
    for (const auto& [repeat, loop] : stretches_) {
      if (loop->repeats) found.push_back(repeat);
    }
    return found;
  }

  std::vector<LoopExit> passages;

 private:
  void note_read(const Touched& read) {
    constexpr std::size_t most_remembered = 16;
    has_polled_ = true;
    Touched sorted = read;
    std::ranges::sort(sorted.addresses);
    const auto covers = [&](const Touched& earlier) {
      return std::ranges::includes(earlier.addresses, sorted.addresses);
    };
    if (turn_ != nullptr && std::ranges::any_of(latest_, covers)) return;
    is_news_ = true;
    if (latest_.size() == most_remembered) latest_.erase(latest_.begin());
    latest_.push_back(std::move(sorted));
  }

  /// Lanes that yield cut a turn into several stretches, with steps of other lanes between them.
  void end_turn() {
    ReadingLoop* const loop = std::exchange(turn_, nullptr);
    if (loop == nullptr || is_news_) return;
    loop->repeats |= has_polled_;
    const std::uint64_t steps = turn_end_.step + 1 - turn_start_.step;
    if (!stretches_.empty() && stretches_.back().second == loop) {
      auto& [first, earlier_steps] = stretches_.back().first;
      if (trace::StepPlace{first.cta, first.warp, first.step + earlier_steps} == turn_start_)
        return void(earlier_steps += steps);
    }
    stretches_.push_back({{turn_start_, steps}, loop});
  }

  const trace::Code& code_;
  std::span<ReadingLoop> loops_;
  /// The warp's latest reads of new addresses, the oldest first.
  std::vector<Touched> latest_;
  std::uint32_t previous_ = 0;
  /// Set while the warp goes straight through a turn.
  ReadingLoop* turn_ = nullptr;
  trace::StepPlace turn_start_;
  trace::StepPlace turn_end_;
  std::vector<std::pair<DataWaits::Repeat, const ReadingLoop*>> stretches_;
  bool has_polled_ = false;
  bool is_news_ = false;
};

/// Who stores to the sectors that are polled.
class Writers {
 public:
  void watch(const Touched& read) {
    for (const Address address : read.addresses) sectors_.try_emplace(address / sector_bytes);
  }

  void add(const trace::StepPlace& place, const Touched& store) {
    for (const Address address : store.addresses) {
      const auto found = sectors_.find(address / sector_bytes);
      if (found == sectors_.end()) continue;
      Sector& sector = found->second;
      const std::uint32_t bytes = bytes_at(address, store.bytes);
      sector.rewritten |= sector.written & bytes;
      sector.written |= bytes;
      if (sector.stores.empty() || sector.stores.back().first != place) sector.stores.emplace_back(place, 0);
      sector.stores.back().second |= bytes;
    }
  }

  /// Calls `visit(store)` for what wrote these bytes. If a byte has several stores, the trace cannot say which was
  /// read.
  void for_each_of(const Touched& read, auto visit) const {
    for (const Address address : read.addresses) {
      const Sector& sector = sectors_.at(address / sector_bytes);
      for (const auto& [store, bytes] : sector.stores) {
        if ((bytes & bytes_at(address, read.bytes) & ~sector.rewritten) != 0) visit(store);
      }
    }
  }

 private:
  struct Sector {
    std::uint32_t written = 0;
    std::uint32_t rewritten = 0;
    std::vector<std::pair<trace::StepPlace, std::uint32_t>> stores;
  };

  static std::uint32_t bytes_at(Address address, int bytes) {
    return static_cast<std::uint32_t>(((std::uint64_t{1} << bytes) - 1) << address % sector_bytes);
  }

  std::unordered_map<Address, Sector> sectors_;
};

std::vector<trace::Flag> flags_for(std::span<const LoopExit> passages, const Writers& writers) {
  std::map<std::tuple<std::uint64_t, std::uint32_t, std::uint64_t>, trace::Flag> flags;
  for (const LoopExit& passage : passages) {
    // Of each other warp, only the last store matters.
    std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint64_t> last_steps;
    for (const Touched& read : passage.reads) {
      writers.for_each_of(read, [&](const trace::StepPlace& store) {
        std::uint64_t& step = last_steps[{store.cta, store.warp}];
        step = std::max(step, store.step);
      });
    }
    last_steps.erase({passage.after.cta, passage.after.warp});
    for (const auto& [warp, step] : last_steps) {
      trace::Flag& flag = flags[{warp.first, warp.second, step}];
      flag.address = passage.reads.front().addresses.front();
      flag.writes = {{warp.first, warp.second, step}};
      flag.waits.push_back({passage.after, 1});
    }
  }
  std::vector<trace::Flag> listed;
  listed.reserve(flags.size());
  for (auto& [store, flag] : flags) listed.push_back(std::move(flag));
  return listed;
}

}  // namespace

DataWaits find_data_waits(const trace::Kernel& kernel, trace::KernelReader& reader) {
  std::vector<ReadingLoop> loops = reading_loops(reader.code());
  if (loops.empty()) return {};
  TurnFinder turns(reader.code(), loops);
  walk(kernel, reader, std::ref(turns));
  std::erase_if(turns.passages, [](const LoopExit& passage) { return !passage.loop->repeats; });
  std::vector<DataWaits::Repeat> repeats = turns.repeats();
  if (repeats.empty()) return {};

  Writers writers;
  for (const LoopExit& passage : turns.passages) {
    for (const Touched& read : passage.reads) writers.watch(read);
  }
  walk(kernel, reader, [&](const trace::StepPlace& place, std::uint32_t position, const Touched& touched) {
    const isa::Opcode& opcode = reader.code().instructions[position].opcode;
    if (opcode.is(isa::OpClass::store, isa::OpClass::atomic)) writers.add(place, touched);
  });
  return {std::move(repeats), flags_for(turns.passages, writers)};
}

}  // namespace warpstack::gpu
