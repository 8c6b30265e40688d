// The interface of warpstack/live.h, and how a session starts under `warpstack live`.

#include <dlfcn.h>
#include <unistd.h>
#include <warpstack/live.h>

#include "base/process.hpp"
#include "live/cuda/session.hpp"
#include "live/report.hpp"

namespace warpstack::live {
namespace {

thread_local std::string last_error;

const char* own_library() {
  Dl_info library{};
  return ::dladdr(reinterpret_cast<void*>(&own_library), &library) != 0 ? library.dli_fname : "";
}

warpstack_live_status status_of(const auto& action) {
  try {
    action();
    return WARPSTACK_LIVE_OK;
  } catch (const std::exception& error) {
    last_error = error.what();
    return dynamic_cast<const InputError*>(&error) != nullptr ? WARPSTACK_LIVE_BAD_INPUT : WARPSTACK_LIVE_FAILED;
  }
}

warpstack_live_status status_with_emulator(const std::function<void(Emulator&)>& use) {
  return status_of([&] { Session::of_process().with_emulator(use); });
}

template <class Item>
Item& required(Item* pointer) {
  if (pointer == nullptr) throw InputError("an argument is null");
  return *pointer;
}

Span span_at(const void* address, std::size_t bytes) {
  return {reinterpret_cast<Address>(address), reinterpret_cast<Address>(address) + bytes};
}

void check_flags(std::uint32_t flags) {
  if (flags > (WARPSTACK_LIVE_READ_ONLY | WARPSTACK_LIVE_WHOLE_ARRAY | WARPSTACK_LIVE_BOUNDED_INDICES))
    throw InputError("there are no flags {:#x}", flags);
}

Options options_from(const warpstack_live_options& given) {
  Options options;
  if (given.profile != nullptr) options.profile = given.profile;
  if (given.overrides != nullptr) options.overrides = tracer::lines_of(given.overrides);
  if (given.mode != nullptr) options.set_mode(given.mode);
  if (given.time_scale != 0) options.time_scale = given.time_scale;
  options.given.time_scale = given.time_scale != 0;
  if (given.timeout_ns != 0) options.timeout = std::chrono::nanoseconds(given.timeout_ns);
  if (given.ring_capacity != 0) options.ring_slots = given.ring_capacity;
  options.given.timeout = given.timeout_ns != 0;
  options.allow_unmodeled = given.allow_unmodeled != 0;
  options.uses_ptx = !environment("WARPSTACK_LIVE_PTX").empty();
  return options;
}

/// A plug-in calls into this library, so its symbols must first be global.
void load_plugins(const Options& options) {
  for (const std::string& plugin : options.plugins) {
    if (::dlopen(own_library(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL) == nullptr ||
        ::dlopen(plugin.c_str(), RTLD_NOW) == nullptr)
      throw Failure("cannot load a plug-in into the program: {}", ::dlerror());
  }
}

/// Starts the session that `warpstack live` has asked for, if any, unless it has started.
std::optional<Options> take_up_assignment() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::optional<Options> options = Options::from_environment();
  if (!options || Session::of_process().is_assigned()) return options;
  load_plugins(*options);
  Session::of_process().start(*options);
  return options;
}

/// A program that links the library has it injected as CUDA starts, and so before any of its kernels is loaded.
[[gnu::constructor]] void prepare_injection() {
  tracer::on_injection = [] {
    if (status_of(take_up_assignment) == WARPSTACK_LIVE_OK) return;
    print_error(last_error);
    status_of([problem = last_error] { record_in(environment("WARPSTACK_LIVE_FOLDER")).error.set(problem); });
  };
  ::setenv("CUDA_INJECTION64_PATH", own_library(), 0);
}

}  // namespace
}  // namespace warpstack::live

using namespace warpstack;
using namespace warpstack::live;

warpstack_live_status warpstack_live_start(const warpstack_live_options* options) {
  return status_of([&] {
    const Options own = options_from(options == nullptr ? warpstack_live_options{} : *options);
    if (const std::optional<Options> assigned = take_up_assignment()) {
      return Session::of_process().change_options(assigned->completed_by(own).paced_by_profile());
    }
    isa::Disassembler::find_program();
    Session::of_process().start(own.paced_by_profile());
    for (const std::string& warning : own.load_profile().warnings) {
      write_all(STDERR_FILENO, fmt::format("warpstack: warning: {}\n", warning));
    }
  });
}

warpstack_live_status warpstack_live_stop() {
  if (!environment("WARPSTACK_LIVE_FOLDER").empty()) return warpstack_live_flush();
  return status_of([] { Session::of_process().stop(); });
}

warpstack_live_status warpstack_live_register(const void* address, size_t bytes, uint32_t flags) {
  return status_with_emulator([&](Emulator& flash) {
    check_flags(flags);
    const Span span = span_at(address, bytes);
    const Span allocation = Session::of_process().allocation_of(span);
    flash.add(
        {.span = span,
         .object = (flags & WARPSTACK_LIVE_WHOLE_ARRAY) != 0 ? span : allocation,
         .is_writable = (flags & WARPSTACK_LIVE_READ_ONLY) == 0,
         .indices = (flags & WARPSTACK_LIVE_BOUNDED_INDICES) != 0 ? Indices::stay_in_array : Indices::may_leave_array});
  });
}

warpstack_live_status warpstack_live_map_file(const char* path, uint64_t offset, size_t bytes, uint32_t flags,
                                              void** address) {
  return status_with_emulator([&](Emulator& flash) {
    check_flags(flags);
    void*& result = required(address);
    result = reinterpret_cast<void*>(
        flash.map_file(&required(path), offset, bytes, (flags & WARPSTACK_LIVE_READ_ONLY) == 0));
  });
}

warpstack_live_status warpstack_live_name(const void* address, const char* name) {
  return status_with_emulator(
      [&](Emulator& flash) { flash.name(reinterpret_cast<Address>(address), &required(name)); });
}

warpstack_live_status warpstack_live_reset_statistics() {
  return status_with_emulator([](Emulator& /*flash*/) { Session::of_process().reset_statistics(); });
}

warpstack_live_status warpstack_live_stage(const void* address, size_t bytes) {
  return status_with_emulator([&](Emulator& flash) { flash.stage(span_at(address, bytes)); });
}

warpstack_live_status warpstack_live_unregister(const void* address) {
  return status_with_emulator([&](Emulator& flash) { flash.remove(reinterpret_cast<Address>(address)); });
}

warpstack_live_status warpstack_live_flush() {
  return status_with_emulator([](Emulator& flash) { flash.flush(); });
}

warpstack_live_status warpstack_live_get_statistics(warpstack_live_statistics* statistics) {
  return status_with_emulator([&](Emulator& flash) {
    const Counts counts = flash.update_record().counts;
    required(statistics) = {counts[Counter::busy_ps] / 1000,   counts[Counter::page_reads],
                            counts[Counter::page_writes],      counts[Counter::reference_requests],
                            counts[Counter::modeled_launches], counts[Counter::unmodeled_launches],
                            counts[Counter::refused_launches]};
  });
}

warpstack_live_status warpstack_live_get_report(const char** json) {
  return status_with_emulator([&](Emulator& flash) {
    thread_local std::string text;
    text.clear();
    const Report report{flash.options(), flash.profile(), flash.update_record(), Session::of_process().age(),
                        Session::of_process().breakdown()};
    JsonWriter writer([](std::string_view more) { text += more; }, 2);
    writer.object([&] { report.write_json(writer); });
    required(json) = text.c_str();
  });
}

const char* warpstack_live_error() { return last_error.c_str(); }
