#include "gpu/sm/racing_turns.hpp"

#include <algorithm>

namespace warpstack::gpu {

bool RacingTurns::go_on(Warp& warp, std::uint32_t passage) {
  const RacingLoops& racing = warp.launch->racing_loops;
  const RacingLoops::Loop& loop = racing.loops[racing.passages[passage].loop];
  Visit& visit = visits_[slot_of(warp)];
  if (visit.lanes == 0) visit = {.read_at = sm_.now, .passage = passage, .lanes = racing.passages[passage].lanes};
  if (visit.lanes == 0) return false;
  const auto turn = [&]() -> auto& { return visit.turns == 0 ? loop.first_turn : loop.further_turn; };
  if (visit.pieces > 0 && turn()[visit.pieces - 1].accesses) note_access(warp, visit, loop.kind);
  if (visit.pieces == turn().size()) {
    if (!needs_another_turn(*warp.launch, visit, loop.kind)) {
      visit.lanes = 0;
      return false;
    }
    ++visit.turns;
    visit.pieces = 0;
  }
  const RacingLoops::Piece& piece = turn()[visit.pieces++];
  warp.cursor.insert({piece.first, visit.lanes}, piece.length);
  // So the warp is at the passage's event again when the piece ends.
  warp.step -= piece.length;
  if (piece.accesses && loop.kind == RacingLoops::Kind::look_back) {
    warp.blocking_action = Action::compute;
    warp.may_block = true;
  }
  return true;
}

/// The warp has issued the access in this cycle.
void RacingTurns::note_access(const Warp& warp, Visit& visit, RacingLoops::Kind kind) {
  const Cycle read_at = std::exchange(visit.read_at, sm_.now);
  if (kind != RacingLoops::Kind::look_back)
    sm_.outbox.emplace_back(SwapAttempt{warp.launch->slot, visit.passage, visit.lanes, read_at, sm_.now});
}

bool RacingTurns::needs_another_turn(const Launch& launch, Visit& visit, RacingLoops::Kind kind) {
  if (kind != RacingLoops::Kind::look_back) return (visit.lanes &= launch.swaps.failed(visit.passage)) != 0;
  const auto is_final = [&](std::uint32_t flag) {
    const std::size_t writes = launch.reader->flags()[flag].writes.size();
    return launch.spin_waits.ready_at(SpinWaits::number_of_traced(flag), writes) <= visit.read_at;
  };
  const RacingLoops::Passage& look = launch.racing_loops.passages[visit.passage];
  const auto is_inclusive = [&](const auto& tile) { return std::ranges::all_of(tile, is_final); };
  if (!look.earlier || std::ranges::any_of(look.tiles, is_inclusive)) return false;
  visit.passage = *look.earlier;
  visit.lanes = launch.racing_loops.passages[visit.passage].lanes;
  return true;
}

std::span<const std::vector<std::uint32_t>> RacingTurns::awaited_tiles(const Warp& warp) const {
  if (!warp.cursor.is_inserting()) return {};
  return warp.launch->racing_loops.passages[visits_[slot_of(warp)].passage].tiles;
}

void RacingTurns::read_operands(const Warp& warp, Operands& operands) const {
  operands.values.clear();
  if (!warp.operation->has_addresses) return;
  const Visit& visit = visits_[slot_of(warp)];
  const RacingLoops::Passage& passage = warp.launch->racing_loops.passages[visit.passage];
  operands.addresses.strided = false;
  std::size_t nth_active = 0;
  std::size_t kept = 0;
  for (const int lane : SetBits(passage.lanes)) {
    const Address address = passage.addresses[nth_active++];
    if ((visit.lanes >> lane & 1) != 0) operands.addresses.listed[kept++] = address;
  }
}

}  // namespace warpstack::gpu
