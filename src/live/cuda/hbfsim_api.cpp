// HBFSim's interface, in terms of ours.

#include <hbfsim/api.h>
#include <warpstack/live.h>

#include "base/output_file.hpp"
#include "live/cuda/session.hpp"

struct hbfsim_context {  // NOLINT(readability-identifier-naming)
  std::filesystem::path report_folder;
};

namespace warpstack::live {
namespace {

/// The interface has no way to tell a cause, so that goes to standard error.
int hbfsim_status(warpstack_live_status status, int on_failure) {
  if (status == WARPSTACK_LIVE_OK) return HBFSIM_OK;
  print_error(warpstack_live_error());
  return status == WARPSTACK_LIVE_BAD_INPUT ? HBFSIM_INVALID_ARGUMENT : on_failure;
}

bool is_valid_range(const hbfsim_context* context, const hbfsim_range_options* options, std::uint32_t mode) {
  return context != nullptr && options != nullptr && options->mode == mode &&
         options->permissions >= HBFSIM_RANGE_READ && options->permissions <= HBFSIM_RANGE_READ_WRITE &&
         options->cache_policy == HBFSIM_CACHE_POLICY_NONE;
}

std::uint32_t flags_of(const hbfsim_range_options& options) {
  return options.permissions == HBFSIM_RANGE_READ ? WARPSTACK_LIVE_READ_ONLY : 0;
}

int status_of_fault() {
  Fault fault = Fault::none;
  try {
    Session::of_process().with_emulator([&](Emulator& flash) { fault = flash.timing().gpu_fault(); });
  } catch (const std::exception&) {
    return HBFSIM_CUDA_ERROR;
  }
  constexpr int statuses[] = {HBFSIM_IO_ERROR,    HBFSIM_UNSUPPORTED, HBFSIM_TIMEOUT,
                              HBFSIM_DAEMON_LOST, HBFSIM_UNSUPPORTED, HBFSIM_IO_ERROR};
  return statuses[static_cast<int>(fault)];
}

template <class Stats>
int get_stats(const hbfsim_context* context, Stats* stats, Stats (*from)(const Record&)) {
  if (context == nullptr || stats == nullptr) return HBFSIM_INVALID_ARGUMENT;
  *stats = {};
  try {
    Session::of_process().with_emulator([&](Emulator& flash) { *stats = from(flash.update_record()); });
  } catch (const std::exception& error) {
    print_error(error.what());
    return HBFSIM_CUDA_ERROR;
  }
  return HBFSIM_OK;
}

hbfsim_stats stats_in(const Record& record) {
  using enum Counter;
  const Counts& counts = record.counts;
  const std::uint64_t requests = counts[page_reads] + counts[page_writes];
  const std::uint64_t fast = requests - std::min(requests, counts[reference_requests]);
  return {requests,
          requests,
          fast,
          requests - fast,
          fast == 0 ? 0 : counts[busy_ps] / 1000,
          counts[cache_hits],
          counts[cache_misses] + counts[page_faults],
          counts[write_backs] + counts[page_outs]};
}

hbfsim_future_stats future_stats_in(const Record& record) {
  const std::uint64_t requests = stats_in(record).requests_submitted;
  return {.issued = requests,
          .dependency_wait_ns = record.counts[Counter::waited_ns],
          .drained = requests,
          .faults = record.error.text().empty() ? 0U : 1U};
}

int refuse_hbfsim_call(const void* context, std::string_view what) {
  if (context == nullptr) return HBFSIM_INVALID_ARGUMENT;
  print_error(fmt::format("HBFSim's {} is not supported", what));
  return HBFSIM_UNSUPPORTED;
}

}  // namespace
}  // namespace warpstack::live

using namespace warpstack::live;

uint32_t hbfsim_abi_version() { return 1; }

int hbfsim_context_create(const hbfsim_options* options, hbfsim_context** context) {
  if (options == nullptr || context == nullptr || options->mode > HBFSIM_MODEL_HYBRID) return HBFSIM_INVALID_ARGUMENT;
  const std::string mode(warpstack::flash::mode_names[options->mode]);
  const warpstack_live_options ours{.profile = options->profile_path,
                                    .mode = mode.c_str(),
                                    .timeout_ns = options->request_timeout_ns,
                                    .ring_capacity = options->ring_capacity};
  const int status = hbfsim_status(warpstack_live_start(&ours), HBFSIM_CUDA_ERROR);
  *context =
      status != HBFSIM_OK ? nullptr : new hbfsim_context{options->report_dir == nullptr ? "" : options->report_dir};
  return status;
}

int hbfsim_context_create_v2(const hbfsim_options_v2* options, hbfsim_context** context) {
  if (context != nullptr) *context = nullptr;
  if (options == nullptr || options->struct_bytes != sizeof *options ||
      options->fidelity > HBFSIM_FIDELITY_EXACT_SM120) {
    return HBFSIM_INVALID_ARGUMENT;
  }
  if (options->fidelity == HBFSIM_FIDELITY_EMULATION) return hbfsim_context_create(&options->base, context);
  return refuse_hbfsim_call(options, "exact mode for sm_120");
}

int hbfsim_register_device(hbfsim_context* context, void* address, size_t bytes, const hbfsim_range_options* options) {
  if (!is_valid_range(context, options, HBFSIM_RANGE_MODE_TIMING)) return HBFSIM_INVALID_ARGUMENT;
  return hbfsim_status(warpstack_live_register(address, bytes, flags_of(*options)), HBFSIM_CUDA_ERROR);
}

int hbfsim_map_file(hbfsim_context* context, const char* path, uint64_t offset, size_t bytes,
                    const hbfsim_range_options* options, void** address) {
  if (!is_valid_range(context, options, HBFSIM_RANGE_MODE_CAPACITY)) return HBFSIM_INVALID_ARGUMENT;
  return hbfsim_status(warpstack_live_map_file(path, offset, bytes, flags_of(*options), address), HBFSIM_CUDA_ERROR);
}

int hbfsim_flush(hbfsim_context* context) {
  if (context == nullptr) return HBFSIM_INVALID_ARGUMENT;
  const int status = hbfsim_status(warpstack_live_flush(), HBFSIM_IO_ERROR);
  return status == HBFSIM_IO_ERROR ? status_of_fault() : status;
}

int hbfsim_get_stats(hbfsim_context* context, hbfsim_stats* stats) { return get_stats(context, stats, stats_in); }

#undef hbfsim_get_stats
extern "C" int hbfsim_get_stats(hbfsim_context* context,
                                void* first_members) {  // NOLINT(readability-identifier-naming)
  hbfsim_stats all{};
  const int status = get_stats(context, first_members == nullptr ? nullptr : &all, stats_in);
  if (first_members != nullptr) std::memcpy(first_members, &all, offsetof(hbfsim_stats, capacity_cache_hits));
  return status;
}

int hbfsim_get_future_stats(hbfsim_context* context, hbfsim_future_stats* stats) {
  return get_stats(context, stats, future_stats_in);
}

int hbfsim_get_tma_stats(hbfsim_context* context, hbfsim_tma_stats* /*stats*/) {
  return refuse_hbfsim_call(context, "account of TMA copies");
}

int hbfsim_publish_exact_run_contract(hbfsim_context* context, const hbfsim_exact_run_contract* /*contract*/) {
  return hbfsim_finalize_exact(context);
}

int hbfsim_finalize_exact(hbfsim_context* context) { return refuse_hbfsim_call(context, "exact mode for sm_120"); }

int hbfsim_unregister(hbfsim_context* context, void* address) {
  return context == nullptr ? HBFSIM_INVALID_ARGUMENT
                            : hbfsim_status(warpstack_live_unregister(address), HBFSIM_IO_ERROR);
}

void hbfsim_context_destroy(hbfsim_context* context) {
  const std::unique_ptr<hbfsim_context> owned(context);
  if (context == nullptr) return;
  hbfsim_flush(context);
  if (const char* json = nullptr;
      !context->report_folder.empty() && warpstack_live_get_report(&json) == WARPSTACK_LIVE_OK) {
    try {
      std::filesystem::create_directories(context->report_folder);
      warpstack::write_file(context->report_folder / "live.json", json);
    } catch (const std::exception& error) {
      print_error(error.what());
    }
  }
  hbfsim_status(warpstack_live_stop(), HBFSIM_IO_ERROR);
}
