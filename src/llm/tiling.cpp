#include "llm/tiling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "base/error.hpp"
#include "base/units.hpp"

namespace warpstack::llm {
namespace {

constexpr Count bf16_bytes = 2;
constexpr Count most_tile_rows = 128;
constexpr Count most_splits = 8;
/// What a kernel takes to start and to fill its pipeline.
constexpr double kernel_cycles = 5000;

Count power_of_two_above(Count number) { return static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(number))); }

/// A persistent grid takes no more CTAs than keep its number of rounds, so that every round is as full as the others.
Count ctas_for(Count units, Count room) { return divide_up(units, divide_up(units, room)); }

/// What each of two CTAs on an SM can have.
Count half_of_shared(const Target& target) { return (target.shared_bytes - kib) / 2; }

/// Triton counts a warp's registers as a stage, if it multiplies from them.
Count stages_within(Count room, Count stage_bytes, Count most, const Target& target) {
  constexpr Count barrier_bytes = kib;
  const Count buffers = (room - barrier_bytes) / stage_bytes;
  if (buffers < 1) throw InputError("the machine's shared memory is too small for a tile of {} bytes", stage_bytes);
  return std::min(buffers + (target.has_warp_mmas() ? 1 : 0), most);
}

/// The mean number of tiles of `rows` that one matrix needs, if its rows are drawn from a binomial distribution.
double mean_tiles(const Product::Groups& groups, Count rows) {
  if (groups.chance >= 1) return static_cast<double>(divide_up(groups.tokens, rows));
  double tiles = 0;
  double log_chance = static_cast<double>(groups.tokens) * std::log1p(-groups.chance);
  for (Count drawn = 1; drawn <= groups.tokens; ++drawn) {
    log_chance += std::log(static_cast<double>(groups.tokens - drawn + 1) / static_cast<double>(drawn) * groups.chance /
                           (1 - groups.chance));
    tiles += std::exp(log_chance) * static_cast<double>(divide_up(drawn, rows));
  }
  return tiles;
}

Count tile_rows_for(const Product& product) {
  auto rows = static_cast<double>(product.rows);
  if (const auto& groups = product.groups) {
    // Nearly every matrix should need one tile only, or its weight would be read twice.
    const double mean = static_cast<double>(groups->tokens) * groups->chance;
    rows = mean + 2 * std::sqrt(mean * (1 - groups->chance));
  }
  return std::clamp<Count>(power_of_two_above(std::llround(rows)), 16, most_tile_rows);
}

/// The tiles of rows that share a strip of the weight. The last band is padded, so it should be full.
Count band_for(Count row_tiles) {
  constexpr Count least = 8;
  constexpr Count most = 40;
  if (row_tiles <= 2 * least) return row_tiles;
  return std::ranges::min(std::views::iota(least, most + 1), {},
                          [&](Count band) { return std::pair(round_up(row_tiles, band), std::abs(band - 2 * least)); });
}

/// The columns of a tile, and the splits of its depth.
struct Division {
  Count columns = 0;
  Count splits = 1;
  /// A rough one, for choosing among divisions.
  double cycles = 0;
};

/// With few rows, memory sets the pace as soon as most SMs take part.
Division division_for_few_rows(const Product& product, Count row_tiles, Count steps, const Target& target) {
  const auto tiles = [&](Count columns) { return row_tiles * divide_up(product.columns, columns); };
  Division division{3 * tiles(128) >= 2 * target.sms && product.columns % 128 == 0 ? 128 : 64};
  // A shallow product would gain less than the kernel that adds its splits takes.
  const bool may_split = !product.groups && steps >= 16;
  for (Count more = 2; may_split && more <= most_splits && steps % more == 0; more *= 2) {
    if (more * tiles(division.columns) <= target.sms) division.splits = more;
  }
  return division;
}

Division division_for_many_rows(const Product& product, Count row_tiles, Count steps, const Target& target) {
  // In a cycle, as an H200 does them in these kernels.
  constexpr double bytes_into_sm = 60;
  constexpr double bytes_of_results = 16;
  const auto element = static_cast<double>(bytes_of(product.precision));
  const auto division_with = [&](Count columns, Count splits) {
    const auto area = static_cast<double>(most_tile_rows * columns);
    const double multiplying = area / 2 / static_cast<double>(target.tensor_rate);
    const double loading = static_cast<double>(most_tile_rows + columns) / bytes_into_sm;
    const double for_each_depth =
        element * (target.has_warp_mmas() ? multiplying + loading : std::max(multiplying, loading));
    const double unit = for_each_depth * static_cast<double>(product.depth) / static_cast<double>(splits) +
                        area * (splits > 1 ? 8 : 2) / bytes_of_results;
    const Count rounds = divide_up(row_tiles * divide_up(product.columns, columns) * splits, target.sms);
    return Division{columns, splits, static_cast<double>(rounds) * unit + (splits > 1 ? 2 : 1) * kernel_cycles};
  };
  std::vector<Division> choices;
  const bool has_room_for_widest = target.shared_bytes >= 192 * kib && !target.has_warp_mmas();
  for (Count columns = has_room_for_widest ? 256 : 128; columns >= 64; columns /= 2) {
    for (Count splits = 1; splits <= (product.groups ? 1 : most_splits); ++splits) {
      if (steps % splits == 0) choices.push_back(division_with(columns, splits));
    }
  }
  return std::ranges::min(choices, {}, &Division::cycles);
}

Count tile_depth_for(const Product& product, Count rows, const Target& target) {
  const Count element = bytes_of(product.precision);
  Count depth = (rows <= 64 ? 256 : 128) / element / (target.has_warp_mmas() ? 2 : 1);
  while (product.depth % depth != 0 && depth * element > 64) depth /= 2;
  return depth;
}

}  // namespace

std::string_view dtype_of(Precision precision) {
  constexpr std::array<std::string_view, 3> names{"bfloat16", "float8_e4m3fn", "int8"};
  return names.at(static_cast<std::size_t>(precision));
}

Count columns_in_full_rounds(const Product& product, const Target& target) {
  if (product.groups || tile_rows_for(product) < most_tile_rows) return product.columns;
  const Count row_tiles = divide_up(product.rows, most_tile_rows);
  const Count steps = divide_up(product.depth, tile_depth_for(product, most_tile_rows, target));
  const auto cycles_of = [&](Count columns) {
    Product part = product;
    part.columns = columns;
    return columns == 0 ? 0 : division_for_many_rows(part, row_tiles, steps, target).cycles;
  };
  std::vector<Count> choices{product.columns};
  for (const Count width : {256, 128}) {
    const Count full_rounds = row_tiles * (product.columns / width) / target.sms;
    if (const Count strips = full_rounds * target.sms / row_tiles; strips > 0) choices.push_back(strips * width);
  }
  return std::ranges::min(choices, {},
                          [&](Count first) { return cycles_of(first) + cycles_of(product.columns - first); });
}

Tiled tile_product(const Product& product, const Target& target) {
  const Count element = bytes_of(product.precision);
  const Count rows = tile_rows_for(product);
  const Product::Groups groups = product.groups.value_or(Product::Groups{.tokens = product.rows});
  const auto over_matrices = [&](Count tile) {
    const Count tiles = std::llround(static_cast<double>(groups.matrices) * mean_tiles(groups, tile));
    return std::clamp(tiles, divide_up(product.rows, tile), product.rows);
  };
  const Count used_matrices = over_matrices(groups.tokens);
  const Count blocks = over_matrices(rows);
  const Count band = product.groups ? 1 : band_for(blocks);
  const Count depth = tile_depth_for(product, rows, target);
  const Count all_steps = divide_up(product.depth, depth);
  const Division division = rows < most_tile_rows ? division_for_few_rows(product, blocks, all_steps, target)
                                                  : division_for_many_rows(product, blocks, all_steps, target);
  const Count columns = division.columns;
  const Count splits = division.splits;
  const Count tiles = round_up(blocks, band) * divide_up(product.columns, columns);
  // Warps that load their own operands leave the tensor cores idle meanwhile, and a second CTA fills these gaps.
  const bool are_two = target.has_warp_mmas() && rows == most_tile_rows;
  const Count ctas = are_two ? std::min(tiles * splits, 2 * target.sms) : ctas_for(tiles * splits, target.sms);
  // A flattened loop fetches the next tile while it stores the last, for which it needs shared memory of its own.
  const bool flattens = !are_two && tiles * splits > ctas;
  const Count stage_bytes = (rows + columns) * depth * element;
  const Count room =
      are_two ? half_of_shared(target) : target.shared_bytes - (flattens ? std::min(32 * kib, 4 * rows * columns) : 0);
  // More stages for two would leave too little of L1, in which asynchronous copies hold their lines.
  const Count stages = stages_within(room, stage_bytes, are_two ? 4 : 8, target);

  const auto launch = [=](Count units, Count steps) {
    const Count strips = divide_up(units, band * splits);
    const Count bands = divide_up(strips, divide_up(product.columns, columns));
    Launch::Arguments arguments{
        {"ctas", ctas},
        {"units", units},
        {"steps", steps},
        {"tokens", product.groups ? product.rows : std::min(product.rows, bands * band * rows)},
        {"columns", product.groups ? product.columns : std::min(product.columns, strips * columns)},
        {"tile_rows", rows},
        {"tile_columns", columns},
        {"tile_depth", depth},
        {"splits", splits},
        {"band", band},
        {"warps", columns == 256 && !target.has_tensor_memory() ? 8 : 4},
        {"stages", stages},
        {"flatten", flattens ? 1 : 0},
        {"ordered", target.is_ordered ? 1 : 0},
        {"dtype", dtype_of(product.precision)},
        {"out_dtype", splits > 1 ? "float32" : dtype_of(product.result)}};
    if (product.groups) {
      arguments.insert(arguments.end(),
                       {{"matrices", groups.matrices}, {"used_matrices", used_matrices}, {"blocks", blocks}});
    }
    return Launch{"linear", std::move(arguments)};
  };
  return {{.launch = launch,
           .units = tiles * splits,
           .units_per_round = ctas,
           .steps = all_steps / splits,
           .least_steps = stages,
           .step_effort = stage_bytes,
           .tensor_bytes = groups.matrices * product.depth * product.columns * element,
           .used_share = static_cast<double>(used_matrices) / static_cast<double>(groups.matrices),
           .input_bytes = product.rows * product.depth * element,
           .output_bytes = product.rows * product.columns * (splits > 1 ? 4 * splits : bytes_of(product.result))},
          splits,
          rows};
}

Tiled tile_cache_attention(const Attention& attention, const Target& target) {
  const Count group = attention.heads / attention.kv_heads;
  const Count tile_heads = std::clamp<Count>(power_of_two_above(group), 8, 32);
  const Count page_bytes =
      page_tokens * (attention.size + (attention.extra > 0 ? attention.extra : attention.size)) * 2;
  const Count query_bytes = tile_heads * (attention.size + attention.extra + 2 * page_tokens) * bf16_bytes;
  const Count unsplit = attention.sequences * attention.kv_heads * divide_up(group, tile_heads);
  const Count pages = divide_up(attention.context, page_tokens);
  const auto time_with = [&](Count splits) {
    // In steps: filling the pipeline for each unit, and the kernel that joins the splits.
    constexpr Count start = 2;
    constexpr Count join = 3;
    return divide_up(unsplit * splits, target.sms) * (divide_up(pages, splits) + start) + (splits > 1 ? join : 0);
  };
  constexpr Count most_parts = 64;
  const Count splits = std::ranges::min(std::views::iota(Count{1}, std::min(pages, most_parts) + 1), {}, time_with);
  // A second CTA keeps the SM's loads going while the first starts its next unit.
  const bool has_room_for_two = half_of_shared(target) >= 3 * page_bytes + query_bytes + kib;
  const bool are_two = has_room_for_two && unsplit * splits > target.sms;
  const Count stages =
      stages_within((are_two ? half_of_shared(target) : target.shared_bytes) - query_bytes, page_bytes, 5, target);
  const Count ctas = ctas_for(unsplit * splits, (are_two ? 2 : 1) * target.sms);

  const auto launch = [=](Count units, Count steps) {
    return Launch{"attend_to_cache",
                  {{"ctas", ctas},
                   {"units", units},
                   {"steps", steps},
                   {"splits", splits},
                   {"context", std::min(attention.context, splits * steps * page_tokens)},
                   {"page_tokens", page_tokens},
                   {"kv_heads", attention.kv_heads},
                   {"group", group},
                   {"tile_heads", tile_heads},
                   {"size", attention.size},
                   {"extra", attention.extra},
                   {"warps", 4},
                   {"stages", stages},
                   {"ordered", target.is_ordered ? 1 : 0},
                   {"out_dtype", splits > 1 ? "float32" : dtype_of(attention.result)}}};
  };
  const Count rows = attention.sequences * attention.heads;
  return {{.launch = launch,
           .units = unsplit * splits,
           .units_per_round = ctas,
           .steps = divide_up(pages, splits),
           .least_steps = stages,
           .step_effort = page_bytes,
           .tensor_bytes = attention.sequences * pages * attention.kv_heads * page_bytes,
           .input_bytes = rows * (attention.size + attention.extra) * bf16_bytes,
           .output_bytes = rows * attention.size * (splits > 1 ? 4 * splits : bytes_of(attention.result))},
          splits};
}

Operator tile_prompt_attention(const Attention& attention, const Target& target) {
  // The queries of a unit, and the keys of a step.
  const Count block = target.has(isa::Feature::warpgroup_mma) || attention.size > 128 ? 64 : 128;
  const Count query_row = (attention.size + attention.extra) * bf16_bytes;
  const Count key_row = query_row + attention.size * bf16_bytes;
  Count keys = target.has_tensor_memory() ? 64 : block;
  while (keys > 32 && block * query_row + keys * key_row + 8 * kib > target.shared_bytes) keys /= 2;
  const Count query_bytes = block * query_row;
  const Count stage_bytes = keys * key_row;
  const Count warps = target.has_warp_mmas() ? block / 16 : 4;
  // With two CTAs on an SM, one multiplies while the other does its softmax.
  const bool are_two = warps == 4 && half_of_shared(target) >= query_bytes + 2 * stage_bytes + kib;
  const Count stages = stages_within((are_two ? half_of_shared(target) : target.shared_bytes) - query_bytes,
                                     stage_bytes, target.has_warp_mmas() ? 2 : 3, target);
  const Count blocks = divide_up(attention.context, block);
  const Count all_units = attention.sequences * attention.heads * divide_up<Count>(blocks, 2);
  const Count ctas = ctas_for(all_units, (are_two ? 2 : 1) * target.sms);
  const auto launch = [=](Count units, Count steps) {
    return Launch{"attend_to_prompt",
                  {{"ctas", ctas},
                   {"units", units},
                   {"steps", steps},
                   {"block", block},
                   {"keys", keys},
                   {"one_loop", target.has_tensor_memory() ? 1 : 0},
                   {"heads", attention.heads},
                   {"group", attention.heads / attention.kv_heads},
                   {"size", attention.size},
                   {"extra", attention.extra},
                   {"warps", warps},
                   {"stages", stages},
                   {"out_dtype", dtype_of(attention.result)}}};
  };
  const Count tokens = attention.sequences * attention.context;
  const Count width = attention.heads * (attention.size + attention.extra) + 2 * attention.kv_heads * attention.size;
  return {.launch = launch,
          .units = all_units,
          .units_per_round = ctas,
          .steps = blocks + 1,
          // A unit's two blocks of queries share its steps.
          .least_steps = 5,
          .step_effort = 16 * block * block,
          .input_bytes = tokens * width * bf16_bytes,
          .output_bytes = tokens * attention.heads * attention.size * bytes_of(attention.result)};
}

}  // namespace warpstack::llm
