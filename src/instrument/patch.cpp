#include "instrument/patch.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "instrument/scratch.hpp"
#include "isa/control_flow.hpp"

namespace warpstack::instrument {
namespace {

using isa::Assembler;
using isa::Operand;
using isa::OperandKind;
using isa::Word;
using isa::word_bytes;

/// Instruction fetch runs ahead, and must not leave the section.
constexpr std::size_t padding_words = 64;
constexpr std::size_t most_copied_words = 24;

bool can_be_borrowed(const Operand& operand) {
  return (operand.kind == OperandKind::reg && operand.index != isa::zero_register) ||
         (operand.kind == OperandKind::predicate && operand.index != isa::true_predicate && operand.written);
}

/// The instruction with the control bits that it needs once other code may follow it.
Word interruptible(const isa::Generation& generation, const isa::Decoded& decoded) {
  const isa::Instruction& instruction = decoded.instruction;
  isa::ControlBits control = *instruction.control;
  // The reuse cache would hand inserted code a stale value.
  if (!control.yield) control.reuse_mask = 0;

  // The compiler gives a slow instruction no counter if a later one in the same queue has one, or if nothing uses the
  // result. Inserted code has to wait for it all the same.
  const auto uses = [&](bool written) {
    return std::ranges::any_of(instruction.operands, [&](const Operand& operand) {
      return operand.written == written && can_be_borrowed(operand);
    });
  };
  const bool is_slow = instruction.opcode.is(isa::Trait::variable_latency) ||
                       (generation.has_variable_fp64_latency && instruction.opcode.is(isa::OpClass::fp64));
  if (is_slow && control.write_counter == isa::ControlBits::no_counter) {
    if (uses(true)) {
      control.write_counter = Assembler::counter;
    } else if (uses(false) && control.read_counter == isa::ControlBits::no_counter) {
      control.read_counter = Assembler::counter;
    }
  }
  return generation.with_control(decoded.word, control);
}

/// Inserted code keeps its registers below R1, so that must be the stack pointer wherever it is used.
void check_stack_pointer(const isa::KernelCode& kernel) {
  for (std::uint32_t n = 0; n < kernel.sections.front().end; ++n) {
    const isa::Instruction& instruction = kernel.code[n].instruction;
    if (!instruction.registers_written()[isa::stack_pointer.index]) continue;
    if (loads_stack_top(*kernel.generation, instruction)) return;
    throw InputError("it does not keep a stack pointer in R1");
  }
}

/// Appends the trampolines of one section to its code.
class SectionPatcher {
 public:
  SectionPatcher(isa::Cubin& cubin, const isa::KernelCode& kernel, const isa::KernelCode::Section& section,
                 const Requirements& requirements)
      : cubin_(cubin),
        kernel_(kernel),
        generation_(*kernel.generation),
        section_(section),
        optimises_layout_(requirements.optimises_layout),
        functions_(requirements.functions),
        words_(cubin.elf().items<Word>(section.index)) {
    for (std::uint32_t n = section.first; n < section.end; ++n) {
      words_[n - section.first] = interruptible(generation_, kernel.code[n]);
    }
    for (const isa::Relocation& relocation : cubin.relocations(section.index))
      relocated_.insert(relocation.offset / word_bytes);
  }

  void patch(const Insertions& insertions) {
    std::map<std::size_t, std::size_t> moved_to;
    const auto end = insertions.lower_bound(section_.end);
    for (auto entry = insertions.lower_bound(section_.first); entry != end; ++entry) {
      const std::size_t home = entry->first - section_.first;
      const std::size_t start = words_.size();
      append(entry->second.before);
      moved_to[home] = words_.size();
      append_original(home);
      words_[home] = branch(home, start);
      // A collective region may hold no branch, so it moves as a whole.
      const auto region = isa::collective_from(kernel_, entry->first);
      const std::size_t last = region ? region->last - section_.first : home;
      for (std::size_t inside = home + 1; inside <= last; ++inside) append_original(inside);
      append(entry->second.after);
      const std::size_t next_home = std::next(entry) == end ? 0 : std::next(entry)->first - section_.first;
      if (runs_into(last, next_home)) {
        for (std::size_t between = last + 1; between < next_home; ++between) append_original(between);
        // Inserted code may count on the time that the branch to it takes.
        words_.push_back(pause());
      } else {
        words_.push_back(branch(words_.size(), last + 1));
      }
    }
    for (const ColdPath& cold : cold_paths_) {
      words_[cold.branch] = branch(cold.branch, words_.size(), cold.guard);
      for (const Word word : cold.code) append(word);
      words_.push_back(branch(words_.size(), cold.branch + 1));
    }
    // A launch fetches code from its start on, and trampolines are needed sooner than functions.
    for (const std::size_t call : calls_) {
      const auto distance = static_cast<std::int64_t>(call) - std::ssize(words_);
      words_[call] = generation_.branch_distance.moved(words_[call], distance * word_bytes);
    }
    words_.insert(words_.end(), functions_.begin(), functions_.end());

    Assembler padding(generation_);
    padding.nop();
    words_.resize(round_up(words_.size() + padding_words, padding_words), padding.words().front());
    cubin_.replace_code(section_.index, words_);
    cubin_.edit_relocations(section_.index, [&](isa::Relocation& relocation) {
      if (const auto moved = moved_to.find(relocation.offset / word_bytes); moved != moved_to.end()) {
        relocation.offset = moved->second * word_bytes + relocation.offset % word_bytes;
      }
      return true;
    });
  }

 private:
  /// Code that a branch skipped, and that the opposite branch now leads to.
  struct ColdPath {
    std::size_t branch = 0;
    isa::Predicate guard;
    std::span<const Word> code;
  };

  [[nodiscard]] Word branch(std::size_t from, std::size_t to, isa::Predicate guard = isa::always) const {
    Assembler code(generation_);
    code.overlapped().when(guard).branch(static_cast<std::ptrdiff_t>(to - from));
    return code.words().front();
  }
  [[nodiscard]] Word pause() const {
    Assembler code(generation_);
    code.overlapped().stalling(12).nop();
    return code.words().front();
  }
  [[nodiscard]] bool is_like(Word word, Word pattern) const {
    return word.get(generation_.operand.opcode) == pattern.get(generation_.operand.opcode);
  }

  void append(Word word) {
    if (is_like(word, generation_.templates.call)) calls_.push_back(words_.size());
    words_.push_back(word);
  }

  void append(std::span<const Word> code) {
    for (std::size_t n = 0; n < code.size(); ++n) {
      append(code[n]);
      if (!optimises_layout_ || !is_like(code[n], generation_.templates.branch)) continue;
      const isa::DistanceField& distance = generation_.branch_distance;
      const std::size_t skipped = distance.get(code[n]) * distance.unit_bytes / word_bytes;
      const auto guard = static_cast<std::uint16_t>(code[n].get(generation_.operand.guard));
      cold_paths_.push_back({words_.size() - 1, !isa::Predicate{static_cast<std::uint16_t>(guard % 8), guard >= 8},
                             code.subspan(n + 1, skipped)});
      n += skipped;
    }
  }

  void append_original(std::size_t home) {
    const isa::DistanceField* distance =
        generation_.distance_in(kernel_.code[section_.first + home].instruction.opcode);
    const auto bytes = static_cast<std::int64_t>((words_.size() - home) * word_bytes);
    words_.push_back(distance == nullptr ? words_[home] : distance->moved(words_[home], bytes));
  }

  /// Nothing may lead to the instructions between, since lanes could then wait for each other in different copies.
  [[nodiscard]] bool runs_into(std::size_t home, std::size_t next_home) const {
    if (!optimises_layout_ || next_home <= home || next_home - home > most_copied_words) return false;
    for (std::size_t n = home + 1; n < next_home; ++n) {
      const isa::Instruction& instruction = kernel_.code[section_.first + n].instruction;
      if (kernel_.is_target[section_.first + n] || relocated_.contains(n) ||
          generation_.distance_in(instruction.opcode) != nullptr || instruction.opcode.is(isa::OpClass::branch)) {
        return false;
      }
    }
    return true;
  }

  isa::Cubin& cubin_;
  const isa::KernelCode& kernel_;
  const isa::Generation& generation_;
  const isa::KernelCode::Section& section_;
  bool optimises_layout_;
  std::span<const Word> functions_;
  std::vector<Word> words_;
  std::vector<std::size_t> calls_;
  std::set<std::size_t> relocated_;
  std::vector<ColdPath> cold_paths_;
};

bool means_the_same(const isa::Decoded& original, const isa::Decoded& other) {
  const auto operands = [](const isa::Decoded& decoded) {
    std::vector<Operand> all = decoded.instruction.operands;
    if (decoded.target && !all.empty() && all.back().kind == OperandKind::immediate) all.pop_back();
    return all;
  };
  return original.instruction.opcode == other.instruction.opcode &&
         original.instruction.guard == other.instruction.guard && original.target == other.target &&
         operands(original) == operands(other);
}

/// Whether the code from the branch at `home` holds the original instruction, and ends by going back after the last of
/// the original instructions that it holds.
bool trampoline_preserves(std::span<const isa::Decoded> originals, const std::vector<isa::Decoded>& code,
                          std::size_t home) {
  const auto jumps = [&](std::size_t n) {
    return code[n].instruction.opcode.is_bare(isa::Op::BRA) && !code[n].instruction.guard;
  };
  if (!jumps(home)) return false;
  std::size_t found = 0;
  for (auto n = static_cast<std::size_t>(*code[home].target / word_bytes); n < code.size(); ++n) {
    if (found < originals.size() && means_the_same(originals[found], code[n]) && (found == 0 || !jumps(n))) {
      ++found;
    } else if (jumps(n) && *code[n].target > originals[0].instruction.pc &&
               *code[n].target <= static_cast<std::int64_t>((home + found) * word_bytes)) {
      return true;
    } else if (jumps(n) && found == 0 && code[n].target == originals[0].instruction.pc + word_bytes) {
      return false;
    }
  }
  return false;
}

}  // namespace

void patch(isa::Cubin& cubin, const isa::KernelCode& kernel, const Requirements& requirements, Insertions insertions) {
  if (!requirements.uniform_stack) check_stack_pointer(kernel);
  for (const std::string& callee : kernel.external_calls) {
    const bool launches = callee.find("LaunchDevice") != std::string::npos || callee.starts_with("cnpLaunch");
    if (launches) throw InputError("it launches kernels from the GPU");
  }
  // A kernel may set up its stack pointer late or never.
  Assembler start(*kernel.generation);
  if (requirements.uniform_stack) {
    start.load_constant(*requirements.uniform_stack, kernel.generation->constants.stack_top);
  } else {
    start.load_constant(isa::stack_pointer, kernel.generation->constants.stack_top);
  }
  start.nop();
  insertions[0].before.insert(insertions[0].before.begin(), start.words().begin(), start.words().end());

  for (const isa::KernelCode::Section& section : kernel.sections) {
    SectionPatcher(cubin, kernel, section, requirements).patch(insertions);
  }
  cubin.reserve(kernel.symbol, requirements.registers, requirements.stack_bytes);
}

void check_patch(const isa::KernelCode& original, const isa::Cubin& patched, const isa::Disassembler& disassembler) {
  const isa::Generation& generation = *original.generation;
  for (const isa::KernelCode::Section& section : original.sections) {
    const std::vector<isa::Decoded> code =
        decode_listing(generation, patched.elf().items<Word>(section.index),
                       disassembler.list_code(generation, patched.elf().content(section.index)));
    for (std::uint32_t n = section.first; n < section.end; ++n) {
      const isa::Decoded& wanted = original.code[n];
      const std::size_t home = n - section.first;
      if (home < code.size() &&
          (means_the_same(wanted, code[home]) ||
           trampoline_preserves(std::span(original.code).subspan(n, section.end - n), code, home)))
        continue;
      throw Failure("rewriting changed '{} {}' at {:#x}", wanted.instruction.opcode.text(),
                    wanted.instruction.operand_text, wanted.instruction.pc);
    }
  }
}

}  // namespace warpstack::instrument
