// With `--default-stream per-thread`, a program calls functions whose names have a suffix.

#include "base/scope_exit.hpp"
#include "executor/runtime/runtime.hpp"

namespace warpstack::executor::runtime {

template <auto Plain>
struct PerThread;

template <class... Arguments, cudaError_t (*Plain)(Arguments...)>
struct PerThread<Plain> {
  static cudaError_t call(Arguments... arguments) {
    const ScopeExit restore(
        [before = std::exchange(null_stream_is_per_thread(), true)] { null_stream_is_per_thread() = before; });
    return Plain(arguments...);
  }
};

// A template cannot have a C name, so the loader is told to look it up.
// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define WARPSTACK_NAME(plain, suffixed)                                                  \
  extern "C" decltype(&(plain)) resolve_##suffixed() { return &PerThread<plain>::call; } \
  extern "C" [[gnu::ifunc("resolve_" #suffixed)]] decltype(plain) suffixed;
#include "per_thread_functions.inc"
#undef WARPSTACK_NAME
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace warpstack::executor::runtime
