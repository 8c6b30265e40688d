#include "flash/fast/fast_model.hpp"

#include <algorithm>

#include "flash/reference/durations.hpp"

namespace warpstack::flash {

FastModel fast_model_of(const Settings& settings, double speed) {
  // This bounds the search for a slot. So many pending writes keep any channel busy.
  constexpr int most_write_slots = 1024;
  const Durations durations(settings, speed);
  const auto steps_of = [&](Action action) {
    return FastModel::Steps{durations.command(action, 1).count(), durations.mean_cells(action).count()};
  };
  const FastModel::Steps erase = steps_of(Action::erase);
  const bool is_sequential = settings.mapping.kind == "sequential";
  const Durations at_full_speed(settings, 1);
  const Time page_on_channel =
      at_full_speed.command(Action::read, 1) + at_full_speed.transfer(settings.geometry.page_bytes);
  const bool banks_wait_for_channel = settings.geometry.page_buffers == 0 && !settings.channel.full_duplex;
  return {.layout = layout_of(settings.geometry),
          .queue_depth = static_cast<std::uint32_t>(settings.queue.depth),
          .read = steps_of(Action::read),
          .program = steps_of(Action::program),
          .erase = is_sequential ? erase.command + erase.cells : 0,
          .write_slots = is_sequential ? std::min(settings.sequential.pending_writes, most_write_slots) : 0U,
          .write_spacing = is_sequential
                               ? (steps_of(Action::program).cells + erase.cells / settings.geometry.pages_per_block) /
                                     settings.sequential.pending_writes
                               : 0,
          .controller = settings.timing.controller.count(),
          .channel_picoseconds_per_byte = durations.picoseconds_per_byte(),
          .cap_picoseconds_per_byte = settings.queue.picoseconds_per_byte(),
          .full_duplex = settings.channel.full_duplex,
          .has_page_buffers = settings.geometry.page_buffers > 0,
          .calendar = {banks_wait_for_channel ? page_on_channel.count() / Calendar::slots_per_cell : 0}};
}

}  // namespace warpstack::flash
