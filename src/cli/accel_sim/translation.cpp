#include "cli/accel_sim/translation.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "gpu/machines.hpp"

namespace warpstack::cli::accel_sim {
namespace {

struct Counterpart {
  const char* option;
  const char* key;
};

/// Options with the same meaning and unit as a parameter.
constexpr std::array same_numbers{
    Counterpart{"-gpgpu_shader_cta", "sm.ctas"},
    Counterpart{"-gpgpu_shader_registers", "sm.registers"},
    Counterpart{"-gpgpu_num_sched_per_core", "sm.sub_cores"},
    Counterpart{"-gpgpu_shmem_num_banks", "shared.banks"},
    Counterpart{"-gpgpu_smem_latency", "shared.latency"},
    Counterpart{"-gpgpu_l1_latency", "l1.latency"},
    Counterpart{"-gpgpu_n_chiplet_partition", "l2.partitions"},
};

/// Options of the form `latency,interval`, and their pipes.
constexpr std::array timed_pipes{
    Counterpart{"-trace_opcode_latency_initiation_int", "pipes.integer"},
    Counterpart{"-trace_opcode_latency_initiation_int", "pipes.integer_multiply"},
    Counterpart{"-trace_opcode_latency_initiation_sp", "pipes.fp32"},
    Counterpart{"-trace_opcode_latency_initiation_dp", "pipes.fp64"},
    Counterpart{"-trace_opcode_latency_initiation_sfu", "pipes.special_function"},
    Counterpart{"-trace_opcode_latency_initiation_spec_op_2", "pipes.texture"},
};

/// The items of `-gpgpu_dram_timing_opt`, in the order of its form without names. Some have no counterpart.
constexpr std::array dram_timings{
    Counterpart{"nbk", "dram.banks"},
    Counterpart{"CCD", nullptr},
    Counterpart{"RRD", "dram.activate_gap"},
    Counterpart{"RCD", "dram.activate"},
    Counterpart{"RAS", "dram.row_active"},
    Counterpart{"RP", "dram.precharge"},
    Counterpart{"RC", nullptr},
    Counterpart{"CL", nullptr},
    Counterpart{"WL", nullptr},
    Counterpart{"CDLR", "dram.write_to_read"},
    Counterpart{"WR", "dram.write_recovery"},
};

/// From `kind:sets:line:ways,policies,misses,queue[,port]`.
struct CacheShape {
  double kibibytes = 0;
  double ways = 0;
  double port_bytes = 0;

  explicit CacheShape(const Option& option) {
    const std::vector<std::string_view> groups = parts_of(option.value, ",");
    const std::vector<std::string_view> shape = parts_of(groups.empty() ? "" : groups[0], ":");
    if (shape.size() != 4) option.refuse("a cache such as S:32:128:24,L:B:m:L:P,A:192:4,32:0,32");
    const double line_bytes = option.number_in(shape[2]);
    ways = option.number_in(shape[3]);
    kibibytes = std::ceil(option.number_in(shape[1]) * line_bytes * ways / kib);
    port_bytes = groups.size() > 4 ? option.number_in(groups[4]) : line_bytes;
  }
};

class Translator {
 public:
  Translator(Options& options, const gpu::Settings& base) : options_(options), base_(base) {}

  GivenValues run() {
    for (const auto& [name, key] : same_numbers) {
      if (const Option* option = options_.take(name)) set(key, option->integer(1), *option);
    }
    translate_clocks();
    translate_chip();
    translate_launches();
    translate_sm();
    translate_pipes();
    translate_l1();
    translate_l2();
    translate_dram_bus();
    translate_dram_timing();
    return std::move(values_);
  }

 private:
  void give(const std::string& key, ParameterValue value, const Option& from) {
    values_[key] = {std::move(value), from.describe(), "Accel-Sim's " + from.name};
  }
  void set(const std::string& key, double number, const Option& from) {
    give(key, std::round(number * 1e3) / 1e3, from);
  }

  /// What a number will be, by the options so far or else by the base machine.
  [[nodiscard]] double current(const std::string& key) const {
    const auto given = values_.find(key);
    const ParameterValue& value = given != values_.end()
                                      ? given->second.value
                                      : std::ranges::find(base_.in.declared(), key, &Parameter::key)->given.value;
    const auto* whole = std::get_if<std::int64_t>(&value);
    return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(value);
  }
  [[nodiscard]] double nanoseconds(double sm_cycles) const { return sm_cycles * 1e3 / current("sm.clock"); }

  const Option* take_cache(const std::string& name) {
    const Option* option = options_.take(name);
    if (option == nullptr || option->value != "none") return option;
    options_.give_back(*option);
    return nullptr;
  }

  void translate_clocks() {
    clocks_ = options_.take("-gpgpu_clock_domains");
    if (clocks_ == nullptr) return;
    const std::vector<double> megahertz = clocks_->numbers(4);
    if (std::ranges::min(megahertz) < 1) clocks_->refuse("four clocks in MHz");
    set("sm.clock", megahertz[0], *clocks_);
    set("l2.clock", megahertz[2], *clocks_);
    dram_megahertz_ = megahertz[3];
    set("l2.fabric_latency", std::ceil(current("l2.fabric_latency") * megahertz[2] / base_.l2.clock), *clocks_);
  }

  /// Accel-Sim has no GPCs, so its SMs are spread evenly over as many as the base machine would need.
  void translate_chip() {
    if (const Option* major = options_.take("-gpgpu_compute_capability_major")) {
      set("architecture", 10 * major->integer(1) + options_.integer("-gpgpu_compute_capability_minor", 0), *major);
    }
    const Option* nodes = options_.take("-gpgpu_n_clusters");
    if (nodes == nullptr) return;
    constexpr double most_sms = 4096;
    constexpr std::int64_t most_gpcs = 64;
    const double all = nodes->integer(1) * options_.integer("-gpgpu_n_cores_per_cluster", 1, 1);
    if (all > most_sms) nodes->refuse("few enough for at most 4096 SMs");
    const auto sms = static_cast<std::int64_t>(all);
    if (sms == base_.sms())
      return give("gpc_sizes", std::vector<std::int64_t>(base_.gpc_sizes.begin(), base_.gpc_sizes.end()), *nodes);
    const std::int64_t gpcs = std::min(divide_up<std::int64_t>(sms, std::ranges::max(base_.gpc_sizes)), most_gpcs);
    std::vector<std::int64_t> sizes(gpcs, sms / gpcs);
    std::for_each_n(sizes.begin(), sms % gpcs, [](std::int64_t& size) { ++size; });
    give("gpc_sizes", sizes, *nodes);
  }

  void translate_launches() {
    if (const Option* latency = options_.take("-gpgpu_kernel_launch_latency")) {
      for (const char* key : {"launch.stream", "launch.graph", "launch.profiled"}) {
        set(key, nanoseconds(latency->integer()), *latency);
      }
    }
    // Unless it is told otherwise, Accel-Sim runs one kernel at a time.
    const Option serial{.name = "-gpgpu_concurrent_kernel_sm", .value = "0"};
    const Option* overlap = options_.take(serial.name);
    if (overlap == nullptr) overlap = &serial;
    const double most = current("launch.concurrent_kernels");
    const double window = options_.integer("-gpgpu_max_concurrent_kernel", most, 1);
    if (overlap != &serial || !options_.files().empty()) {
      set("launch.concurrent_kernels", overlap->integer() == 0 ? 1 : std::min(window, most), *overlap);
    }
  }

  void translate_sm() {
    if (const Option* threads = options_.take("-gpgpu_shader_core_pipeline")) {
      const std::vector<double> shape = threads->numbers(2);
      if (shape[1] != trace::warp_size) threads->refuse("THREADS:32");
      set("sm.warps", std::floor(shape[0] / shape[1]), *threads);
    }
    const Option* scheduler = options_.take("-gpgpu_scheduler");
    if (scheduler == nullptr) return;
    if (scheduler->value != "lrr" && scheduler->value != "gto") return options_.give_back(*scheduler);
    give("sm.scheduler", std::string(scheduler->value == "lrr" ? "round_robin" : "greedy_oldest"), *scheduler);
  }

  void translate_pipes() {
    for (const auto& [name, pipe] : timed_pipes) {
      const Option* option = options_.take(name);
      if (option == nullptr) continue;
      const std::vector<double> timing = option->numbers(2);
      set(std::string(pipe) + ".latency", timing[0], *option);
      set(std::string(pipe) + ".interval", timing[1], *option);
      if (std::string_view(pipe) != "pipes.fp32") continue;
      // Accel-Sim has one FP32 unit in a sub-core. One that takes a warp every cycle stands for two pipes.
      set("pipes.fp32_pipes", timing[1] == 1 ? 2 : 1, *option);
      if (timing[1] == 1) set("pipes.fp32.interval", 2, *option);
    }
    if (const Option* branch = options_.take("-trace_opcode_latency_initiation_spec_op_1")) {
      set("sm.branch_latency", branch->numbers(2)[0], *branch);
    }
  }

  void translate_l1() {
    if (options_.integer("-gpgpu_adaptive_cache_config", options_.files().empty() ? 1 : 0) != 0) {
      if (const Option* size = options_.take("-gpgpu_unified_l1d_size")) set("l1.size", size->integer(1), *size);
      if (const Option* choices = options_.take("-gpgpu_shmem_option")) {
        const std::vector<double> sizes = choices->numbers(1);
        give("shared.carveouts", std::vector<std::int64_t>(sizes.begin(), sizes.end()), *choices);
        reserve_no_shared_memory(*choices);
      }
      return;
    }
    const Option* shared = options_.take("-gpgpu_shmem_size");
    if (shared == nullptr) return;
    const double shared_size = std::ceil(shared->integer() / kib);
    give("shared.carveouts", std::vector{static_cast<std::int64_t>(shared_size)}, *shared);
    reserve_no_shared_memory(*shared);
    const Option* cache = take_cache("-gpgpu_cache:dl1");
    if (cache != nullptr) set("l1.size", shared_size + CacheShape(*cache).kibibytes, *cache);
  }

  /// Accel-Sim takes none for the system, so a kernel that fits there must fit here.
  void reserve_no_shared_memory(const Option& from) { set("shared.reserved", 0, from); }

  void translate_l2() {
    if (const Option* channels = options_.take("-gpgpu_n_mem")) {
      const double slices = channels->integer(1) * slices_per_channel();
      set("l2.slices", slices, *channels);
      if (std::fmod(slices, 2) != 0 && !values_.contains("l2.partitions")) set("l2.partitions", 1, *channels);
    }
    if (const Option* cache = take_cache("-gpgpu_cache:dl2")) {
      constexpr double most_ways = 16;
      const CacheShape shape(*cache);
      set("l2.slice_size", shape.kibibytes, *cache);
      set("l2.ways", std::min(shape.ways, most_ways), *cache);
      set("l2.read_width", shape.port_bytes, *cache);
      set("l2.write_width", shape.port_bytes, *cache);
    }
    if (const Option* merges = options_.take("-gpgpu_lrc_enabled")) {
      const double most = options_.integer("-gpgpu_lrc_max_merged", current("l2.merged_reads"), 1);
      set("l2.merged_reads", merges->integer() == 0 ? 1 : most, *merges);
    }
    translate_l2_latency();
  }

  /// Accel-Sim has one delay for the way to a slice, the look-up and the way back. Without it, they keep their time.
  void translate_l2_latency() {
    constexpr std::array keys{"interconnect.request_latency", "l2.latency", "interconnect.reply_latency"};
    const Option* delay = options_.take("-gpgpu_l2_rop_latency");
    if (delay == nullptr && clocks_ == nullptr) return;
    double base_cycles = 0;
    for (const char* key : keys) base_cycles += current(key);
    const double time = delay != nullptr ? nanoseconds(delay->integer()) : base_cycles * 1e3 / base_.l2.clock;
    const double scale = time * current("l2.clock") / 1e3 / base_cycles;
    for (const char* key : keys)
      set(key, std::max(std::round(current(key) * scale), 1.0), delay != nullptr ? *delay : *clocks_);
  }

  double slices_per_channel() { return options_.integer("-gpgpu_n_sub_partition_per_mchannel", 2, 1); }
  bool has_simple_dram() { return options_.integer("-gpgpu_simple_dram_model", 0) != 0; }

  /// Here each slice has a channel of its own, so one of Accel-Sim's is split among its slices.
  void translate_dram_bus() {
    if (const Option* width = options_.take("-gpgpu_dram_buswidth")) {
      const double bits =
          8 * width->integer(1) * options_.integer("-gpgpu_n_mem_per_ctrlr", 1, 1) / slices_per_channel();
      const double buses = bits >= 2 * current("dram.bus_width") ? current("dram.pseudo_channels") : 1;
      set("dram.pseudo_channels", buses, *width);
      set("dram.bus_width", std::floor(bits / buses), *width);
    }
    if (clocks_ == nullptr) return;
    // The simple model moves a whole burst in each clock.
    const double beats = has_simple_dram() ? options_.integer("-gpgpu_dram_burst_length", 4, 1) *
                                                 options_.integer("-gpgpu_simple_dram_clock_multiplier", 1, 1)
                                           : options_.integer("-dram_data_command_freq_ratio", 2, 1);
    set("dram.clock", dram_megahertz_ * beats / 2, *clocks_);
  }

  void translate_dram_timing() {
    const Option* timing = has_simple_dram() || clocks_ == nullptr ? nullptr : options_.take("-gpgpu_dram_timing_opt");
    double read_latency = 0;
    const std::vector<std::string_view> items = parts_of(timing == nullptr ? std::string_view() : timing->value, ": ");
    for (std::size_t n = 0; n < items.size(); ++n) {
      const std::size_t equals = items[n].find('=');
      const bool is_named = equals != std::string_view::npos;
      const auto* const item = is_named
                                   ? std::ranges::find(dram_timings, items[n].substr(0, equals), &Counterpart::option)
                                   : dram_timings.begin() + std::min(n, dram_timings.size());
      if (item == dram_timings.end()) continue;
      const double number = timing->number_in(items[n].substr(is_named ? equals + 1 : 0));
      const double time = number * 1e3 / dram_megahertz_;
      if (std::string_view(item->option) == "CL") read_latency = time;
      if (item->key != nullptr) set(item->key, item == dram_timings.begin() ? number : time, *timing);
    }
    if (const Option* latency = options_.take("-dram_latency")) {
      set("dram.latency", std::max(nanoseconds(latency->integer()) + read_latency, 1.0), *latency);
    }
  }

  Options& options_;
  const gpu::Settings& base_;
  GivenValues values_;
  const Option* clocks_ = nullptr;
  double dram_megahertz_ = 0;
};

}  // namespace

std::string nearest_machine(Options& options) {
  const double major = options.integer("-gpgpu_compute_capability_major", 9, 1);
  if (major >= 9) return std::string(gpu::default_machine);
  return major == 8 ? "a100" : "v100";
}

GivenValues translate(Options& options, const gpu::Settings& base) { return Translator(options, base).run(); }

}  // namespace warpstack::cli::accel_sim
