#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace warpstack::hardware {

/// Taken just as the card's energy counter moved, which it does about ten times a second.
struct EnergyReading {
  double seconds = 0;
  double joules = 0;
  double sm_megahertz = 0;
  double celsius = 0;
};

struct WatchedGpu {
  /// As `nvidia-smi` counts.
  unsigned number = 0;
  std::string name;
  /// From the last before the command started to the first after it ended.
  std::vector<EnergyReading> readings;
  /// It had more processes at some time than before the command.
  bool gained_a_process = false;
};

struct WatchedCommand {
  /// As a shell would give it.
  int status = 0;
  WatchedGpu gpu;
  /// Says why that one, if it is not plain that the command used it and no other.
  std::string doubt;
};

/// Runs a command on our standard streams, and meanwhile watches the GPU that `nvidia-smi` gives this number. Without
/// one, it watches all that the command may use, and gives the one that it did use.
WatchedCommand watch_power(const std::vector<std::string>& command, std::optional<unsigned> gpu);

struct MeanDraw {
  double seconds = 0;
  double watts = 0;
  double sm_megahertz = 0;
  /// At the end.
  double celsius = 0;
};

/// From the first reading to the last. There must be two.
MeanDraw mean_draw(std::span<const EnergyReading> readings);
/// Of the stretch of `seconds` in which the board drew most, if there is one that long.
std::optional<MeanDraw> highest_draw(std::span<const EnergyReading> readings, double seconds);

}  // namespace warpstack::hardware
