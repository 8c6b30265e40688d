#include "ptx/module.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/characters.hpp"
#include "ptx/tokens.hpp"

namespace warpstack::ptx {
namespace {

using Base = Bracket::Base;

constexpr std::size_t deepest_nesting = 200;

void split_at_dots(std::string_view word, std::vector<std::string_view>& parts) {
  for (const std::string_view part : split(word, ".")) parts.push_back(part);
}

bool includes(const std::vector<std::string_view>& words, std::initializer_list<std::string_view> any) {
  return std::find_first_of(words.begin(), words.end(), any.begin(), any.end()) != words.end();
}

std::string_view from_to(const Token& first, const Token& last) { return {first.text.begin(), last.text.end()}; }

std::string joined(std::span<const Token> tokens) {
  std::string text;
  for (const Token& token : tokens) text += token.text;
  return text;
}

class Parser {
 public:
  Parser(std::string_view source, const std::string& file, Kept kept)
      : tokens_(source, file), module_{source}, keeps_all_(kept == Kept::all) {}

  Module parse() {
    parse_header();
    while (!tokens_.at_end()) {
      if (!tokens_.peek().is_directive())
        tokens_.fail(fmt::format("expected a directive, not '{:.40}'", tokens_.peek().text));
      if (!skip_debug_directive()) parse_declaration();
    }
    return std::move(module_);
  }

 private:
  /// Numbered registers, such as `%r<9>`, are kept under their prefix and a `<`.
  using Scope = std::map<std::string, Base, std::less<>>;

  void parse_header() {
    if (!tokens_.take_if(".version")) tokens_.fail("this is not PTX, which starts with .version");
    module_.version = tokens_.take().text;
    tokens_.expect(".target");
    do {
      if (const Token option = tokens_.take(); option.text.starts_with("sm_")) module_.target = option.text;
    } while (tokens_.take_if(","));
    if (!tokens_.take_if(".address_size") || tokens_.peek() != "64") tokens_.fail("only .address_size 64 is supported");
    module_.end_of_header = tokens_.take().text.end() - module_.source.begin();
  }

  /// These have no semicolon.
  bool skip_debug_directive() {
    const auto skip = [&](int count) {
      while (count-- > 0) tokens_.take();
    };
    if (tokens_.take_if(".file")) {
      for (skip(2); tokens_.take_if(",");) skip(1);
    } else if (tokens_.take_if(".loc")) {
      for (skip(3); tokens_.take_if(",");) {
        skip(tokens_.take() == "inlined_at" ? 3 : 1);
        if (tokens_.take_if("+")) skip(1);
      }
    } else if (tokens_.take_if(".section")) {
      while (tokens_.take() != "}") continue;
    } else {
      return false;
    }
    return true;
  }

  /// Takes a token, and keeps track of the brackets that are open.
  Token take_nested(std::string& open) {
    constexpr std::string_view openers = "([{";
    constexpr std::string_view closers = ")]}";
    const std::string_view next = tokens_.peek().text;
    if (next.size() == 1 && openers.find(next) != std::string_view::npos) open += closers[openers.find(next)];
    if (next == ";" && !open.empty()) tokens_.expect(open.substr(open.size() - 1));
    if (next.size() == 1 && closers.find(next) != std::string_view::npos) {
      if (!open.ends_with(next)) tokens_.expect(open.empty() ? ";" : open.substr(open.size() - 1));
      open.pop_back();
    }
    return tokens_.take();
  }

  void declare(const Token& name, const std::vector<std::string_view>& words) {
    Base kind = includes(words, {"global"}) ? Base::global_variable : Base::other_variable;
    if (includes(words, {"reg"}))
      kind = includes(words, {"b64", "u64", "s64"}) ? Base::wide_register : Base::narrow_register;
    if (includes(words, {"pred"})) kind = Base::predicate;
    scopes_.back()[std::string(name.text) + (tokens_.peek() == "<" ? "<" : "")] = kind;
  }

  /// Of variables or a function, or any other directive that ends with a semicolon.
  void parse_declaration() {
    std::vector<std::string_view> words;
    std::string open;
    const Token first = tokens_.peek();
    for (bool is_value = false; !tokens_.take_if(";");) {
      const Token token = take_nested(open);
      if (!open.empty()) continue;
      if (token.is_directive()) split_at_dots(token.text, words);
      if (token.is_directive() && includes(words, {"entry", "func"}))
        return parse_function(first, includes(words, {"entry"}));
      is_value = token == "=" || (is_value && token != ",");
      if (token.is_name() && !is_value && includes(words, {"reg", "global", "shared", "local", "const", "param"})) {
        declare(token, words);
      }
    }
    if (!open.empty()) tokens_.fail("a bracket is not closed");
  }

  void parse_function(const Token& first, bool is_kernel) {
    if (scopes_.size() > 1) tokens_.fail("a function cannot stand in another");
    Function function{.is_kernel = is_kernel};
    scopes_.emplace_back();
    std::vector<std::string_view> words;
    for (std::string open; !open.empty() || (tokens_.peek() != "{" && tokens_.peek() != ";");) {
      const Token token = take_nested(open);
      if (token.is_directive()) split_at_dots(token.text, words);
      if (token.is_name() && !open.empty()) declare(token, std::exchange(words, {}));
      if (token.is_name() && open.empty() && function.name.empty()) function.name = token.text;
      // Its semicolon does not end the function.
      while (token == ".pragma" && tokens_.take() != ";") continue;
    }
    if (function.name.empty()) tokens_.fail("a function has no name");
    if (const Token opener = tokens_.take(); opener == "{") {
      const Token closer = parse_body(function);
      function.text = from_to(first, closer);
      function.body = {opener.text.end(), closer.text.begin()};
      module_.functions.push_back(std::move(function));
    }
    scopes_.resize(1);
  }

  /// Returns its closing brace.
  Token parse_body(Function& function) {
    Token latest;
    while (scopes_.size() > 1) {
      latest = tokens_.peek();
      if (tokens_.take_if("{")) {
        if (scopes_.size() > deepest_nesting)
          tokens_.fail(fmt::format("blocks are nested over {} deep", deepest_nesting));
        scopes_.emplace_back();
      } else if (tokens_.take_if("}")) {
        scopes_.pop_back();
      } else if (!tokens_.peek().is_directive()) {
        if (!tokens_.take_if(";")) parse_label_or_instruction(function);
      } else if (!skip_debug_directive()) {
        parse_declaration();
      }
    }
    return latest;
  }

  void parse_label_or_instruction(Function& function) {
    const Token first = tokens_.take();
    if (first.is_name() && tokens_.take_if(":")) {
      // Prototypes and tables of targets have labels too.
      if (keeps_all_ && !tokens_.peek().text.starts_with(".call") && tokens_.peek() != ".branchtargets")
        function.instructions.push_back({.text = first.text, .line = first.line, .words = {":"}});
      return;
    }
    Instruction instruction{.line = first.line};
    Token opcode = first;
    if (first == "@") {
      instruction.guard = tokens_.take_if("!") ? "@!" : "@";
      if (!tokens_.peek().is_name()) tokens_.fail("expected a predicate after '@'");
      instruction.guard += tokens_.take().text;
      opcode = tokens_.take();
    }
    if (!opcode.is_name()) tokens_.fail(fmt::format("expected an instruction, not '{:.40}'", opcode.text));
    split_at_dots(opcode.text, instruction.words);
    while (tokens_.peek().is_directive()) split_at_dots(tokens_.take().text, instruction.words);

    std::vector<Token> operand;
    for (std::string open;;) {
      const Token token = take_nested(open);
      if (token == ":" && std::count(operand.begin(), operand.end(), "?") == 0) tokens_.expect(";");
      if (!open.empty() || (token != "," && token != ";")) {
        operand.push_back(token);
        continue;
      }
      if (!operand.empty()) add_operand(instruction, std::exchange(operand, {}));
      if (token == ",") continue;
      instruction.text = from_to(first, token);
      break;
    }
    if (keeps_all_ || !instruction.brackets.empty() || instruction.words[0] == "call")
      function.instructions.push_back(std::move(instruction));
  }

  void add_operand(Instruction& instruction, const std::vector<Token>& tokens) {
    if (instruction.operands.size() < 32 && tokens.back().is_name() && kind_of(tokens.back().text) == Base::predicate)
      instruction.predicates |= 1U << instruction.operands.size();
    instruction.operands.push_back(joined(tokens));
    const auto opener = std::find(tokens.begin(), tokens.end(), "[");
    if (opener == tokens.end() || instruction.words[0] == "mov" || instruction.words[0] == "cvta") return;
    const auto closer = std::find(opener, tokens.end(), "]");
    // An address that follows another operand without a comma is a second instruction, whose first lacks its end.
    if (std::find(closer, tokens.end(), "[") != tokens.end()) tokens_.fail("an operand has two addresses");
    const std::span inside(opener + 1, closer);
    if (inside.empty()) tokens_.fail("an address is empty");

    Bracket& bracket = instruction.brackets.emplace_back(Bracket{from_to(*opener, *closer)});
    // The element of an array, as in `table[3]`, and the coordinates of a tensor or a texture stay unknown.
    const auto is_variable = [](const Token& token) { return token.is_name() || token == "," || token == "["; };
    if (opener != tokens.begin() || std::any_of(inside.begin() + 1, inside.end(), is_variable)) return;
    const bool has_base = inside[0].is_name();
    bracket.kind = has_base ? kind_of(inside[0].text) : Base::number;
    bracket.base = has_base ? inside[0].text : "0";
    bracket.offset = joined(inside.subspan(has_base ? 1 : 0));
  }

  [[nodiscard]] Base kind_of(std::string_view name) const {
    constexpr std::size_t most_digits = 10;
    const std::size_t stem = name.find_last_not_of("0123456789") + 1;
    for (std::size_t depth = scopes_.size(); depth-- > 0;) {
      const Scope& scope = scopes_[depth];
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
      for (std::size_t length = stem; length < name.size() && name.size() - stem <= most_digits; ++length) {
        if (const auto found = scope.find(std::string(name.substr(0, length)) + '<'); found != scope.end())
          return found->second;
      }
    }
    return Base::unknown;
  }

  Tokens tokens_;
  Module module_;
  bool keeps_all_;
  std::vector<Scope> scopes_{1};
};

}  // namespace

bool Instruction::has(std::string_view modifier) const { return includes(words, {modifier}); }

std::string Instruction::opcode() const { return fmt::format("{}", fmt::join(words, ".")); }

std::string_view callee_of(const Instruction& call) {
  const auto is_list = [](const std::string& operand) { return operand.starts_with('('); };
  const auto callee = std::find_if_not(call.operands.begin(), call.operands.end(), is_list);
  // A call through a pointer ends with a prototype or a table.
  if (callee == call.operands.end() || !std::all_of(callee + 1, call.operands.end(), is_list)) return {};
  return *callee;
}

Module parse(std::string_view source, const std::string& file, Kept kept) { return Parser(source, file, kept).parse(); }

}  // namespace warpstack::ptx
