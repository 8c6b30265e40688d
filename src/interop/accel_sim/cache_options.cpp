// L1 with shared memory, the caches of code and constants, and L2.
#include <algorithm>
#include <cmath>
#include <utility>

#include "interop/accel_sim/draft.hpp"

namespace warpstack::interop::accel_sim {
namespace {

/// A value such as `S:32:128:24,L:B:m:L:P,A:192:4,32:0,32`. Before GPGPU-Sim 4 it had no kind in front.
class CacheOption {
 public:
  enum Group : std::uint8_t { shape, policies, mshrs, miss_queue, port };

  CacheOption(Options& options, const Option& option)
      : options_(options), option_(option), groups_(split(option.value, ",")) {
    std::vector<std::string_view> sizes = split(text(shape), ":");
    if (sizes.size() == 3) sizes.insert(sizes.begin(), "N");
    if (sizes.size() != 4) option.refuse("a cache such as S:32:128:24,L:B:m:L:P,A:192:4,32:0,32");
    has_sectors = sizes[0] == "S";
    line_size = sizes[2];
    ways = sizes[3];
    bytes = option.number_in(sizes[1]) * option.number_in(line_size) * option.number_in(ways);
  }

  /// Empty if the value ends before it.
  [[nodiscard]] std::string_view text(Group group) const { return group < groups_.size() ? groups_[group] : ""; }
  [[nodiscard]] std::string_view field(Group group, std::size_t n) const {
    const std::vector<std::string_view> fields = split(text(group), ":");
    return n < fields.size() ? fields[n] : "";
  }
  [[nodiscard]] double kibibytes() const { return std::ceil(bytes / kib); }

  void ignore(std::string_view name, std::string_view value) const {
    if (!value.empty()) options_.ignore(option_, name, value);
  }
  /// Gives the cache `level`, such as `l1`, what L1 and L2 have in common.
  void translate_as(const std::string& level, Draft& draft) const {
    ignore("line size", line_size);
    ignore("allocation", field(policies, 2));
    ignore("merged misses", field(mshrs, 2));
    ignore("miss queue", text(miss_queue));
    // More ways than the model has become more sets.
    if (option_.number_in(ways) > gpu::most_ways) ignore("associativity", ways);
    draft.set(level + ".ways", std::min<double>(option_.number_in(ways), gpu::most_ways), option_);
    if (const std::string_view entries = field(mshrs, 1); !entries.empty())
      draft.set(level + ".mshrs", option_.number_in(entries), option_);
    const std::string_view replacement = field(policies, 0);
    if (replacement != "L" && replacement != "F") return ignore("replacement", replacement);
    draft.give(level + ".replacement", std::string(replacement == "L" ? "lru" : "fifo"), option_);
  }

  bool has_sectors = false;
  std::string_view line_size;
  std::string_view ways;
  double bytes = 0;

 private:
  Options& options_;
  const Option& option_;
  std::vector<std::string_view> groups_;
};

void translate_flag(Draft& draft, const std::string& name, const std::string& key) {
  if (const Option* option = draft.options.take(name)) draft.give(key, option->integer() != 0, *option);
}

void give_carveouts(Draft& draft, const std::vector<double>& sizes, const Option& from) {
  draft.give("shared.carveouts", std::vector<std::int64_t>(sizes.begin(), sizes.end()), from);
  // Accel-Sim takes none for the system, so a kernel that fits there must fit here.
  draft.set("shared.reserved", 0, from);
}

/// L1 gets what shared memory leaves. `shared` is the most that CTAs may have.
void translate_unified_size(Draft& draft, const Option* shared) {
  draft.set_from("l1.size", "-gpgpu_unified_l1d_size");
  const Option* choices = draft.options.take("-gpgpu_shmem_option");
  if (choices == nullptr && shared == nullptr) return;
  const std::vector<int>& base_sizes = draft.base.shared.carveouts;
  std::vector<double> sizes =
      choices != nullptr ? choices->numbers(1) : std::vector<double>(base_sizes.begin(), base_sizes.end());
  std::ranges::sort(sizes);
  if (shared != nullptr) {
    const double most = std::ceil(shared->integer() / kib);
    std::erase_if(sizes, [&](double size) { return size >= most; });
    sizes.push_back(most);
  }
  give_carveouts(draft, sizes, choices != nullptr ? *choices : *shared);
}

/// `cache` is null for no L1 too.
void translate_fixed_sizes(Draft& draft, const Option* shared, const Option* cache) {
  if (shared == nullptr && cache == nullptr) return;
  const double base_shared = draft.base.shared.carveouts.back();
  const double shared_size = shared != nullptr ? std::ceil(shared->integer() / kib) : base_shared;
  give_carveouts(draft, {shared_size}, shared != nullptr ? *shared : *cache);
  if (cache == nullptr) return draft.set("l1.size", shared_size + draft.base.l1.size - base_shared, *shared);
  draft.set("l1.size", shared_size + CacheOption(draft.options, *cache).kibibytes(), *cache);
}

void translate_l1_policies(Draft& draft, const Option& option) {
  const CacheOption l1(draft.options, option);
  l1.translate_as("l1", draft);
  l1.ignore("set index", l1.field(CacheOption::policies, 4));
  l1.ignore("kind", l1.has_sectors ? "S" : "N");
  l1.ignore("port width", l1.text(CacheOption::port));
  draft.set_as_in_accel_sim("l1.write_merge_window", 0);
  // A whole line takes two credits.
  if (const std::string_view entries = l1.field(CacheOption::mshrs, 1); !entries.empty())
    draft.set("l1.read_credits", 2 * option.number_in(entries), option);

  const std::string_view writes = l1.field(CacheOption::policies, 1);
  if (writes == "E" || writes == "L") return draft.give("l1.write_policy", std::string("evict"), option);
  l1.ignore("write policy", writes);
  const bool allocates = l1.field(CacheOption::policies, 3) != "N";
  draft.give("l1.write_policy", std::string(allocates ? "allocate" : "no_allocate"), option);
}

void translate_fetch(Draft& draft) {
  constexpr double constant_line_bytes = 64;
  translate_flag(draft, "-gpgpu_perfect_inst_const_cache", "ideal.fetch");
  if (const Option* code = draft.options.take("-gpgpu_cache:il1"))
    draft.set("fetch.code_size", CacheOption(draft.options, *code).kibibytes(), *code);
  if (const Option* constants = draft.options.take("-gpgpu_const_cache:l1")) {
    const double bytes = CacheOption(draft.options, *constants).bytes;
    draft.set("fetch.constant_lines", std::ceil(bytes / constant_line_bytes), *constants);
  }
}

void translate_slice(Draft& draft, const Option& option) {
  const CacheOption slice(draft.options, option);
  slice.translate_as("l2", draft);
  slice.ignore("write policy", slice.field(CacheOption::policies, 1));
  slice.ignore("write allocation", slice.field(CacheOption::policies, 3));
  draft.set("l2.slice_size", slice.kibibytes(), option);
  draft.set_as_in_accel_sim("l2.dirty_ways", gpu::most_ways);
  draft.set("l2.fetch_sectors", slice.has_sectors ? 1 : sectors_per_line, option);
  const std::string_view port = slice.text(CacheOption::port);
  for (const char* key : {"l2.read_width", "l2.write_width"})
    draft.set(key, option.number_in(port.empty() ? slice.line_size : port), option);
}

/// One map chooses both slice and set here, so it is linear only if Accel-Sim hashes neither. `cache` may be null.
void translate_hashes(Draft& draft, const Option* cache) {
  const Option* slices = draft.options.take("-gpgpu_memory_partition_indexing");
  const std::string_view sets =
      cache != nullptr ? CacheOption(draft.options, *cache).field(CacheOption::policies, 4) : "";
  if (slices != nullptr && slices->integer() == 0 && (sets.empty() || sets == "L"))
    return draft.give("l2.address_map", std::string("linear"), *slices);
  if (!sets.empty()) draft.options.ignore(*cache, "set index", sets);
  if (slices == nullptr) return;
  draft.give("l2.address_map", std::string("hashed"), *slices);
  draft.options.ignore(*slices);
}

void translate_slices(Draft& draft) {
  Options& options = draft.options;
  draft.set_as_in_accel_sim("l2.partitions", 1);
  const Option* channels = options.take("-gpgpu_n_mem");
  const Option* each = options.take("-gpgpu_n_sub_partition_per_mchannel");
  if (channels != nullptr || each != nullptr) {
    const Option& from = channels != nullptr ? *channels : *each;
    const double slices = (channels != nullptr ? channels->integer(1) : divide_up(draft.base.l2.slices, 2)) *
                          (each != nullptr ? each->integer(1) : 2);
    for (const char* key : {"l2.slices", "dram.channels"}) draft.set(key, slices, from);
    if (std::fmod(slices, 2) != 0) draft.set("l2.partitions", 1, from);
  }
  draft.set_from("l2.partitions", "-gpgpu_n_chiplet_partition");
  draft.set_latency_from("l2.fabric_latency", "-inter_chiplet_queue_latency");
}

}  // namespace

void translate_l1(Draft& draft) {
  Options& options = draft.options;
  draft.set_from("shared.banks", "-gpgpu_shmem_num_banks");
  draft.set_latency_from("shared.latency", "-gpgpu_smem_latency");
  // A miss passes through the same pipeline.
  for (const char* key : {"l1.latency", "l1.fill_latency"}) draft.set_latency_from(key, "-gpgpu_l1_latency");
  translate_flag(draft, "-gpgpu_flush_l1_cache", "l1.flush");
  if (const Option* skips = options.take("-gpgpu_gmem_skip_L1D"))
    draft.give("l1.bypass", std::string(skips->integer() != 0 ? "global" : "none"), *skips);

  const Option* cache = options.take("-gpgpu_cache:dl1");
  if (cache != nullptr && cache->value == "none") {
    draft.give("l1.bypass", std::string("all"), *cache);
    cache = nullptr;
  }
  if (cache != nullptr) translate_l1_policies(draft, *cache);
  const Option* shared = options.take("-gpgpu_shmem_size");
  const bool adapts_by_default = options.files().empty() && cache == nullptr;
  if (options.integer("-gpgpu_adaptive_cache_config", adapts_by_default ? 1 : 0) != 0) {
    translate_unified_size(draft, shared);
  } else {
    translate_fixed_sizes(draft, shared, cache);
  }
  translate_fetch(draft);
}

void translate_l2(Draft& draft) {
  Options& options = draft.options;
  translate_slices(draft);
  const Option* cache = options.take("-gpgpu_cache:dl2");
  if (cache != nullptr && cache->value == "none") options.ignore(*std::exchange(cache, nullptr));
  if (cache != nullptr) translate_slice(draft, *cache);
  translate_hashes(draft, cache);
  translate_flag(draft, "-gpgpu_perf_sim_memcpy", "l2.keeps_copies");
  translate_flag(draft, "-l2_ideal", "ideal.l2");

  constexpr double usual_merged_reads = 4;
  draft.set_as_in_accel_sim("l2.merged_reads", 1);
  const double most = options.integer("-gpgpu_lrc_max_merged", usual_merged_reads, 1);
  if (const Option* merges = options.take("-gpgpu_lrc_enabled")) {
    draft.set("l2.merged_reads", merges->integer() == 0 ? 1 : most, *merges);
  } else if (!draft.is_own_gpu) {
    draft.set_from("l2.merged_reads", "-gpgpu_lrc_max_merged");
  }
}

}  // namespace warpstack::interop::accel_sim
