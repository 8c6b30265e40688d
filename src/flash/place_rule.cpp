#include "flash/place_rule.hpp"

#include <fnmatch.h>

#include <cctype>
#include <charconv>
#include <utility>

#include "base/byte_size.hpp"
#include "base/error.hpp"

namespace warpstack::flash {
namespace {

/// Reads a rule from left to right, ignoring case and spaces.
class RuleReader {
 public:
  explicit RuleReader(std::string_view text) : text_(text) {
    for (const unsigned char c : text) {
      if (std::isspace(c) == 0) rest_ += static_cast<char>(std::tolower(c));
    }
  }

  [[nodiscard]] bool starts_with(std::string_view word) const { return rest_.starts_with(word); }
  bool take(std::string_view word) {
    if (!starts_with(word)) return false;
    rest_.erase(0, word.size());
    return true;
  }

  std::uint64_t number() {
    const int base = take("0x") ? 16 : 10;
    std::uint64_t value = 0;
    consume(std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, base));
    return value;
  }

  std::uint64_t bytes() {
    if (starts_with("0x")) return number();
    return parse_byte_size(std::exchange(rest_, {}), fmt::format("cannot place '{}'", text_));
  }

  void require(bool holds, std::string_view complaint) const {
    if (!holds) throw InputError("cannot place '{}': {}", text_, complaint);
  }
  void finish() const { require(rest_.empty(), "'" + rest_ + "' is left over"); }

 private:
  void consume(std::from_chars_result read) {
    require(read.ec == std::errc(), "a number is missing or too large");
    rest_.erase(0, read.ptr - rest_.data());
  }

  std::string_view text_;
  std::string rest_;
};

void read_addresses(RuleReader& in, PlaceRule& rule) {
  rule.least = in.number();
  const bool has_size = in.take("+");
  in.require(has_size || (in.take("-") && in.starts_with("0x")), "a range is 0xFIRST-0xEND or 0xFIRST+SIZE");
  const Address end = has_size ? rule.least + in.bytes() : in.number();
  in.require(end > rule.least, "the range must end after it starts");
  rule.most = end - 1;
}

void read_size(RuleReader& in, PlaceRule& rule) {
  const bool above = in.take(">");
  const bool below = !above && in.take("<");
  const std::uint64_t strict = in.take("=") ? 0 : 1;
  const std::uint64_t bytes = in.bytes();
  in.require(!below || bytes >= strict, "nothing is that small");
  if (!below) rule.least = bytes + strict;
  if (!above) rule.most = bytes - strict;
}

void read_order(RuleReader& in, PlaceRule& rule) {
  rule.least = in.number();
  rule.most = in.take("-") ? in.number() : rule.least;
  in.require(rule.least >= 1 && rule.most >= rule.least, "allocations count upwards from 1");
}

/// Takes an ending such as `@40%` off the text.
double take_share(std::string_view& text) {
  const std::size_t at = text.rfind('@');
  if (at == std::string_view::npos || !text.ends_with('%')) return 1;
  double percent = -1;
  if (std::from_chars(&text[at + 1], &text.back(), percent).ptr != &text.back() || !(percent >= 0 && percent <= 100))
    throw InputError("cannot place '{}': a share is from @0% to @100%", text);
  text = text.substr(0, at);
  return percent / 100;
}

}  // namespace

PlaceRule PlaceRule::parse(std::string_view text) {
  const double share = take_share(text);
  RuleReader in(text);
  PlaceRule rule{.text = std::string(text), .share = share};
  if (in.starts_with("0x")) {
    rule.kind = Kind::addresses;
    read_addresses(in, rule);
  } else if ((in.starts_with("size<") || in.starts_with("size>") || in.starts_with("size=")) && in.take("size")) {
    rule.kind = Kind::size;
    read_size(in, rule);
  } else if (in.take("allocation=")) {
    rule.kind = Kind::order;
    read_order(in, rule);
  } else {
    in.require(!text.empty(), "the rule is empty");
    return rule;
  }
  in.finish();
  return rule;
}

bool PlaceRule::chooses_allocation(std::uint64_t number, std::uint64_t bytes) const {
  const std::uint64_t value = kind == Kind::size ? bytes : number;
  return (kind == Kind::size || kind == Kind::order) && value >= least && value <= most;
}

bool PlaceRule::chooses_name(const std::string& name) const {
  return kind == Kind::name && !name.empty() && (name == text || ::fnmatch(text.c_str(), name.c_str(), 0) == 0);
}

}  // namespace warpstack::flash
