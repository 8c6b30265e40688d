#include "ptx/pass.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text_table.hpp"
#include "ptx/access.hpp"

namespace warpstack::ptx {
namespace {

/// The definition is weak, so that the module assembles alone and a linker prefers any other.
constexpr std::string_view default_resolver = R"(

.weak .func (.param .b64 resolved) warpstack_resolve(.param .b64 address, .param .b32 bytes, .param .b32 kind)
{
	.reg .b64 %same;
	ld.param.b64 %same, [address];
	st.param.b64 [resolved], %same;
	ret;
}
)";

/// One block on one line, so that a label before the instruction leads to it.
std::string resolved(const Instruction& instruction, const Access& access) {
  const Bracket& address = *access.address;
  std::string text =
      "{ .reg .b64 %warpstack_at; .reg .b32 %warpstack_size; .param .b64 warpstack_address; "
      ".param .b32 warpstack_bytes; .param .b32 warpstack_kind; .param .b64 warpstack_result; ";
  text += access.address_into("%warpstack_at");
  text += fmt::format(
      "mov.b32 %warpstack_size, {}; st.param.b64 [warpstack_address], %warpstack_at; "
      "st.param.b32 [warpstack_bytes], %warpstack_size; st.param.b32 [warpstack_kind], {}; "
      "{} call (warpstack_result), warpstack_resolve, (warpstack_address, warpstack_bytes, warpstack_kind); "
      "ld.param.b64 %warpstack_at, [warpstack_result]; ",
      access.bytes, access.kind, instruction.guard);
  if (!access.is_generic) text += "cvta.to.global.u64 %warpstack_at, %warpstack_at; ";
  return text + fmt::format("{}[%warpstack_at]{} }}", std::string_view(instruction.text.begin(), address.text.begin()),
                            std::string_view(address.text.end(), instruction.text.end()));
}

void note_call(const Instruction& call, const std::set<std::string_view>& defined, Manifest::Entry& entry) {
  const std::string_view callee = callee_of(call);
  if (!defined.contains(callee)) entry.outside_calls.emplace(callee.empty() ? "(indirect)" : callee);
}

}  // namespace

Rewritten rewrite(const Module& module, std::string_view kernel) {
  std::set<std::string_view> defined;
  for (const Function& function : module.functions) defined.insert(function.name);
  if (defined.contains("warpstack_resolve")) throw InputError("it has been rewritten already");
  const auto is_chosen = [&](const Function& function) { return function.is_kernel && function.name == kernel; };
  if (!kernel.empty() && std::none_of(module.functions.begin(), module.functions.end(), is_chosen)) {
    throw InputError("it has no kernel {:.200}", kernel);
  }

  Rewritten result;
  const char* copied = module.source.data() + module.end_of_header;
  for (const Function& function : module.functions) {
    if (function.is_kernel && !kernel.empty() && !is_chosen(function)) {
      result.manifest.excluded.emplace_back(function.name);
      continue;
    }
    Manifest::Entry& entry = result.manifest.functions.emplace_back(Manifest::Entry{std::string(function.name)});
    for (const Instruction& instruction : function.instructions) {
      if (instruction.words[0] == "call") note_call(instruction, defined, entry);
      if (instruction.brackets.empty()) continue;
      const Access access = access_of(instruction);
      if (access.coverage == Access::Coverage::other_space) {
        ++entry.other_spaces;
      } else if (access.coverage == Access::Coverage::unsupported) {
        entry.unsupported.push_back({instruction.line, instruction.opcode(), access.reason});
      } else {
        ++entry.rewritten;
        result.text.append(copied, instruction.text.begin()).append(resolved(instruction, access));
        copied = instruction.text.data() + instruction.text.size();
      }
    }
  }
  result.text.append(copied, module.source.data() + module.source.size());
  if (result.manifest.rewritten() > 0) result.text.insert(0, default_resolver);
  result.text.insert(0, module.source.substr(0, module.end_of_header));
  return result;
}

std::uint64_t Manifest::rewritten() const {
  std::uint64_t sum = 0;
  for (const Entry& entry : functions) sum += entry.rewritten;
  return sum;
}

std::uint64_t Manifest::unsupported() const {
  std::uint64_t sum = 0;
  for (const Entry& entry : functions) sum += entry.unsupported.size();
  return sum;
}

void Manifest::write_json(JsonWriter& json) const {
  std::set<std::string> opcodes;
  const auto write_entry = [&](const Entry& entry) {
    json.key("name").value(entry.name);
    json.key("rewritten").value(entry.rewritten);
    json.key("other_spaces").value(entry.other_spaces);
    json.key("outside_calls").list(entry.outside_calls);
    json.key("unsupported").objects(entry.unsupported, [&](const Unsupported& instruction) {
      opcodes.insert(instruction.opcode);
      json.key("line").value(instruction.line);
      json.key("opcode").value(instruction.opcode);
      json.key("reason").value(instruction.reason);
    });
  };
  json.key("modified").value(rewritten() > 0);
  json.key("coverage").object([&] {
    json.key("rewritten_instructions").value(rewritten());
    json.key("unsupported_instructions").value(unsupported());
    json.key("excluded_functions").list(excluded);
    json.key("functions").objects(functions, write_entry);
    json.key("unsupported_opcodes").list(opcodes);
  });
}

void Manifest::write_text(const TextSink& out) const {
  constexpr TextTable::Align right = TextTable::Align::right;
  constexpr std::size_t name_width = 60;
  TextTable table({{"Function"},
                   {"Rewritten", right},
                   {"Unsupported", right},
                   {"Other spaces", right},
                   {"Calls outside the file"}});
  for (const Entry& entry : functions) {
    table.add({shortened(entry.name, name_width), with_commas(entry.rewritten), with_commas(entry.unsupported.size()),
               with_commas(entry.other_spaces),
               shortened(fmt::format("{}", fmt::join(entry.outside_calls, ", ")), name_width)});
  }
  table.write(out);
  for (const Entry& entry : functions) {
    for (const Unsupported& one : entry.unsupported)
      out(fmt::format("line {}: {}: {}\n", one.line, one.opcode, one.reason));
  }
  if (!excluded.empty()) out(fmt::format("Left as they are: {}\n", counted(excluded.size(), "kernel")));
}

}  // namespace warpstack::ptx
