#include "base/parameter_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/json_writer.hpp"

namespace warpstack {

std::string to_toml(const ParameterValue& value) {
  // TOML's strings have JSON's escapes.
  if (const auto* text = std::get_if<std::string>(&value)) return json_string(*text);
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

std::string to_toml_file(const std::vector<Parameter>& parameters) {
  std::string text;
  std::string section;
  for (const Parameter& parameter : grouped_by_section(parameters)) {
    if (parameter.key == "name" || parameter.key == "validated" || parameter.key == "compared") continue;
    if (section_of(parameter.key) != section) {
      section = section_of(parameter.key);
      text += fmt::format("\n[{}]\n", section);
    }
    const GivenValue& given = parameter.given;
    std::string value = to_toml(given.value);
    if (!given.origin.empty()) value = fmt::format("{{ value = {}, origin = {} }}", value, json_string(given.origin));
    const std::string unit = parameter.unit.empty() ? "" : fmt::format(" ({})", parameter.unit);
    text += fmt::format("# {}{}\n{} = {}\n", parameter.description, unit, name_in_section(parameter.key), value);
  }
  return text;
}

std::string describe(Range range) { return fmt::format("{} to {}", range.least, range.most); }

std::string allowed_values(const Parameter& parameter) {
  const ParameterValue& value = parameter.given.value;
  if (!parameter.choices.empty()) return fmt::format("{}", fmt::join(parameter.choices, ", "));
  if (std::holds_alternative<bool>(value)) return "true, false";
  if (std::holds_alternative<std::string>(value)) return "text";
  return (std::holds_alternative<std::vector<std::int64_t>>(value) ? "list of " : "") + describe(parameter.range);
}

std::string_view section_of(std::string_view key) {
  const std::size_t dot = key.rfind('.');
  return dot == std::string_view::npos ? std::string_view() : key.substr(0, dot);
}

std::string_view name_in_section(std::string_view key) { return key.substr(key.rfind('.') + 1); }

std::vector<Parameter> grouped_by_section(std::vector<Parameter> parameters) {
  // A section's rank lists when each of its enclosing sections, and then itself, first appeared.
  std::map<std::string, std::vector<std::size_t>, std::less<>> ranks{{"", {}}};
  for (const Parameter& parameter : parameters) {
    const std::string& key = parameter.key;
    for (std::size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1)) {
      const std::string section = key.substr(0, dot);
      std::vector<std::size_t> rank = ranks.find(section_of(section))->second;
      rank.push_back(ranks.size());
      ranks.try_emplace(section, std::move(rank));
    }
  }
  std::stable_sort(parameters.begin(), parameters.end(), [&](const Parameter& a, const Parameter& b) {
    return ranks.find(section_of(a.key))->second < ranks.find(section_of(b.key))->second;
  });
  return parameters;
}

}  // namespace warpstack
