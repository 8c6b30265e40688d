#pragma once

#include <optional>

#include "executor/launcher/device_properties.hpp"
#include "tracer/session/launcher.hpp"

namespace warpstack::executor {

/// Runs a command with our runtime library in place of NVIDIA's, and gathers what its processes record into one trace.
/// A first word that names a `.cu` file is compiled.
/// Before it starts the command, it throws InputError or Failure for what would keep it from working.
tracer::TracedRun execute_program(std::vector<std::string> command, const DeviceProperties& device,
                                  std::optional<int> threads, const tracer::Selection& selection,
                                  const std::filesystem::path& output);

}  // namespace warpstack::executor
