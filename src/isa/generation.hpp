#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "isa/instruction.hpp"
#include "isa/occupancy.hpp"
#include "isa/word.hpp"

namespace warpstack::isa {

/// Those whose opcodes the opcode table covers, as 10 × major + minor. Not all have a `Generation`.
inline constexpr std::array known_architectures{30U, 32U, 35U, 37U, 50U, 52U, 53U, 60U, 61U,  62U,
                                                70U, 72U, 75U, 80U, 86U, 87U, 89U, 90U, 100U, 120U};
/// Before Volta, control words stand between the instructions, so PCs are not evenly spaced.
constexpr bool has_inline_control_bits(std::uint32_t architecture) { return architecture >= 70; }
/// A card also runs the code of earlier chips with its major number.
constexpr bool runs_code_of(std::uint32_t card, std::uint32_t code) { return code <= card && code / 10 == card / 10; }

/// The most of any generation that has a table.
inline constexpr std::size_t max_uniform_registers = 80;

/// Where a word holds a distance from the next instruction, which must change when the word moves.
struct DistanceField {
  /// The distance's low bits, and the rest.
  BitField low;
  BitField high;
  int unit_bytes = 1;

  /// In units, with no sign.
  [[nodiscard]] std::uint64_t get(Word word) const { return word.get(high) << low.width | word.get(low); }
  /// The word that reaches the same place from `bytes` further on.
  [[nodiscard]] Word moved(Word word, std::int64_t bytes) const {
    const std::uint64_t distance = get(word) - static_cast<std::uint64_t>(bytes / unit_bytes);
    return word.with(low, distance).with(high, distance >> low.width);
  }
};

struct RelativeOpcode {
  Op op = Op::unknown;
  DistanceField distance;
  /// One that the opcode must have too.
  std::optional<Mod> modifier;
};

/// How an instruction that names a uniform register is written without one. A memory access then has the default
/// cache policy.
struct PlainForm {
  Op op = Op::unknown;
  std::uint16_t opcode = 0;
  /// The bits to clear.
  Word unused;
  /// Where the offset of the address and the register of the data go, if they move.
  BitField offset, data;
};

/// Everything about machine code that differs between GPU generations.
struct Generation {
  /// 10 × major + minor.
  std::uint32_t architecture = 0;
  /// What `nvdisasm --binary` calls it.
  std::string_view name;
  /// What follows `sm_` in nvcc's name for it, with all its instructions.
  std::string_view nvcc_target;
  /// Otherwise its probes have only been disassembled and executed on a CPU.
  bool was_run_on_a_card = false;
  /// The number of URZ, which is above the last uniform register.
  std::uint16_t zero_uniform = 0;
  /// Where a kernel's own shared memory starts. The part that the system reserves lies before it, or else after it.
  std::uint32_t first_shared_address = 0;
  bool has_variable_fp64_latency = false;
  SmLimits sm;

  struct ControlFields {
    BitField stall, keep_warp, write_counter, read_counter, wait_mask, reuse_mask;
  } control;

  struct OperandFields {
    BitField guard, result, a, b, c, immediate;
    BitField predicate_result, predicate_source, uniform_predicate_source;
    BitField address_offset, constant_offset, special_register, comparison, truth_table;
    BitField access_size, scope;
    BitField opcode, is_signed, barrier, moved_barrier;
    /// Of a check of an mbarrier.
    BitField may_sleep;
  } operand;

  /// The instructions that the assembler writes, with zeros for their operands.
  struct Templates {
    Word nop, branch;
    Word move, move_immediate, move_uniform, move_uniform_predicate, save_predicates, restore_predicates;
    Word read_special, read_timer, load_constant;
    Word multiply_add, multiply_add_immediate, multiply_add_wide, logic_immediate, highest_bit;
    Word compare, compare_immediate, vote_any, shuffle;
    Word load_local, store_local, load_global, store_global, fetch_add;
    Word add_immediate, load_shared, return_address, call, sync_lanes, multiply_add_uniform, compare_uniform, prefetch;
    Word store_shared, sync_cta, sleep;
  } templates;

  /// Offsets in constant bank 0.
  struct LaunchConstants {
    std::uint32_t block_x, block_y, grid_x, grid_y, local_window, stack_top;
    /// Where the generic addresses of this bank and of the parameters stand, and where the parameters start.
    std::uint32_t own_address;
    std::optional<std::uint32_t> parameters_address;
    std::uint32_t parameters;
    std::optional<std::uint32_t> shared_window;
    /// The workspace is that of a cooperative grid, and the module's constants are bank 3.
    std::uint32_t dynamic_shared_bytes, grid_id, grid_workspace, reserved_shared_end, module_constants, sms;
    std::uint32_t reserved_shared_bytes;
    std::optional<std::uint32_t> is_cooperative;
    struct Clusters {
      std::uint32_t shared_bytes, is_explicit, shape, inverse_shape, grid, size;
      /// Its size, and then its address.
      std::optional<std::uint32_t> shared_window;
      /// A launch may name a second shape, and `SR_CgaSize` then says which set of these constants counts.
      bool has_preferred_shape = false;
    };
    std::optional<Clusters> clusters;
  } constants;

  /// Hardware numbers. Y and Z follow each X.
  struct SpecialRegisters {
    std::uint16_t lane, thread_x, cta_x, shared_window_high, cta_in_cluster;
  } special;

  /// Of the templates `branch` and `call`.
  DistanceField branch_distance;
  std::span<const RelativeOpcode> relative_opcodes;
  std::span<const PlainForm> plain_forms;

  [[nodiscard]] ControlBits control_of(Word word) const;
  [[nodiscard]] Word with_control(Word word, const ControlBits& bits) const;
  /// Null if the opcode does the same wherever it stands.
  [[nodiscard]] const DistanceField* distance_in(const Opcode& opcode) const;
};

/// Those that have a table, oldest first.
std::span<const Generation* const> generations();
/// Their names for messages, as a list.
std::string generation_names();
/// Null if the architecture has no table.
const Generation* find_generation(std::uint32_t architecture);
/// For a trace, which may be of any architecture: the latest table that is not newer, or else the oldest.
const Generation& nearest_generation(std::uint32_t architecture);

extern const Generation hopper;

}  // namespace warpstack::isa
