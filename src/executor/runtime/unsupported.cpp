// Every function of the runtime and the driver exists, so that a program starts, and hears of those that are lacking
// only if it calls them. The definitions in the other files take the place of these.

namespace warpstack::executor::runtime {

int refuse_function(const char* name);

#define WARPSTACK_NAME(name) \
  extern "C" [[gnu::weak]] int name() { return refuse_function(#name); }  // NOLINT(readability-identifier-naming)
#include "functions.inc"
#undef WARPSTACK_NAME

}  // namespace warpstack::executor::runtime
