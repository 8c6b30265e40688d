#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace warpstack::flash {

// X(name, unit, description). The names are keys in results.
#define WARPSTACK_FLASH_DEVICE_COUNTERS(X)                                                   \
  X(read_bytes, "bytes", "What the host asked to read.")                                     \
  X(written_bytes, "bytes", "What the host asked to write.")                                 \
  X(channel_bytes, "bytes", "Data that crossed a channel, copies included.")                 \
  X(pages_sensed, "pages", "Pages read from the cells, for any purpose.")                    \
  X(pages_programmed, "pages", "Pages programmed, for any purpose.")                         \
  X(blocks_erased, "blocks", "Blocks erased.")                                               \
  X(page_buffer_hits, "reads", "Reads that found their page in a bank's buffer.")            \
  X(commands, "commands", "Read, program and erase commands.")                               \
  X(multiplane_commands, "commands", "Those that served more than one plane.")               \
  X(partial_overwrites, "pages", "Writes that first had to read the rest of their page.")    \
  X(gc_count, "blocks", "Victims of garbage collection.")                                    \
  X(gc_page_moves, "pages", "Valid pages that it copied.")                                   \
  X(stalled_writes, "pages", "Writes that waited for free blocks.")                          \
  X(gather_timeouts, "pages", "Pages that were still incomplete when gathering ended.")      \
  X(block_rewrites, "blocks", "Blocks rewritten to change a page that was already written.") \
  X(padded_pages, "pages", "Pages programmed only because a write skipped them.")            \
  X(refreshed_blocks, "blocks", "Blocks whose refresh has finished.")                        \
  X(refreshed_pages, "pages", "Pages written by refresh.")

#define WARPSTACK_FLASH_FRONT_END_COUNTERS(X)                                                      \
  X(asked_bytes, "bytes", "What the accesses asked to read.")                                      \
  X(stored_bytes, "bytes", "What they asked to write.")                                            \
  X(hits, "reads", "Reads of a page that was there.")                                              \
  X(merges, "reads", "Reads of a page that was on its way.")                                       \
  X(misses, "reads", "Reads that had to ask for their page.")                                      \
  X(pages_taken_in, "pages", "Pages that were given a frame.")                                     \
  X(refetches, "pages", "Those that came back after leaving before all of their bytes were used.") \
  X(frame_waits, "pages", "Pages that had to wait because every frame was busy.")                  \
  X(frame_wait_ps, "ps", "The time in which some page waited for a frame.")                        \
  X(prefetches, "pages", "Pages fetched before any read asked for them.")                          \
  X(useful_prefetches, "pages", "Those that were read before they were evicted.")                  \
  X(write_backs, "pages", "Changed pages sent to the flash.")                                      \
  X(failed_write_backs, "pages", "Those that it refused.")                                         \
  X(moved_pages, "pages", "Valid pages that were rewritten to make room for them, under the OCP write rules.")

#define WARPSTACK_FLASH_MEMBER(name, unit, description) std::int64_t name = 0;

struct DeviceCounts {
  WARPSTACK_FLASH_DEVICE_COUNTERS(WARPSTACK_FLASH_MEMBER)
};

struct FrontEndCounts {
  WARPSTACK_FLASH_FRONT_END_COUNTERS(WARPSTACK_FLASH_MEMBER)
};

template <class Counts>
struct CounterDeclaration {
  std::string_view name;
  std::string_view unit;
  std::string_view description;
  std::int64_t Counts::*member;
};

#define WARPSTACK_FLASH_DECLARATION(name, unit, description) \
  CounterDeclaration<Counts>{#name, unit, description, &Counts::name},

template <class Counts>
constexpr auto declarations_of(const Counts& /*counts*/) {
  if constexpr (std::is_same_v<Counts, DeviceCounts>) {
    return std::array{WARPSTACK_FLASH_DEVICE_COUNTERS(WARPSTACK_FLASH_DECLARATION)};
  } else {
    return std::array{WARPSTACK_FLASH_FRONT_END_COUNTERS(WARPSTACK_FLASH_DECLARATION)};
  }
}

/// Adds `times` × `other` to every counter. With -1 it turns two snapshots into the counts between them.
template <class Counts>
void add_counts(Counts& counts, const Counts& other, int times = 1) {
  for (const auto& counter : declarations_of(counts)) counts.*counter.member += times * other.*counter.member;
}

}  // namespace warpstack::flash
