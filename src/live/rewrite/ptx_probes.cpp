#include "live/rewrite/ptx_probes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include "base/characters.hpp"
#include "base/error.hpp"
#include "live/device/accesses.hpp"
#include "ptx/access.hpp"

namespace warpstack::live {
namespace {

using namespace std::string_view_literals;

/// They are empty where there is no nvcc.
constexpr std::array built_in_ptx{
#include "runtime_ptx.inc"
#include "transfer_ptx.inc"
};

/// The oldest that the built-in code needs. The driver may be older than the nvcc that wrote it.
constexpr int oldest_version = 7;
constexpr int oldest_target = 75;
/// As `lead_in_own_registers` is for machine code.
constexpr Nanoseconds lead_in_ptx = 210;

// Offsets in a function's local block, which starts with its `ThreadState`.
constexpr std::size_t at_slots = sizeof(ThreadState);
constexpr std::size_t at_operands = at_slots + Access::slots * sizeof(Cell);
constexpr std::size_t block_bytes = at_operands + sizeof(Copy);

/// Built-in code without its header, and with the run's constants in place of their placeholders.
std::string completed(std::string_view ptx, const Constants& constants) {
  constexpr std::string_view last_line = ".address_size 64";
  if (ptx.empty()) throw Failure("this build cannot emulate flash live, since CMake found no nvcc");
  std::string text(ptx.substr(ptx.find(last_line) + last_line.size()));
  for (std::uint32_t offset = 0; offset < sizeof constants; offset += 4) {
    std::uint32_t value = 0;
    std::memcpy(&value, reinterpret_cast<const char*>(&constants) + offset, sizeof value);
    const std::string placeholder = fmt::format(" {};", Constants::placeholder + offset);
    // In hexadecimal, no value looks like a placeholder.
    for (std::size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos;)
      text.replace(at, placeholder.size(), fmt::format(" {:#x};", value));
  }
  return text;
}

std::string header_for(std::string_view version, std::string_view target) {
  const auto number_in = [](std::string_view text) {
    return parse_number<int>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
  };
  const bool has_target = target.starts_with("sm_") && number_in(target.substr(3)) >= oldest_target;
  return fmt::format(".version {}\n.target {}\n.address_size 64\n",
                     number_in(version) >= oldest_version ? std::string(version) : fmt::format("{}.0", oldest_version),
                     has_target ? std::string(target) : fmt::format("sm_{}", oldest_target));
}

/// 0 for anything but a number.
std::uint32_t immediate_in(std::string_view text) {
  return (text.starts_with("0x") ? parse_number<std::uint32_t>(text.substr(2), 16) : parse_number<std::uint32_t>(text))
      .value_or(0);
}

bool is_named(const ptx::Instruction& instruction, std::initializer_list<std::string_view> opcodes) {
  return std::ranges::find(opcodes, instruction.words[0]) != opcodes.end();
}

/// The registers, numbers and other names in an operand.
std::vector<std::string_view> names_in(std::string_view operand) {
  std::vector<std::string_view> names;
  while (!operand.empty()) {
    const std::size_t end = std::min(operand.find_first_of("[]{}(),|!+"), operand.size());
    if (end > 0) names.push_back(operand.substr(0, end));
    operand.remove_prefix(std::min(end + 1, operand.size()));
  }
  return names;
}

/// Writes one function's body with its probes. As in machine code, an access leaves its address in a slot and runs at
/// once, and its batch is examined before anything could tell.
class BodyWriter {
 public:
  BodyWriter(const ptx::Function& function, Address world, bool pages)
      : world_(world), pages_(pages), copied_(function.body.data()) {
    for (const ptx::Instruction& instruction : function.instructions) take(instruction);
    copy_until(function.body.data() + function.body.size());
    end_batch();
    if (covered > 0 || follows_groups_) text.insert(0, prologue());
  }

  std::string text;
  std::uint32_t covered = 0;

 private:
  template <class... Values>
  void write(fmt::format_string<Values...> format, Values&&... values) {
    text += fmt::format(format, std::forward<Values>(values)...);
  }
  void copy_until(const char* end) { text.append(std::exchange(copied_, end), end); }

  [[nodiscard]] std::string prologue() const {
    std::string code = fmt::format(
        "\n.local .align 16 .b8 warpstack_block[{}]; .reg .b64 %warpstack_at, %warpstack_time; "
        ".reg .b32 %warpstack_state, %warpstack_word, %warpstack_lanes; .reg .pred %warpstack_test; "
        "mov.u64 %warpstack_at, warpstack_block; cvt.u32.u64 %warpstack_state, %warpstack_at; ",
        block_bytes);
    std::vector<std::size_t> cleared{offsetof(ThreadState, pending), offsetof(ThreadState, groups_closed)};
    for (int n = 0; n < Guesses::count; ++n) cleared.push_back(offsetof(ThreadState, guesses) + 4 * n);
    for (int slot = 0; slot < std::min(accesses_, Access::slots); ++slot)
      cleared.push_back(offset_of_memo(slot) + offsetof(AccessMemo, span));
    for (const std::size_t offset : cleared) code += fmt::format("st.local.u32 [warpstack_block+{}], 0; ", offset);
    return code;
  }

  void store(std::size_t offset, int bits, std::string_view value) {
    write("st.local.b{} [warpstack_block+{}], {}; ", bits, offset, value);
  }
  void read_timer() {
    write("mov.u64 %warpstack_time, %globaltimer; add.s64 %warpstack_time, %warpstack_time, -{}; ", lead_in_ptx);
  }

  void call(std::string_view guard, std::string_view function, std::size_t operands, std::uint32_t word) {
    write(
        "{{ .param .b64 warpstack_0; .param .b64 warpstack_1; .param .b32 warpstack_2; .param .b32 warpstack_3; "
        ".param .b32 warpstack_4; add.u32 %warpstack_word, %warpstack_state, {}; st.param.b64 [warpstack_0], {}; "
        "st.param.b64 [warpstack_1], %warpstack_time; st.param.b32 [warpstack_2], %warpstack_state; "
        "st.param.b32 [warpstack_3], %warpstack_word; st.param.b32 [warpstack_4], {}; "
        "{} call warpstack_{}, (warpstack_0, warpstack_1, warpstack_2, warpstack_3, warpstack_4); }} ",
        operands, world_, word, guard, function);
  }

  void end_batch() {
    if (batch_ != 0) call("", "accesses", at_slots, std::exchange(batch_, 0));
    results_.clear();
  }

  [[nodiscard]] bool uses_result(const ptx::Instruction& instruction) const {
    const auto has_one = [&](std::string_view operand) {
      return std::ranges::any_of(names_in(operand), [&](std::string_view name) { return results_.contains(name); });
    };
    return !results_.empty() &&
           (std::ranges::any_of(instruction.operands, has_one) ||
            (!instruction.guard.empty() && has_one(std::string_view(instruction.guard).substr(1))));
  }

  void note_results(const ptx::Instruction& instruction) {
    if (instruction.operands.empty() || instruction.operands[0].starts_with('[')) return;
    for (const std::string_view name : names_in(instruction.operands[0])) results_.insert(name);
  }

  void take(const ptx::Instruction& instruction) {
    copy_until(instruction.text.begin());
    const bool is_bulk = is_named(instruction, {"cp"}) && instruction.has("bulk");
    const bool is_tile = is_bulk && instruction.has("tensor");
    const ptx::Access access = instruction.brackets.empty() || is_tile ? ptx::Access{ptx::Access::Coverage::other_space}
                                                                       : ptx::access_of(instruction);
    if (access.coverage == ptx::Access::Coverage::unsupported)
      throw InputError("{} ('{}' in line {} of its PTX)", access.reason, instruction.opcode(), instruction.line);
    const bool is_access = access.coverage == ptx::Access::Coverage::rewritten && access.kind != 0;

    const bool reads_clock = std::ranges::any_of(instruction.operands, [](const std::string& operand) {
      return operand.starts_with("%globaltimer") || operand.starts_with("%clock");
    });
    const bool shows = is_named(instruction, {":", "bra", "brx", "call", "ret", "exit", "trap", "bar", "barrier",
                                              "mbarrier", "membar", "fence", "griddepcontrol"}) ||
                       (is_named(instruction, {"cp"}) && (is_bulk || !is_access));
    if (shows || reads_clock || (is_access && (uses_result(instruction) || std::popcount(batch_) == Access::slots)))
      end_batch();

    if (is_bulk && (is_access || (is_tile && !instruction.has("prefetch")))) return cover_copy(instruction, access);
    if (is_access) return cover_access(instruction, access);
    if (is_named(instruction, {"cp"}) && !is_bulk) follow_group(instruction);
    if (uses_result(instruction)) note_results(instruction);
  }

  void follow_group(const ptx::Instruction& instruction) {
    std::uint32_t step = instruction.has("commit_group") ? GroupStep::close : GroupStep::await_all;
    if (instruction.has("wait_group")) step = immediate_in(instruction.operands.empty() ? "" : instruction.operands[0]);
    follows_groups_ = true;
    read_timer();
    call(instruction.guard, "group", 0, step);
  }

  /// Leaves 0 in `%warpstack_at` for the lanes of a `cp.async` that only fill with zeros.
  void leave_out_fills(const ptx::Instruction& instruction) {
    constexpr std::size_t source_size = 3;
    if (!is_named(instruction, {"cp"}) ||
        instruction.operands.size() <= source_size + (instruction.has("L2::cache_hint") ? 1 : 0))
      return;
    if ((instruction.predicates >> source_size & 1) != 0) {
      write("@{} mov.u64 %warpstack_at, 0; ", instruction.operands[source_size]);
    } else {
      write("setp.eq.u32 %warpstack_test, {}, 0; @%warpstack_test mov.u64 %warpstack_at, 0; ",
            instruction.operands[source_size]);
    }
  }

  void cover_access(const ptx::Instruction& instruction, const ptx::Access& access) {
    const std::uint32_t bytes = std::max(immediate_in(access.bytes), 1U);
    const std::uint32_t kind = std::countr_zero(bytes) | ((access.kind & ptx::Access::reads) != 0 ? Access::reads : 0) |
                               ((access.kind & ptx::Access::writes) != 0 ? Access::writes : 0) |
                               (is_named(instruction, {"cp"}) ? Access::is_async : 0);
    const int slot = accesses_++ % Access::slots;
    ++covered;
    if (batch_ == 0) read_timer();
    batch_ |= 1U << slot;
    text += access.address_into("%warpstack_at");
    leave_out_fills(instruction);
    if (pages_) store(at_operands + offsetof(PagedAccess, address), 64, "%warpstack_at");
    store(at_slots + slot * sizeof(Cell), 64, "0");
    write(
        "setp.ne.u64 %warpstack_test, %warpstack_at, 0; @%warpstack_test or.b64 %warpstack_at, %warpstack_at, {}; {} ",
        Cell{kind} << Access::kind_shift, instruction.guard);
    store(at_slots + slot * sizeof(Cell), 64, "%warpstack_at");
    note_results(instruction);
    if (pages_) run_page_by_page(instruction, kind);
  }

  void run_page_by_page(const ptx::Instruction& instruction, std::uint32_t kind) {
    store(at_operands + offsetof(PagedAccess, held), 32, "0");
    store(at_operands + offsetof(PagedAccess, is_left), 32, "0");
    write("{} ", instruction.guard);
    store(at_operands + offsetof(PagedAccess, is_left), 32, "1");
    write("activemask.b32 %warpstack_lanes; $warpstack_turn_{}: bar.warp.sync %warpstack_lanes; ", covered);
    call("", "paged_access", at_operands, kind);
    copied_ = instruction.text.data() + instruction.text.size();
    write(
        "ld.local.u32 %warpstack_word, [warpstack_block+{}]; setp.ne.u32 %warpstack_test, %warpstack_word, 0; "
        "@%warpstack_test {} {}vote.sync.any.pred %warpstack_test, %warpstack_test, %warpstack_lanes; "
        "@%warpstack_test bra $warpstack_turn_{}; ",
        at_operands + offsetof(PagedAccess, goes), std::string_view(instruction.words[0].begin(), copied_),
        (kind & Access::is_async) != 0 ? "cp.async.wait_all; " : "", covered);
  }

  /// Fills in the `Copy` of a tile, and returns its `CopyForm`.
  std::uint32_t describe_tile(const ptx::Instruction& instruction) {
    const auto tile = std::ranges::find_if(instruction.operands, [](const std::string& operand) {
      return operand.starts_with('[') && operand.find('{') != std::string::npos;
    });
    const bool has_other_mode = std::ranges::any_of(instruction.words, [](std::string_view word) {
      return word.starts_with("im2col") || word.starts_with("tile::");
    });
    const std::size_t comma = tile == instruction.operands.end() ? 0 : tile->find(",{");
    const std::vector<std::string_view> coordinates =
        comma == 0 || comma == std::string::npos ? names_in("") : names_in(std::string_view(*tile).substr(comma));
    if (has_other_mode || coordinates.empty() || coordinates.size() > Copy::most_dimensions) {
      throw InputError("it copies tensors in another mode than tiles ('{}' in line {} of its PTX)",
                       instruction.opcode(), instruction.line);
    }
    const std::size_t plus = std::min(tile->find('+'), comma);
    write("add.s64 %warpstack_at, {}, 0{}; ", tile->substr(1, plus - 1), tile->substr(plus, comma - plus));
    for (std::size_t n = 0; n < coordinates.size(); ++n)
      store(at_operands + offsetof(Copy, coordinates) + 4 * n, 32, coordinates[n]);
    return coordinates.size() << CopyForm::rank_shift | (tile == instruction.operands.begin() ? CopyForm::is_store : 0);
  }

  void cover_copy(const ptx::Instruction& instruction, const ptx::Access& access) {
    ++covered;
    std::uint32_t form = CopyForm::maps_change;
    if (access.address == nullptr) {
      form |= describe_tile(instruction);
    } else {
      form |= CopyForm::is_bulk | ((access.kind & ptx::Access::writes) != 0 ? CopyForm::is_store : 0);
      write("{}shr.u32 %warpstack_word, {}, 4; ", access.address_into("%warpstack_at"), access.bytes);
      store(at_operands + offsetof(Copy, extra), 32, "%warpstack_word");
    }
    store(at_operands + offsetof(Copy, address), 64, "%warpstack_at");
    read_timer();
    call(instruction.guard, "blocking_copy", at_operands, form);
    if (!pages_) return;
    call(instruction.guard, "paged_copy", at_operands, form);
    copy_until(instruction.text.data() + instruction.text.size());
    write(" {0} cp.async.bulk.commit_group; {0} cp.async.bulk.wait_group 0; ", instruction.guard);
    call(instruction.guard, "paged_copy", at_operands, form | CopyForm::is_issued);
  }

  Address world_;
  bool pages_;
  const char* copied_;
  int accesses_ = 0;
  bool follows_groups_ = false;
  /// The slots of the open batch, and the registers that depend on what it loads.
  std::uint32_t batch_ = 0;
  std::set<std::string_view> results_;
};

/// The kernel, and the functions that it may call.
std::set<std::string_view> functions_used_by(const ptx::Module& module, std::string_view kernel) {
  std::set<std::string_view> used{kernel};
  for (std::size_t known = 0; std::exchange(known, used.size()) < used.size();) {
    for (const ptx::Function& function : module.functions) {
      if (!used.contains(function.name)) continue;
      for (const ptx::Instruction& call : function.instructions) {
        if (!is_named(call, {"call"})) continue;
        const std::string_view callee = ptx::callee_of(call);
        if (callee.find("LaunchDevice") != std::string_view::npos) throw InputError("it launches kernels from the GPU");
        for (const ptx::Function& other : module.functions) {
          if (!other.is_kernel && (callee.empty() || other.name == callee)) used.insert(other.name);
        }
      }
    }
  }
  return used;
}

}  // namespace

PtxWithProbes add_ptx_probes(std::string_view source, std::string_view kernel, Address world,
                             const Constants& constants, Span paged) {
  const ptx::Module module = ptx::parse(source, "its PTX", ptx::Kept::all);
  const std::set<std::string_view> used = functions_used_by(module, kernel);
  // A debugger's tables name the labels of all kernels.
  const bool keeps_kernels = source.find(".debug_info") != std::string_view::npos;
  PtxWithProbes result{header_for(module.version, module.target).append(completed(built_in_ptx[0], constants))};
  const char* copied = source.data() + module.end_of_header;
  for (const ptx::Function& function : module.functions) {
    const bool is_used = used.contains(function.name);
    if (!is_used && (!function.is_kernel || keeps_kernels)) continue;
    const std::string_view replaced = is_used ? function.body : function.text;
    result.text.append(std::exchange(copied, replaced.data() + replaced.size()), replaced.begin());
    if (!is_used) continue;
    const BodyWriter body(function, world, paged.bytes() > 0);
    result.text += body.text;
    result.covered += body.covered;
  }
  result.text.append(copied, source.data() + source.size());
  return result;
}

std::string transfer_ptx(const Constants& constants) {
  return header_for("", "").append(completed(built_in_ptx[1], constants));
}

}  // namespace warpstack::live
