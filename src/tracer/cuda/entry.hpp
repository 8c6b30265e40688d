#pragma once

#include <sys/types.h>

#include "instrument/cuda/interceptor.hpp"
#include "tracer/cuda/tracer.hpp"
#include "tracer/session/labels.hpp"

namespace warpstack::tracer {

/// All that the library keeps in a process.
struct InjectedLibrary {
  InjectedLibrary();

  instrument::Driver driver;
  instrument::Modules modules{driver};
  Tracer tracer;
  instrument::Interceptor interceptor{driver, modules, tracer};
  /// A child made by `fork` inherits all this, but not the right to write its parent's files.
  pid_t process;
};

/// Never destroyed, since the driver may call back until the process is gone. Throws Failure.
InjectedLibrary& attached();

/// Another tool in this library may set this as it is loaded. It runs as the driver starts.
inline void (*on_injection)() = nullptr;

}  // namespace warpstack::tracer
