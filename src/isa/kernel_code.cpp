#include "isa/kernel_code.hpp"

#include <charconv>

#include "base/characters.hpp"
#include "base/lists.hpp"

namespace warpstack::isa {
namespace {

class KernelCodeReader {
 public:
  KernelCodeReader(const Cubin& cubin, const Disassembler& disassembler, KernelCode& kernel, SourceLines lines)
      : cubin_(cubin), disassembler_(disassembler), kernel_(kernel), lines_(lines) {}

  void read() {
    want(kernel_.symbol);
    // Reading one function may add others to the list.
    for (std::size_t done = 0; done < functions_.size();) read_function(functions_[done++]);
  }

 private:
  void want(std::size_t symbol) {
    const auto shares_section = [&](std::size_t other) {
      return cubin_.symbols()[other].section == cubin_.symbols()[symbol].section;
    };
    if (std::ranges::none_of(functions_, shares_section)) functions_.push_back(symbol);
  }

  void read_function(std::size_t symbol) {
    const std::size_t section = cubin_.symbols()[symbol].section;
    const Generation& generation = *kernel_.generation;
    std::vector<Decoded> code = decode_listing(generation, cubin_.elf().items<Word>(section),
                                               disassembler_.list_code(generation, cubin_.elf().content(section)));
    while (!code.empty() && code.back().instruction.opcode.is(Op::NOP)) code.pop_back();
    if (code.empty()) throw InputError("a function has no instructions");
    if (lines_ == SourceLines::wanted && cubin_.elf().find(".debug_line")) add_source_lines(symbol, code);
    find_callees(section, code);

    const auto first = static_cast<std::uint32_t>(kernel_.code.size());
    kernel_.code.insert(kernel_.code.end(), code.begin(), code.end());
    kernel_.sections.push_back({section, first, static_cast<std::uint32_t>(kernel_.code.size())});
    mark_targets(kernel_.sections.back());
  }

  void mark_targets(const KernelCode::Section& section) {
    kernel_.is_target.resize(section.end);
    const auto mark = [&](std::uint64_t offset) {
      if (offset / word_bytes < section.end - section.first)
        kernel_.is_target[section.first + offset / word_bytes] = true;
    };
    for (const Symbol& symbol : cubin_.symbols()) {
      if (symbol.section == section.index) mark(symbol.offset);
    }
    for (const std::uint32_t offset : cubin_.jump_targets(section.index)) mark(offset);
    for (std::uint32_t n = section.first; n < section.end; ++n) {
      if (kernel_.code[n].target) mark(static_cast<std::uint64_t>(*kernel_.code[n].target));
    }
  }

  void find_callees(std::size_t section, const std::vector<Decoded>& code) {
    for (const Relocation& relocation : cubin_.relocations(section)) note_reference(relocation.symbol);
    const bool calls_pointers = std::ranges::any_of(code, [](const Decoded& decoded) {
      const Instruction& call = decoded.instruction;
      return call.opcode.is(Op::CALL) && call.opcode.has(Mod::ABS) &&
             call.operands.at(0).kind != OperandKind::immediate;
    });
    if (!calls_pointers) return;
    for (std::size_t data = 0; data < cubin_.elf().sections().size(); ++data) {
      const std::string_view name = cubin_.elf().name_of(data);
      if (!name.starts_with(".nv.global") && name != ".nv.constant3" && name != ".nv.constant4") continue;
      for (const Relocation& relocation : cubin_.relocations(data)) {
        note_reference(relocation.symbol);
        kernel_.calls_stored_pointers |=
            name != ".nv.constant4" && cubin_.symbols()[relocation.symbol].kind == Symbol::Kind::function;
      }
    }
  }

  void note_reference(std::size_t index) {
    const Symbol& symbol = cubin_.symbols()[index];
    if (symbol.kind == Symbol::Kind::function) want(index);
    if (symbol.kind == Symbol::Kind::external_function) kernel_.external_calls.push_back(symbol.name);
  }

  /// A comment such as `//## File "a.cu", line 9` holds until the next.
  void add_source_lines(std::size_t symbol, std::vector<Decoded>& code) {
    constexpr std::string_view before_file = "//## File \"";
    constexpr std::string_view before_line = "\", line ";
    const std::string listing = disassembler_.list_with_source(cubin_.elf().bytes(), symbol);
    const std::string heading = fmt::format("\n{}:", cubin_.elf().name_of(cubin_.symbols()[symbol].section));
    std::string_view rest = std::string_view(listing).substr(std::min(listing.find(heading), listing.size()));
    rest = rest.substr(0, rest.find("\t.section\t"));

    std::uint32_t file = 0;
    std::uint32_t number = 0;
    while (!rest.empty()) {
      std::string_view line = take_until(rest, '\n');
      if (const auto offset = offset_on_line(line); offset && *offset / word_bytes < code.size()) {
        code[*offset / word_bytes].instruction.source_file = file;
        code[*offset / word_bytes].instruction.source_line = number;
      } else if (const std::size_t start = line.find(before_file); start != std::string_view::npos) {
        line.remove_prefix(start + before_file.size());
        const std::size_t end = line.find(before_line);
        if (end == std::string_view::npos) continue;
        file = static_cast<std::uint32_t>(find_or_add(kernel_.source_files, std::string(line.substr(0, end))));
        std::from_chars(line.data() + end + before_line.size(), line.data() + line.size(), number);
      }
    }
  }

  const Cubin& cubin_;
  const Disassembler& disassembler_;
  KernelCode& kernel_;
  SourceLines lines_;
  /// One symbol for each section to read.
  std::vector<std::size_t> functions_;
};

}  // namespace

KernelCode read_kernel(const Cubin& cubin, std::string_view name, const Disassembler& disassembler, SourceLines lines) {
  const Generation* generation = find_generation(cubin.architecture());
  if (generation == nullptr) {
    throw InputError("its code is for sm_{}, and only {} is supported", cubin.architecture(), generation_names());
  }
  const std::optional<std::size_t> symbol = cubin.find_kernel(name);
  if (!symbol) throw InputError("the module has no kernel {}", name);
  KernelCode kernel{.generation = generation, .symbol = *symbol};
  KernelCodeReader(cubin, disassembler, kernel, lines).read();
  return kernel;
}

}  // namespace warpstack::isa
