#pragma once

#include "gpu/config/settings.hpp"
#include "trace/trace.hpp"

namespace warpstack::gpu {

/// The kernel that holds the SMs of a collective, once for each `trace::LaunchKind`. It has a CTA for each channel that
/// any collective may have. A CTA says that it is resident by triggering, and then waits to be released, as a dependent
/// launch does. So the dispatcher treats it as it does the library's kernel.
trace::Trace make_channel_kernel(const Settings& machine);

}  // namespace warpstack::gpu
