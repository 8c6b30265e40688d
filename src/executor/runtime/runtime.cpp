#include "executor/runtime/runtime.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <mutex>

#include "base/process.hpp"
#include "executor/fault.hpp"

namespace warpstack::executor::runtime {
namespace {

/// Neither is ever destroyed, since the program may call from its own destructors.
Runtime* the_runtime = nullptr;
std::recursive_timed_mutex& the_mutex() {
  static auto* const mutex = new std::recursive_timed_mutex;
  return *mutex;
}

DeviceProperties chosen_device() {
  const std::string text = environment(DeviceProperties::variable);
  if (text.empty()) throw InputError("this library works only in a program that 'warpstack execute' has started");
  return DeviceProperties::from_json(text);
}

void start_recording(tracer::Session& session, const tracer::TraceRequest& request) {
  session.start(request.part_of_this_process(), request.selection, request.success_marker());
  // A child made by `fork` inherits all this, but not the right to write its parent's file.
  static const pid_t process = ::getpid();
  static_cast<void>(std::atexit([] {
    if (process != ::getpid()) return;
    if (const std::unique_lock lock(the_mutex(), std::chrono::seconds(2)); lock) the_runtime->context.session().stop();
  }));
}

cudaError_t error_for(FaultKind kind) {
  switch (kind) {
    case FaultKind::address:
      return cudaErrorIllegalAddress;
    case FaultKind::alignment:
      return cudaErrorMisalignedAddress;
    case FaultKind::instruction:
      return cudaErrorIllegalInstruction;
    case FaultKind::assertion:
      return cudaErrorAssert;
    default:
      return cudaErrorLaunchFailure;
  }
}

cudaError_t error_for(LaunchRefusal::Kind kind) {
  switch (kind) {
    case LaunchRefusal::Kind::resources:
      return cudaErrorLaunchOutOfResources;
    case LaunchRefusal::Kind::cluster:
      return cudaErrorInvalidClusterSize;
    case LaunchRefusal::Kind::cooperation:
      return cudaErrorCooperativeLaunchTooLarge;
    default:
      return cudaErrorInvalidValue;
  }
}

cudaError_t outcome_of(const std::function<void(Runtime&)>& body, Runtime& runtime) {
  try {
    body(runtime);
    return cudaSuccess;
  } catch (const Refusal& refusal) {
    return refusal.error;
  } catch (const std::bad_alloc&) {
    return cudaErrorMemoryAllocation;
  } catch (const KernelFault& fault) {
    runtime.report(fault.what());
    runtime.fault = error_for(fault.kind());
    // As on a GPU, the launch succeeds, and the next call tells of the fault.
    return cudaSuccess;
  } catch (const LaunchRefusal& refusal) {
    runtime.report(refusal.what());
    return error_for(refusal.kind());
  } catch (const InputError& error) {
    runtime.report(error.what());
    return cudaErrorInvalidValue;
  } catch (const std::exception& error) {
    runtime.report(error.what());
    return runtime.fault = cudaErrorUnknown;
  }
}

}  // namespace

Runtime::Runtime() : context(chosen_device(), tracer::process_labels()) {
  const std::string threads = environment(threads_variable);
  if (!threads.empty()) context.gpu().threads = std::stoul(threads);
  if (const auto request = tracer::TraceRequest::from_environment()) start_recording(context.session(), *request);
}

void Runtime::report(const std::string& problem) {
  if (reported_.insert(problem).second) context.session().report_error(problem);
}

void Runtime::lacks(std::string_view what) {
  report(fmt::format("the executor does not support {}; record this program on a GPU with 'warpstack trace'", what));
  throw Refusal(cudaErrorNotSupported);
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

cudaError_t call_even_after_fault(const std::function<void(Runtime&)>& body) {
  const std::lock_guard lock(the_mutex());
  try {
    if (the_runtime == nullptr) the_runtime = new Runtime;
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, fmt::format("warpstack: error: {}\n", error.what()));
    std::_Exit(EXIT_FAILURE);
  }
  const cudaError_t error = outcome_of(body, *the_runtime);
  if (error != cudaSuccess) last_error() = error;
  return error;
}

cudaError_t call(const std::function<void(Runtime&)>& body) {
  return call_even_after_fault([&](Runtime& runtime) {
    require(runtime.fault == cudaSuccess, runtime.fault);
    body(runtime);
  });
}

}  // namespace warpstack::executor::runtime
