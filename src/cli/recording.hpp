#pragma once

#include <functional>

#include "cli/command_line.hpp"
#include "tracer/session/launcher.hpp"

/// What the commands that record a program have in common.
namespace warpstack::cli {

struct RecordingArguments {
  std::string output;
  tracer::Selection selection;
  std::vector<std::string> command;
};

void add_recording_options(Command& command, RecordingArguments& arguments);

/// Says what `record` has recorded, and exits with the program's status if that or the recording failed.
void run_recording(const RecordingArguments& arguments, const std::function<tracer::TracedRun()>& record);

}  // namespace warpstack::cli
