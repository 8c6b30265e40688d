#include "cli/profile_power.hpp"

#include <fmt/format.h>

#include "base/csv_text.hpp"
#include "base/error.hpp"
#include "hardware/telemetry/power_watch.hpp"

namespace warpstack::cli {

void profile_power(const std::vector<std::string>& command, std::optional<unsigned> gpu, const std::string& output,
                   Destination& csv) {
  // Long enough for the card to answer its limit, and for the counter's steps not to matter.
  constexpr double steady_seconds = 1;
  const hardware::WatchedCommand watched = hardware::watch_power(command, gpu);
  if (watched.status != 0) throw InputError("{} ended with status {}", command.front(), watched.status);
  if (!watched.doubt.empty()) warn(watched.doubt + "; --device chooses another");
  const hardware::MeanDraw whole = hardware::mean_draw(watched.gpu.readings);
  const std::optional<hardware::MeanDraw> steady = hardware::highest_draw(watched.gpu.readings, steady_seconds);
  if (!steady)
    warn("the command ran for under a second, so it has no power_w; repeat its work for two seconds or more");

  const std::string steady_cells =
      steady ? fmt::format("{:.1f},{:.0f},{:.0f}", steady->watts, steady->sm_megahertz, steady->celsius) : ",,";
  csv.sink()(
      fmt::format("workload,power_w,sustained_mhz,gpu_c,command_s,command_w,command_j,caches,device\n{},{},{:.2f},{:."
                  "1f},{:.1f},warm,{}\n",
                  csv_text(std::filesystem::path(output).stem().string()), steady_cells, whole.seconds, whole.watts,
                  whole.watts * whole.seconds, csv_text(watched.gpu.name)));
  csv.commit();
  print_message(output, fmt::format("GPU {} drew {:.0f} J in {:.1f} s{}", watched.gpu.number,
                                    whole.watts * whole.seconds, whole.seconds,
                                    steady ? fmt::format(", and {:.0f} W in the highest second", steady->watts) : ""));
}

}  // namespace warpstack::cli
