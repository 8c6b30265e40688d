#pragma once

namespace warpstack::tracer {

/// If this process is a Python interpreter, has its main thread run python/warpstack/_injected.py soon. That reports
/// what only PyTorch knows. The library holds the modules itself, so the program needs no package and no change.
void inject_python_hooks();

}  // namespace warpstack::tracer
