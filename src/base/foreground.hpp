#pragma once

#include "base/process.hpp"

namespace warpstack {

struct ForegroundEnd {
  /// As a shell gives it.
  int status = 0;
  bool interrupted = false;

  /// Throws `Failure` after a signal, so that temporary files are removed on the way out.
  [[nodiscard]] int status_unless_interrupted() const;
};

/// Runs a user's program to its end. A signal that would end us goes to the program instead. Throws `InputError` if it
/// cannot start.
ForegroundEnd run_in_foreground(ProcessPlan plan);

}  // namespace warpstack
