#include "cli/accel_sim/options.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/text_file.hpp"
#include "base/units.hpp"
#include "trace/malformed.hpp"

namespace warpstack::cli::accel_sim {
namespace {

constexpr std::size_t most_config_files = 64;
constexpr std::size_t most_config_bytes = mib;
constexpr std::size_t most_options = 4096;
constexpr double largest_number = 1e12;

bool is_option_name(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isalpha(static_cast<unsigned char>(word[1])) != 0;
}

}  // namespace

std::vector<std::string_view> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    if (!part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return parts;
}

std::string Option::describe() const { return place.empty() ? name : place + ": " + name; }

void Option::refuse(std::string_view expected) const {
  throw InputError("{} must be {}, not {}", describe(), expected, trace::excerpt(value));
}

double Option::integer(double least) const {
  // A flag that stands alone is on.
  if (value.empty() && least == 0) return 1;
  char* end = nullptr;
  const auto number = static_cast<double>(std::strtoll(value.c_str(), &end, 0));
  if (*end != 0 || number < least || number > largest_number) refuse(fmt::format("a whole number from {} up", least));
  return number;
}

double Option::number_in(std::string_view text) const {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !(number >= 0 && number <= largest_number)) {
    throw InputError("{} has {} where a number belongs", describe(), trace::excerpt(text));
  }
  return number;
}

std::vector<double> Option::numbers(std::size_t count) const {
  std::vector<double> all;
  for (const std::string_view part : parts_of(value, ":, ")) all.push_back(number_in(part));
  if (all.size() < count) refuse(fmt::format("{} numbers between colons or commas", count));
  return all;
}

Options::Options(const std::vector<std::string>& words) {
  std::vector<Word> placed;
  placed.reserve(words.size());
  for (const std::string& word : words) placed.push_back({word});
  read(placed);
}

std::vector<Options::Word> Options::words_in(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, most_config_bytes);
  std::vector<Word> words;
  bool in_quotes = false;
  std::size_t line_number = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    ++line_number;
    for (std::string_view part : parts_of(line.substr(0, line.find('#')), " \t\f\v")) {
      if (in_quotes) {
        words.back().text += ' ';
      } else {
        if (words.size() == 2 * most_options)
          throw InputError("{}: has more than {} options", path.string(), most_options);
        words.push_back({"", fmt::format("{}:{}", path.string(), line_number)});
        in_quotes = part.starts_with('"');
        part.remove_prefix(in_quotes ? 1 : 0);
      }
      const bool closes = in_quotes && part.ends_with('"');
      words.back().text += part.substr(0, part.size() - (closes ? 1 : 0));
      in_quotes &= !closes;
    }
  }
  if (in_quotes) throw InputError("{}: this quote is never closed", words.back().place);
  // A failed copy leaves such a file, and the built-in machine would silently stand for it.
  if (words.empty()) throw InputError("{}: holds no options", path.string());
  return words;
}

void Options::read(const std::vector<Word>& words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!is_option_name(word->text)) {
      throw InputError("{}expected an option such as -trace or -gpgpu_n_mem, found {}",
                       word->place.empty() ? "" : word->place + ": ", trace::excerpt(word->text));
    }
    Option option{.name = word->text, .place = word->place};
    if (word + 1 != words.end() && !is_option_name(word[1].text)) option.value = (++word)->text;
    if (option.name == "-config") {
      read_file(option);
    } else {
      options_[option.name] = option;
    }
  }
}

void Options::read_file(const Option& config) {
  if (config.value.empty()) config.refuse("followed by a file");
  if (files_.size() == most_config_files) {
    throw InputError("{} makes more than {} files; does one include itself?", config.describe(), most_config_files);
  }
  files_.emplace_back(config.value);
  read(words_in(config.value));
}

const Option* Options::take(const std::string& name) {
  used_[name] = true;
  const auto found = options_.find(name);
  return found == options_.end() ? nullptr : &found->second;
}

double Options::integer(const std::string& name, double absent, double least) {
  const Option* option = take(name);
  return option == nullptr ? absent : option->integer(least);
}

std::vector<Option> Options::unused() const {
  std::vector<Option> left;
  for (const auto& [name, option] : options_) {
    if (!used_.contains(name) || !used_.at(name)) left.push_back(option);
  }
  return left;
}

std::vector<std::string> Options::known_names() const {
  std::vector<std::string> names{"-config"};
  for (const auto& [name, used] : used_) names.push_back(name);
  return names;
}

}  // namespace warpstack::cli::accel_sim
