// How the library comes into a process, and the C interface that the Python package uses.

#include "tracer/cuda/entry.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "base/message_if_failing.hpp"
#include "base/process.hpp"
#include "instrument/cuda/nccl.hpp"
#include "isa/disassembler.hpp"
#include "tracer/cuda/nvtx.hpp"
#include "tracer/cuda/python_hooks.hpp"

namespace warpstack::tracer {
namespace {

InjectedLibrary* the_library = nullptr;
std::atomic<bool> has_yielded = false;

/// Python's package sets the variable, since its children inherit the injection and may want a profiler of their own.
bool is_meant_for_another_process() {
  const std::string wanted = environment("WARPSTACK_PROBE_PROCESS");
  const bool is_linked = ::dlsym(::dlopen(nullptr, RTLD_LAZY), "warpstack_attach") != nullptr;
  return !is_linked && !wanted.empty() && wanted != std::to_string(::getpid()) &&
         environment("WARPSTACK_LIVE_FOLDER").empty();
}

[[gnu::constructor]] void watch_for_nccl() {
  on_nccl_start = [](const void* code) {
    if (TraceRequest::from_environment() || !is_meant_for_another_process()) instrument::nccl::attach(code);
  };
  on_nccl_range = instrument::nccl::note_range;
}

void start_recording(const TraceRequest& request) {
  try {
    attached().tracer.start(request.part_of_this_process(), request.selection, request.success_marker());
  } catch (const std::exception& error) {
    ::unlink(request.success_marker().c_str());
    write_all(STDERR_FILENO, fmt::format("warpstack: error: {}\n", error.what()));
  }
}

}  // namespace

InjectedLibrary::InjectedLibrary() : tracer(driver, modules, process_labels()), process(::getpid()) {}

InjectedLibrary& attached() {
  if (has_yielded)
    throw Failure(
        "PyTorch's profiler has run in this process, and CUPTI serves only one of us; trace before profiling");
  static InjectedLibrary* const library = [] {
    auto* const made = the_library = new InjectedLibrary;
    static_cast<void>(std::atexit([] {
      if (the_library->process == ::getpid()) the_library->tracer.stop_if_idle();
    }));
    inject_python_hooks();
    return made;
  }();
  return *library;
}

extern "C" {

/// The driver calls this as it starts, if CUDA_INJECTION64_PATH names this library.
int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  if (const std::optional<TraceRequest> request = TraceRequest::from_environment()) {
    start_recording(*request);
  } else if (!is_meant_for_another_process()) {
    // Nobody has asked for a trace yet. Whoever does will hear of the failure.
    message_if_failing(attached);
    if (on_injection != nullptr) on_injection();
  }
  return 1;
}

// Functions that can fail return null or a message.

/// For a process in which the driver has already started. Only code that is loaded from now on can be traced.
const char* warpstack_attach() { return message_if_failing(attached); }

/// Leaves CUPTI to a profiler in the program, unless a trace or a flash needs it now.
const char* warpstack_yield() {
  return message_if_failing([] {
    if (has_yielded || TraceRequest::from_environment() || !environment("WARPSTACK_LIVE_FOLDER").empty()) return;
    if (the_library != nullptr) {
      if (the_library->tracer.listening() || !the_library->interceptor.reports_to(the_library->tracer)) return;
      the_library->interceptor.detach();
    }
    has_yielded = true;
  });
}

/// `kernels` and `ranges` are those of `Selection`, one to a line.
const char* warpstack_start(const char* path, const char* kernels, const char* ranges, int sample) {
  return message_if_failing([&] {
    if (TraceRequest::from_environment()) throw InputError("'warpstack trace' is already recording this process");
    if (!attached().interceptor.reports_to(attached().tracer)) throw InputError("this process is emulating flash");
    isa::Disassembler::find_program();
    attached().tracer.start(path, {.kernels = lines_of(kernels), .ranges = lines_of(ranges), .sample = sample != 0});
  });
}

const char* warpstack_stop(std::uint64_t* traced, std::uint64_t* problems) {
  return message_if_failing([&] {
    const Session::Totals totals = attached().tracer.stop();
    *traced = totals.traced;
    *problems = totals.problems;
  });
}

const char* warpstack_pause(int paused) {
  return message_if_failing([&] { attached().tracer.with_session(&Session::set_paused, paused != 0); });
}

/// `phase` is a `trace::Phase`.
const char* warpstack_set_layer(const char* layer, int phase) {
  return message_if_failing([&] {
    if (phase < 0 || phase > static_cast<int>(trace::Phase::optimizer)) throw InputError("there is no phase {}", phase);
    process_labels().set_layer(layer, static_cast<trace::Phase>(phase));
  });
}

const char* warpstack_set_owner(const char* layer, std::uint64_t address, std::uint64_t bytes) {
  return message_if_failing([&] { process_labels().set_owner(layer, address, bytes); });
}

const char* warpstack_name_range(const char* name, std::uint64_t address, std::uint64_t bytes) {
  return message_if_failing([&] {
    if (!has_yielded) attached().tracer.allocated({trace::Allocation::Kind::tensor, address, bytes, name});
  });
}

/// The tensor that was named so has been freed.
const char* warpstack_release_range(const char* name, std::uint64_t address, std::uint64_t bytes) {
  return message_if_failing([&] {
    if (the_library != nullptr) the_library->tracer.allocated({trace::Allocation::Kind::release, address, bytes, name});
  });
}

/// See `Session::hold_back`.
const char* warpstack_hold_back(int on) {
  return message_if_failing([&] {
    if (the_library != nullptr) the_library->tracer.with_session(&Session::hold_back, on != 0);
  });
}

}  // extern "C"
}  // namespace warpstack::tracer
