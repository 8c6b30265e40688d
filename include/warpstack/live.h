/* Runs part of a CUDA program's memory on emulated High-Bandwidth Flash. Link with -lwarpstack_probe.
 *
 * A process has one flash, and any thread may call. A call that fails changes nothing, and warpstack_live_error() then
 * says why. docs/guides/live.md is the manual.
 */
#ifndef WARPSTACK_LIVE_H
#define WARPSTACK_LIVE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: these are C's conventions. */

typedef enum {
  WARPSTACK_LIVE_OK = 0,
  WARPSTACK_LIVE_BAD_INPUT = 1, /* An argument, a profile or a file is wrong */
  WARPSTACK_LIVE_FAILED = 2,    /* The disk, the GPU or the emulation has failed */
} warpstack_live_status;

/* Zeros choose the defaults. */
typedef struct {
  const char* profile;     /* A built-in profile or a file; "nominal" */
  const char* overrides;   /* KEY=VALUE, one to a line */
  const char* mode;        /* "fast", "reference", "hybrid" or "lines"; "fast" */
  double time_scale;       /* That of an HBFSim profile or of "lines", or else 1 */
  uint64_t timeout_ns;     /* The longest that the GPU waits for a page; 10 s */
  uint32_t ring_capacity;  /* Requests on their way to the host, a power of two; 65536 */
  int32_t allow_unmodeled; /* Lets kernels that cannot be covered run in timing mode */
} warpstack_live_options;

enum {
  WARPSTACK_LIVE_READ_ONLY = 1,
  /* The range is a whole array, such as a tensor, so no pointer outside it leads into it. Otherwise any pointer into
   * its allocation may, and more kernels get probes. */
  WARPSTACK_LIVE_WHOLE_ARRAY = 2,
  /* No kernel gets to the range from a pointer to the end of its array, or from another array by a 64-bit index that it
   * loads. If that is said of all ranges and no file is mapped, kernels that only look things up with such indices need
   * no probes. */
  WARPSTACK_LIVE_BOUNDED_INDICES = 4,
};

typedef struct {
  uint64_t modeled_ns; /* Modelled time in which the flash had a request */
  uint64_t page_reads;
  uint64_t page_writes;
  uint64_t reference_requests;
  uint64_t modeled_launches;
  uint64_t unmodeled_launches;
  uint64_t refused_launches;
} warpstack_live_statistics;

/* Under `warpstack live`, each option that the command was given overrides the program's, and stopping only flushes. */
warpstack_live_status warpstack_live_start(const warpstack_live_options* options);
warpstack_live_status warpstack_live_stop(void);

/* Timing mode: accesses to this device memory wait for the flash. */
warpstack_live_status warpstack_live_register(const void* address, size_t bytes, uint32_t flags);
/* Capacity mode: part of a file gets device addresses, which kernels and copies may use. */
warpstack_live_status warpstack_live_map_file(const char* path, uint64_t offset, size_t bytes, uint32_t flags,
                                              void** address);
/* Gives the range that starts at this address a name for the report. */
warpstack_live_status warpstack_live_name(const void* address, const char* name);
/* Brings part of a mapped file into the cache, and promises that launches use only that part until the next call for
 * the file. They then run at full speed. Without it, kernels fetch the pages that they need. */
warpstack_live_status warpstack_live_stage(const void* address, size_t bytes);
/* Both wait for running kernels, and write changes to the disk. A flush also programs the pages that stores
 * have changed in timing mode, and reports what went wrong in kernels. */
warpstack_live_status warpstack_live_unregister(const void* address);
warpstack_live_status warpstack_live_flush(void);

warpstack_live_status warpstack_live_get_statistics(warpstack_live_statistics* statistics);
/* Waits for running kernels, and counts from 0 again. What the caches hold stays. */
warpstack_live_status warpstack_live_reset_statistics(void);
/* The whole report as JSON. The text lasts until the thread's next call of this function. */
warpstack_live_status warpstack_live_get_report(const char** json);
/* The cause of the calling thread's last failure. */
const char* warpstack_live_error(void);

/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif
