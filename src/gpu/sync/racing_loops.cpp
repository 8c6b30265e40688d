#include "gpu/sync/racing_loops.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "base/bits.hpp"
#include "gpu/sync/racing_code.hpp"
#include "gpu/sync/trace_walk.hpp"

namespace warpstack::gpu {
namespace {

using Loop = RacingLoops::Loop;
using Passage = RacingLoops::Passage;

constexpr Address no_address = ~Address{0};

std::optional<std::uint32_t> loop_at(const std::vector<Loop>& loops, std::uint32_t position) {
  const auto loop = std::ranges::lower_bound(loops, position, {}, &Loop::last);
  if (loop == loops.end() || position < loop->first) return std::nullopt;
  return static_cast<std::uint32_t>(loop - loops.begin());
}

/// Each stretch of steps within a loop is a passage of the lanes that swap there for the first time. Lanes that have
/// yielded may retry in a later stretch.
std::vector<Passage> swap_passages(const trace::Kernel& kernel, trace::KernelReader& reader,
                                   const std::vector<Loop>& loops) {
  std::vector<Passage> passages;
  bool is_inside = false;
  trace::LaneMask retrying = 0;
  walk(kernel, reader, [&](const trace::StepPlace& place, std::uint32_t position, const Touched& touched) {
    const std::optional<std::uint32_t> loop = loop_at(loops, position);
    if (place.step == 0) retrying = 0;
    const bool was_inside = std::exchange(is_inside, loop.has_value());
    if (!loop) return void(retrying &= ~touched.lanes);
    if (!was_inside || place.step == 0 || passages.back().loop != *loop)
      passages.push_back({.start = place, .loop = *loop});
    Passage& passage = passages.back();
    ++passage.steps;
    if (touched.addresses.empty()) return;
    std::size_t nth_active = 0;
    for (const int lane : SetBits(touched.lanes)) {
      const Address address = touched.addresses[nth_active++];
      if (((retrying | passage.lanes) >> lane & 1) != 0) continue;
      passage.addresses.insert(passage.addresses.begin() + std::popcount(passage.lanes & ((1U << lane) - 1)), address);
      passage.lanes |= 1U << lane;
    }
    retrying |= touched.lanes;
  });
  return passages;
}

/// A look-back is what a warp does in such a loop between publishing its own result and its next other access.
class LookBackFinder {
 public:
  LookBackFinder(const trace::Code& code, const std::vector<Loop>& loops, std::uint64_t ctas)
      : tile_of_cta(ctas, no_address), code_(code), loops_(loops) {}

  void operator()(const trace::StepPlace& place, std::uint32_t position, const Touched& touched) {
    if (place.step == 0) has_published_ = is_open_ = false;
    if (const std::optional<std::uint32_t> loop = loop_at(loops_, position)) return look(place, *loop, touched);
    if (touched.addresses.empty()) return;
    const bool ends_look = std::exchange(is_open_, false);
    const isa::Opcode& opcode = code_.instructions[position].opcode;
    if (ends_look || !opcode.is(isa::OpClass::store) || !opcode.has(isa::Mod::STRONG)) return;
    has_published_ = true;
    tile_of_cta[place.cta] = std::min(tile_of_cta[place.cta], touched.addresses.front());
  }

  std::vector<Passage> passages;
  /// The lowest word that each CTA publishes.
  std::vector<Address> tile_of_cta;

 private:
  void look(const trace::StepPlace& place, std::uint32_t loop, const Touched& touched) {
    if (!is_open_ || passages.back().loop != loop) {
      is_open_ = std::exchange(has_published_, false);
      if (!is_open_) return;
      passages.push_back({.start = place, .loop = loop});
    }
    Passage& passage = passages.back();
    passage.steps = place.step + 1 - passage.start.step;
    if (passage.lanes != 0 || touched.addresses.empty()) return;
    passage.lanes = touched.lanes;
    passage.addresses = touched.addresses;
  }

  const trace::Code& code_;
  const std::vector<Loop>& loops_;
  bool has_published_ = false;
  bool is_open_ = false;
};

auto in_order(const trace::StepPlace& place) { return std::tuple(place.cta, place.warp, place.step); }
bool same_warp(const trace::StepPlace& a, const trace::StepPlace& b) { return a.cta == b.cta && a.warp == b.warp; }

/// Groups the words that a passage reads by the warp that wrote them. It gets none unless each is the status of a tile,
/// which that warp writes at most twice.
void find_tiles(Passage& passage, const std::vector<trace::Flag>& flags,
                const std::unordered_map<Address, std::uint32_t>& flag_at) {
  std::vector<Address> words = passage.addresses;
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  for (const Address word : words) {
    const auto found = flag_at.find(word);
    if (found == flag_at.end()) continue;
    const std::vector<trace::StepPlace>& writes = flags[found->second].writes;
    if (writes.size() > 2 || !same_warp(writes.front(), writes.back())) return passage.tiles.clear();
    if (passage.tiles.empty() || flags[passage.tiles.back().front()].writes.front() != writes.front())
      passage.tiles.emplace_back();
    passage.tiles.back().push_back(found->second);
  }
}

/// Keeps the passages that read the status of other tiles, and leads each to the one before.
void link_look_backs(std::vector<Passage>& passages, const std::vector<trace::Flag>& flags) {
  std::unordered_map<Address, std::uint32_t> flag_at;
  for (std::uint32_t n = 0; n < flags.size(); ++n) {
    if (!flags[n].shared && !flags[n].writes.empty()) flag_at[flags[n].address] = n;
  }
  for (Passage& passage : passages) find_tiles(passage, flags, flag_at);
  std::erase_if(passages, [](const Passage& passage) { return passage.tiles.empty(); });
  const auto earliest_of = [&](const Passage& passage) -> const trace::Flag& { return flags[passage.tiles[0][0]]; };
  for (Passage& passage : passages) {
    const trace::StepPlace& published = earliest_of(passage).writes.front();
    const auto next = std::ranges::lower_bound(passages, in_order(published), {},
                                               [](const Passage& other) { return in_order(other.start); });
    if (next != passages.end() && same_warp(next->start, published) &&
        earliest_of(*next).address < earliest_of(passage).address)
      passage.earlier = static_cast<std::uint32_t>(next - passages.begin());
  }
}

std::vector<std::uint64_t> order_of_tickets(const trace::Kernel& kernel, const trace::Code& code,
                                            const std::vector<Address>& tile_of_cta) {
  const auto draws = [](const isa::Instruction& one) { return one.opcode.is(isa::Op::ATOM, isa::Op::ATOMG); };
  if (kernel.cluster.volume() > 1 || std::ranges::none_of(code.instructions, draws)) return {};
  std::vector<std::uint64_t> order(tile_of_cta.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint64_t cta) { return tile_of_cta[cta]; });
  return order;
}

}  // namespace

RacingLoops find_racing_loops(const trace::Kernel& kernel, trace::KernelReader& reader) {
  RacingLoops found;
  if (!reader.flags().empty()) found.loops = look_back_loops(reader.code());
  if (!found.loops.empty()) {
    LookBackFinder finder(reader.code(), found.loops, kernel.traced_ctas);
    walk(kernel, reader, std::ref(finder));
    found.passages = std::move(finder.passages);
    link_look_backs(found.passages, reader.flags());
    if (!found.passages.empty()) found.start_order = order_of_tickets(kernel, reader.code(), finder.tile_of_cta);
  }
  const std::vector<Loop> swaps = swap_loops(reader.code());
  if (swaps.empty()) return found;
  for (Passage& passage : swap_passages(kernel, reader, swaps)) {
    passage.loop += found.loops.size();
    found.passages.push_back(std::move(passage));
  }
  found.loops.insert(found.loops.end(), swaps.begin(), swaps.end());
  return found;
}

}  // namespace warpstack::gpu
