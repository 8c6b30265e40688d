#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace warpstack::hardware {

/// What a metric measures, which fixes our unit for it.
enum class Quantity : std::uint8_t { count, nanoseconds, megahertz, bytes, sectors };

/// The Nsight Compute metric that has the meaning of one of our counters.
struct Metric {
  std::string_view counter;
  std::string_view name;
  Quantity quantity = Quantity::count;
  /// What the details page calls it, if it is there.
  std::string_view label;
  /// For one that only comes near the counter: how it differs.
  std::string_view difference;
};

/// All that `profile` collects, in the order of its columns.
inline constexpr std::array profiled_metrics{
    Metric{"cycles", "gpc__cycles_elapsed.max", Quantity::count, "Elapsed Cycles"},
    Metric{"sm_active_cycles", "sm__cycles_active.max"},
    Metric{"duration_ns", "gpu__time_duration.sum", Quantity::nanoseconds, "Duration"},
    Metric{"warp_instructions", "smsp__inst_executed.sum", Quantity::count, "Executed Instructions"},
    Metric{"thread_instructions", "smsp__thread_inst_executed_pred_on.sum"},
    Metric{"l1_read_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", Quantity::sectors},
    Metric{"l1_read_misses", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_miss.sum", Quantity::sectors},
    Metric{"l1_write_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", Quantity::sectors},
    Metric{"l2_read_sectors", "lts__t_sectors_srcunit_tex_op_read.sum", Quantity::sectors},
    Metric{"l2_read_misses", "lts__t_sectors_srcunit_tex_op_read_lookup_miss.sum", Quantity::sectors},
    Metric{"l2_write_sectors", "lts__t_sectors_srcunit_tex_op_write.sum", Quantity::sectors},
    Metric{"l2_fabric_sectors", "lts__t_sectors_srcunit_ltcfabric.sum", Quantity::sectors},
    Metric{"dram_read_sectors", "dram__sectors_read.sum", Quantity::sectors},
    Metric{"dram_write_sectors", "dram__sectors_write.sum", Quantity::sectors},
    Metric{"shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"},
    Metric{"sm_mhz", "gpc__cycles_elapsed.avg.per_second", Quantity::megahertz, "SM Frequency"},
    Metric{"l2_mhz", "lts__cycles_elapsed.avg.per_second", Quantity::megahertz},
    Metric{"dram_mhz", "dram__cycles_elapsed.avg.per_second", Quantity::megahertz, "DRAM Frequency"},
    Metric{"shared_carveout_bytes", "launch__shared_mem_config_size", Quantity::bytes,
           "Shared Memory Configuration Size"},
};

inline constexpr std::string_view mean_of_gpcs = "the average over the GPCs, and not the most";
inline constexpr std::string_view mean_of_sms = "the average over the SMs, and not the most";

/// What other people's exports have in their place, the best first. Names without a dot are those of Nsight Compute
/// 2019 for Pascal, and of nvprof.
inline constexpr std::array other_metrics{
    Metric{"cycles", "gpc__elapsed_cycles_max"},
    Metric{"cycles", "gpc__elapsed_cycles.max"},
    Metric{"cycles", "sm__cycles_elapsed.max"},
    Metric{"cycles", "sm__elapsed_cycles_max"},
    Metric{"cycles", "gpc__cycles_elapsed.avg", Quantity::count, "", mean_of_gpcs},
    Metric{"cycles", "gpc__elapsed_cycles_avg", Quantity::count, "", mean_of_gpcs},
    Metric{"cycles", "gpc__elapsed_cycles.avg", Quantity::count, "", mean_of_gpcs},
    Metric{"cycles", "sm__cycles_elapsed.avg", Quantity::count, "", mean_of_sms},
    Metric{"cycles", "sm__elapsed_cycles_avg", Quantity::count, "", mean_of_sms},
    Metric{"sm_active_cycles", "sm__active_cycles_max"},
    Metric{"duration_ns", "gpu__time_duration", Quantity::nanoseconds},
    Metric{"duration_ns", "gpu__time_duration.max", Quantity::nanoseconds},
    Metric{"duration_ns", "gpu__time_duration.avg", Quantity::nanoseconds},
    Metric{"duration_ns", "gpu__time_duration.min", Quantity::nanoseconds},
    Metric{"warp_instructions", "sm__inst_executed.sum"},
    Metric{"warp_instructions", "smsp__inst_executed_sum"},
    Metric{"warp_instructions", "sm__inst_executed_sum"},
    Metric{"warp_instructions", "inst_executed"},
    Metric{"thread_instructions", "sm__thread_inst_executed_pred_on.sum"},
    Metric{"thread_instructions", "smsp__thread_inst_executed_not_pred_off_sum"},
    Metric{"thread_instructions", "thread_inst_executed_true"},
    Metric{"l1_read_sectors", "l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum", Quantity::sectors},
    Metric{"l1_read_sectors", "gld_transactions"},
    Metric{"l1_read_hits", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum", Quantity::sectors},
    Metric{"l1_write_sectors", "l1tex__t_bytes_pipe_lsu_mem_global_op_st.sum", Quantity::sectors},
    Metric{"l1_write_sectors", "gst_transactions"},
    Metric{"l1_write_hits", "l1tex__t_sectors_pipe_lsu_mem_global_op_st_lookup_hit.sum", Quantity::sectors},
    Metric{"l2_read_sectors", "l2_tex_read_transactions"},
    Metric{"l2_read_hits", "lts__t_sectors_srcunit_tex_op_read_lookup_hit.sum", Quantity::sectors},
    Metric{"l2_write_sectors", "l2_tex_write_transactions"},
    Metric{"dram_read_sectors", "dram__read_sectors"},
    Metric{"dram_read_sectors", "dram_read_transactions"},
    Metric{"dram_read_sectors", "dram__bytes_read.sum", Quantity::sectors},
    Metric{"dram_read_sectors", "dram__read_bytes", Quantity::sectors},
    Metric{"dram_write_sectors", "dram__write_sectors"},
    Metric{"dram_write_sectors", "dram_write_transactions"},
    Metric{"dram_write_sectors", "dram__bytes_write.sum", Quantity::sectors},
    Metric{"dram_write_sectors", "dram__write_bytes", Quantity::sectors},
    Metric{"sm_mhz", "sm__cycles_elapsed.avg.per_second", Quantity::megahertz},
    Metric{"sm_mhz", "gpc__frequency", Quantity::megahertz},
    Metric{"dram_mhz", "dram__frequency", Quantity::megahertz, "Memory Frequency"},
};

/// What a timeline samples. The sampler cannot tell L2's reads, writes and atomics apart, so `l2_sectors` is their sum.
inline constexpr std::array sampled_metrics{
    Metric{"warp_instructions", "pmsampling:sm__inst_executed_realtime.sum"},
    Metric{"l2_sectors", "pmsampling:lts__t_sectors_srcunit_tex.sum", Quantity::sectors},
    Metric{"dram_read_sectors", "pmsampling:dram__sectors_read.sum", Quantity::sectors},
    Metric{"dram_write_sectors", "pmsampling:dram__sectors_write.sum", Quantity::sectors},
};

/// Followed by the number of a sampling pass: when the GPU switched to the profiled program in that pass.
inline constexpr std::string_view context_switch_metrics = "profiler__pmsampler_ctxsw_";
inline constexpr std::string_view device_name_metric = "device__attribute_display_name";

/// Null if the profiler has no such counter.
constexpr const Metric* metric_of(std::string_view counter) {
  for (const Metric& metric : profiled_metrics) {
    if (metric.counter == counter) return &metric;
  }
  return nullptr;
}

}  // namespace warpstack::hardware
