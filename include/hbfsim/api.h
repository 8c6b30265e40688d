/* Lets a program that was written for HBFSim's C interface build against warpstack. Link with -lwarpstack_probe.
 * docs/guides/migrating.md lists the differences.
 */
#ifndef WARPSTACK_HBFSIM_API_H
#define WARPSTACK_HBFSIM_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: the names are HBFSim's. */

typedef struct hbfsim_context hbfsim_context;

enum hbfsim_error {
  HBFSIM_OK,
  HBFSIM_INVALID_ARGUMENT,
  HBFSIM_IO_ERROR,
  HBFSIM_CUDA_ERROR,
  HBFSIM_TIMEOUT,
  HBFSIM_UNSUPPORTED,
  HBFSIM_DAEMON_LOST,
};
enum hbfsim_model_mode { HBFSIM_MODEL_REFERENCE, HBFSIM_MODEL_FAST, HBFSIM_MODEL_HYBRID };
enum hbfsim_range_mode { HBFSIM_RANGE_MODE_TIMING = 1, HBFSIM_RANGE_MODE_CAPACITY };
enum hbfsim_range_permission { HBFSIM_RANGE_READ = 1, HBFSIM_RANGE_WRITE, HBFSIM_RANGE_READ_WRITE };
enum hbfsim_cache_policy { HBFSIM_CACHE_POLICY_NONE };
enum hbfsim_fidelity { HBFSIM_FIDELITY_EMULATION, HBFSIM_FIDELITY_EXACT_SM120 };
enum hbfsim_exact_cache_condition { HBFSIM_EXACT_CACHE_WARM_L2 = 1, HBFSIM_EXACT_CACHE_COLD };
enum hbfsim_exact_concurrency_condition { HBFSIM_EXACT_CONCURRENCY_EXCLUSIVE_PROCESS = 1 };
enum hbfsim_exact_operation_class {
  HBFSIM_EXACT_OPERATION_ORDINARY_LOAD = 1,
  HBFSIM_EXACT_OPERATION_ORDINARY_STORE,
  HBFSIM_EXACT_OPERATION_TMA_LOAD,
  HBFSIM_EXACT_OPERATION_TMA_STORE,
  HBFSIM_EXACT_OPERATION_UNICAST,
  HBFSIM_EXACT_OPERATION_MULTICAST,
  HBFSIM_EXACT_OPERATION_MIXED_HBM_HBF,
};

typedef struct hbfsim_options {
  const char* profile_path;
  const char* report_dir; /* Gets live.json as the context is destroyed */
  uint32_t mode;
  uint32_t ring_capacity;
  uint64_t request_timeout_ns;
} hbfsim_options;

typedef struct hbfsim_options_v2 {
  uint32_t struct_bytes; /* sizeof(hbfsim_options_v2) */
  hbfsim_options base;
  uint32_t fidelity; /* Only emulation is supported */
  const char* exact_profile_path;
} hbfsim_options_v2;

typedef struct hbfsim_range_options {
  uint32_t mode;
  uint32_t permissions;
  uint32_t cache_policy;
  uint32_t stream_id; /* Ignored */
} hbfsim_range_options;

typedef struct hbfsim_stats {
  uint64_t requests_submitted;
  uint64_t requests_completed;
  uint64_t fast_requests;
  uint64_t reference_requests;
  uint64_t fast_modeled_ns;
  /* In pages of 64 KiB, and in granules where files were staged. A kernel that pages does not count its hits. */
  uint64_t capacity_cache_hits, capacity_cache_misses, capacity_dirty_writebacks;
} hbfsim_stats;

/* Every load is awaited where its result is needed, so these are the figures of all requests and all waits. */
typedef struct hbfsim_future_stats {
  uint64_t issued, issue_throttle_ns, dependency_wait_ns, ordering_wait_ns, drained, leaked, faults;
} hbfsim_future_stats;

/* The calls that take these two return HBFSIM_UNSUPPORTED. */
typedef struct hbfsim_tma_stats {
  uint64_t issued, hbm_bytes, hbf_bytes, oob_bytes, fanout_targets, barrier_wait_ns, group_wait_ns, stale_generations;
  uint64_t faults, leaked;
} hbfsim_tma_stats;

typedef struct hbfsim_exact_run_contract {
  uint32_t struct_bytes, cache_condition, concurrency_condition, cluster_x, cluster_y, cluster_z, operation_class;
  uint64_t issued_operations, bytes;
  uint32_t resident_warps, queue_depth, dimension_count;
  uint64_t iterations;
  uint32_t load_use_distance;
  uint64_t tile_elements;
  uint32_t multicast_targets;
} hbfsim_exact_run_contract;

uint32_t hbfsim_abi_version(void);
int hbfsim_context_create(const hbfsim_options* options, hbfsim_context** context);
int hbfsim_context_create_v2(const hbfsim_options_v2* options, hbfsim_context** context);
int hbfsim_register_device(hbfsim_context* context, void* address, size_t bytes, const hbfsim_range_options* options);
int hbfsim_map_file(hbfsim_context* context, const char* path, uint64_t offset, size_t bytes,
                    const hbfsim_range_options* options, void** address);
int hbfsim_flush(hbfsim_context* context);
/* Programs that were built when hbfsim_stats had five members still call a function of the old name. */
#define hbfsim_get_stats hbfsim_get_stats_v2
int hbfsim_get_stats(hbfsim_context* context, hbfsim_stats* stats);
int hbfsim_get_future_stats(hbfsim_context* context, hbfsim_future_stats* stats);
int hbfsim_get_tma_stats(hbfsim_context* context, hbfsim_tma_stats* stats);
int hbfsim_publish_exact_run_contract(hbfsim_context* context, const hbfsim_exact_run_contract* contract);
int hbfsim_finalize_exact(hbfsim_context* context);
int hbfsim_unregister(hbfsim_context* context, void* address);
void hbfsim_context_destroy(hbfsim_context* context);

/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif
