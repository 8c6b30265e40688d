#include "analysis/read/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/read/timeline_reader.hpp"
#include "base/error.hpp"
#include "base/text_file.hpp"
#include "run/simulate.hpp"

namespace warpstack::analysis {
namespace {

using Json = nlohmann::ordered_json;

constexpr int newest_schema = 1;
constexpr int deepest_nesting = 16;
/// Objects keep their order, at the price of a search for each key.
constexpr int most_keys = 2048;
/// In one kernel, or outside the kernels. A kernel's timeline does not count.
constexpr std::size_t most_values = 1 << 22;

/// A JSON object with its place, so that every complaint about a member can name both.
class Members {
 public:
  Members(const Json& object, std::string place) : object_(object), place_(std::move(place)) {
    if (!object.is_object()) throw InputError("{}: is not an object", place_);
  }

  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] const Json::object_t& all() const { return object_.get_ref<const Json::object_t&>(); }
  [[nodiscard]] bool has(const char* key) const { return find(key) != nullptr; }

  [[nodiscard]] bool has_object(const char* key) const { return has(key) && find(key)->is_object(); }

  // A member that is missing or null reads as empty, or as 0.
  [[nodiscard]] Members object(const char* key) const {
    static const Json none = Json::object();
    return {typed(key, &Json::is_object, "an object", none), place_};
  }
  [[nodiscard]] const Json& list(const char* key) const {
    static const Json none = Json::array();
    return typed(key, &Json::is_array, "a list", none);
  }
  [[nodiscard]] std::string text(const char* key) const { return typed(key, &Json::is_string, "text", ""); }
  [[nodiscard]] bool flag(const char* key) const { return typed(key, &Json::is_boolean, "true or false", false); }
  [[nodiscard]] double number(const char* key) const { return has(key) ? amount(*find(key), key) : 0; }
  [[nodiscard]] std::uint64_t count(const char* key, double most = 1e19) const {
    const double value = number(key);
    if (value != std::floor(value) || value > most) refuse(key, "a whole number in range");
    return static_cast<std::uint64_t>(value);
  }
  [[nodiscard]] std::vector<std::string> texts(const char* key) const {
    std::vector<std::string> all;
    for (const Json& entry : list(key)) {
      if (!entry.is_string()) refuse(key, "a list of texts");
      all.push_back(entry);
    }
    return all;
  }

  static bool is_amount(const Json& value) {
    return value.is_number() && value.get<double>() >= 0 && value.get<double>() < 1e30;
  }
  [[nodiscard]] double amount(const Json& value, std::string_view key) const {
    if (!is_amount(value)) refuse(key, "a number of 0 or more");
    return value;
  }
  [[noreturn]] void refuse(std::string_view key, std::string_view expected) const {
    throw InputError("{}: '{}' must be {}", place_, key, expected);
  }

 private:
  [[nodiscard]] const Json* find(const char* key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }
  const Json& typed(const char* key, bool (Json::*is_right)() const noexcept, const char* expected,
                    const Json& otherwise) const {
    const Json* value = find(key);
    if (value != nullptr && !(value->*is_right)()) refuse(key, expected);
    return *(value == nullptr ? &otherwise : value);
  }

  const Json& object_;
  std::string place_;
};

std::optional<Shape> shape_in(const Members& kernel, const char* key) {
  if (!kernel.has(key)) return std::nullopt;
  const Members sizes = kernel.object(key);
  const auto size = [&](const char* axis) {
    return sizes.has(axis) ? static_cast<std::uint32_t>(sizes.count(axis, UINT32_MAX)) : 1;
  };
  return Shape{size("x"), size("y"), size("z")};
}

Launch launch_in(const Members& kernel) {
  return {.place = kernel.place(),
          .workload = kernel.text("workload"),
          .id = kernel.has("id") ? std::optional(kernel.count("id")) : std::nullopt,
          .name = kernel.text("name"),
          .grid = shape_in(kernel, "grid"),
          .block = shape_in(kernel, "block")};
}

Timeline timeline_in(const Members& kernel) {
  const Members members = kernel.object("timeline");
  Timeline timeline{.interval_ns = members.number("interval_ns")};
  for (const auto& [name, counts] : members.object("series").all()) {
    if (!counts.is_array()) members.refuse(name, "a list of counts");
    std::vector<double>& series = timeline.series[name];
    for (const Json& count : counts) series.push_back(members.amount(count, name));
  }
  // `take_timeline_value` has taken a kernel's powers, and left only what is none.
  if (!std::ranges::all_of(members.list("power_w"), Members::is_amount))
    members.refuse("power_w", "a number of 0 or more");
  if (!timeline.empty() && timeline.interval_ns == 0) members.refuse("interval_ns", "above 0");
  return timeline;
}

HotInstruction instruction_in(const Members& members) {
  return {.pc = members.count("pc"),
          .opcode = members.text("opcode"),
          .file = members.text("file"),
          .line = members.count("line"),
          .executed = members.number("executed"),
          .stall_cycles = members.number("stall_cycles")};
}

FindingRecord finding_in(const Members& members) {
  const bool is_of_kernel = members.has("kernel") && members.text("scope") != "run";
  const Json& pcs = members.list("pcs");
  return {.kernel = is_of_kernel ? std::optional(members.count("kernel")) : std::nullopt,
          .name = is_of_kernel ? members.text("name") : "",
          .function = members.count("function"),
          .launches = members.number("launches"),
          .title = members.text(members.has("title") ? "title" : "kind"),
          .where = members.text("where"),
          .evidence = members.text(members.has("evidence") ? "evidence" : "text"),
          .advice = members.text("advice"),
          .gain = members.number("gain"),
          .is_replayed = members.flag("replayed"),
          .pc = !pcs.empty() && pcs.front().is_number_unsigned() ? std::optional<std::uint64_t>(pcs.front())
                                                                 : std::nullopt};
}

/// Calls `take(dotted key, value)` for each member that is no object, at any depth.
void for_each_leaf(const Json::object_t& object, const std::string& prefix,
                   const std::function<void(const std::string&, const Json&)>& take) {
  for (const auto& [key, value] : object)
    value.is_object() ? for_each_leaf(value.get_ref<const Json::object_t&>(), prefix + key + '.', take)
                      : take(prefix + key, value);
}

void read_value(const std::string& key, const Json& value, KernelRecord& kernel, KernelTable& table) {
  if (value.is_null() || value.is_array()) return;
  const std::size_t column = table.columns.add(key, kernel.launch.place);
  if (Members::is_amount(value)) return kernel.set(column, value);
  if (table.faults.contains(key)) return;
  table.faults[key] = fmt::format("{}: '{}' must be a number of 0 or more", kernel.launch.place, key);
}

KernelRecord kernel_in(const Members& members, KernelTable& table) {
  constexpr std::array<std::string_view, 9> not_values{"workload", "id",   "name",  "demangled_name", "layer",
                                                       "bound",    "grid", "block", "timeline"};
  KernelRecord kernel{
      .launch = launch_in(members),
      .layer = members.text("layer"),
      .bound = members.text("bound"),
      .occupancy_limit = members.has_object("occupancy") ? members.object("occupancy").text("limit") : "",
      .values = std::vector(table.columns.names().size(), no_value),
      .timeline = timeline_in(members)};
  for (const Json& instruction : members.list("hot_instructions")) {
    kernel.hot_instructions.push_back(instruction_in({instruction, members.place() + ": hot_instructions"}));
  }
  for_each_leaf(members.all(), "", [&](const std::string& key, const Json& value) {
    if (std::ranges::count(not_values, key.substr(0, key.find('.'))) == 0) read_value(key, value, kernel, table);
  });
  return kernel;
}

class DocumentReader {
 public:
  explicit DocumentReader(std::string file) : file_(std::move(file)) {}

  Document read(std::string_view text) && {
    const Json root = parse(text);
    const Members top(root, file_);
    const bool is_correlation = top.has("pairs");
    if (!is_correlation && !top.has("kernels")) {
      throw InputError("{}: has no 'kernels', so it is not the JSON of 'warpstack sim' or 'correlate'", file_);
    }
    if (top.number("schema") > newest_schema) {
      throw InputError("{}: has schema {}; a newer warpstack is needed", file_, top.number("schema"));
    }
    const char* const list = is_correlation ? "pairs" : "kernels";
    if (!top.list(list).empty()) top.refuse(list, "a list of objects");
    return is_correlation ? Document(finish_correlation(top)) : Document(finish_run(top));
  }

 private:
  using Event = Json::parse_event_t;

  /// Where the parser stands at one depth.
  struct Level {
    /// Empty in a list.
    std::string key;
    int keys = 0;
    /// The values that the document held when the latest object of this depth began.
    std::size_t held_before = 0;
  };

  /// Returns whether the document is to hold it. Each kernel is taken out as soon as it is whole, so that memory holds
  /// only their compact form.
  bool keeps(int depth, Event event, const Json& parsed) {
    if (depth > deepest_nesting) throw InputError("{}: is nested more than {} deep", file_, deepest_nesting);
    // Of each rank, a page needs only the times.
    const bool is_nested = event == Event::object_start || event == Event::array_start;
    if (depth >= (is_nested ? 3 : 4) && levels_[1].key == "ranks") return false;
    if (event == Event::value && take_timeline_value(depth, parsed)) return false;
    Level& level = levels_[depth];
    if (event == Event::object_start) level.held_before = held_values_;
    if (++held_values_ > most_values) throw InputError("{}: has a part with more than {} values", file_, most_values);
    if (event == Event::object_start || event == Event::array_start) levels_[depth + 1] = {};
    if (event == Event::key) {
      level.key = parsed;
      if (++level.keys > most_keys) throw InputError("{}: has an object of more than {} keys", file_, most_keys);
    }
    if (event != Event::object_end || !take_entry(depth, parsed)) return true;
    held_values_ = level.held_before;
    return false;
  }

  bool take_entry(int depth, const Json& object) {
    const std::string_view list = depth == 2 || depth == 3 ? std::string_view(levels_[depth - 1].key) : "";
    if (depth == 2 && list == "kernels") add_kernel(object);
    if (depth == 2 && list == "pairs") add_pair(object);
    if (depth == 2 && list == "collectives") add_collective({object, file_ + ": collectives"});
    if (depth == 2 && list == "source") add_source(object);
    // Layers and placed ranges grow with the run too, and no page needs them.
    return depth == 2
               ? list == "kernels" || list == "collectives" || list == "pairs" || list == "layers" || list == "source"
               : list == "placed";
  }

  Json parse(std::string_view text) {
    const auto keep = [this](int depth, Event event, Json& parsed) { return keeps(depth, event, parsed); };
    try {
      return Json::parse(text, keep, true, true);
    } catch (const Json::parse_error& error) {
      const std::string_view before = text.substr(0, error.byte - 1);
      throw InputError("{}:{}: is not valid JSON{}", file_, 1 + std::count(before.begin(), before.end(), '\n'),
                       error.byte > text.size() ? "; the file is cut off" : "");
    } catch (const Json::out_of_range&) {
      throw InputError("{}: holds a number that is too large", file_);
    }
  }

  /// A timeline can have millions of intervals, so its numbers never enter the document.
  bool take_timeline_value(int depth, const Json& value) {
    const auto key = [this](int at) -> const std::string& { return levels_[at].key; };
    if (key(1) != "kernels" || key(3) != "timeline" || !Members::is_amount(value)) return false;
    const bool is_count = depth == 6 && key(4) == "series" && key(6).empty();
    const bool is_power = depth == 5 && key(4) == "power_w" && key(5).empty();
    if (is_count) timeline_.add_count(key(5), value);
    if (is_power) timeline_.add_watts(value);
    return is_count || is_power;
  }

  void add_kernel(const Json& object) {
    KernelTable& table = run_.table;
    const Members members(object, fmt::format("{}: kernels[{}]", file_, table.kernels.size()));
    KernelRecord kernel = kernel_in(members, table);
    std::exchange(timeline_, {}).fill(kernel.timeline, members.number("duration_ns"));
    if (!kernel.timeline.empty() && kernel.timeline.interval_ns == 0) members.refuse("interval_ns", "above 0");
    table.add(std::move(kernel));
  }

  void add_collective(const Members& call) {
    LikeCollectives& like = run_.node.collectives[{call.text("kind"), call.number("group_size"), call.number("bytes"),
                                                   call.text("algorithm") + ", " + call.text("protocol")}];
    like = {like.calls + 1, like.duration_ns + call.number("duration_ns"), like.exposed_ns + call.number("exposed_ns")};
  }

  void add_source(const Json& object) {
    const Members function(object, file_ + ": source");
    run_.source.push_back({function.count("kernel"), function.text("name"), function.count("function"),
                           function.number("duration_ns"), object.dump()});
  }

  void read_ranks(const Members& top) {
    run_.node.gpus = top.object("node").number("gpus");
    run_.node.shown_rank = top.object("node").number("shown_rank");
    for (const Json& entry : top.list("ranks")) {
      const Members rank(entry, file_ + ": ranks");
      std::map<std::string, double>& times = run_.node.ranks.emplace_back();
      for (const char* key : {"rank", "end_ns", "compute_ns", "communication_ns", "exposed_ns", "waited_ns"})
        times[key] = rank.number(key);
    }
  }

  void add_pair(const Json& object) {
    const std::size_t position = correlation_.pairs.size();
    const Members pair(object, fmt::format("{}: pairs[{}]", file_, position));
    correlation_.simulated.add(kernel_in(pair.object("simulated"), correlation_.simulated));
    correlation_.measured.add(kernel_in(pair.object("measured"), correlation_.measured));
    correlation_.pairs.push_back({position, position});
  }

  RunResult finish_run(const Members& top) {
    run_.total = kernel_in(top.object("total"), run_.table);
    run_.trace_path = top.object("host").text("trace");
    run_.table.device = top.object("gpu").text("name");
    if (top.object("options").has("cold")) run_.table.cold = top.object("options").flag("cold");
    for (const std::string& warning : top.texts("warnings")) run_.table.warnings.push_back(file_ + ": " + warning);
    const auto take_setting = [&](const std::string& key, const Json& value) {
      run_.settings[key] = value.is_string() ? value.get<std::string>() : value.dump();
    };
    for_each_leaf(top.object("gpu").all(), "", take_setting);
    for_each_leaf(top.object("options").all(), "options.", take_setting);
    for (const auto& [name, peak] : top.object("peaks").all()) run_.peaks[name] = top.amount(peak, name);
    read_ranks(top);
    if (top.has("findings")) run_.findings.emplace();
    for (const Json& entry : top.list("findings")) run_.findings->push_back(finding_in({entry, file_ + ": findings"}));
    return std::move(run_);
  }

  Correlation finish_correlation(const Members& top) {
    for (const auto& [key, table] :
         {std::pair{"simulated", &correlation_.simulated}, {"measured", &correlation_.measured}}) {
      table->device = top.object(key).text("device");
      if (top.object(key).has("cold")) table->cold = top.object(key).flag("cold");
    }
    correlation_.at_measured_clocks = top.text("clocks") == "measured";
    correlation_.floor = top.number("floor");
    correlation_.warnings = top.texts("warnings");
    for (const auto& [name, figures] : top.object("counters").all()) {
      if (name != long_cycles) correlation_.counters.push_back(name);
    }
    for (const Json& entry : top.list("unpaired")) {
      const Members members(entry, file_ + ": unpaired");
      correlation_.unpaired.push_back({.side = members.text("side") == "measured" ? Side::measured : Side::simulated,
                                       .launch = launch_in(members),
                                       .cause = members.text("cause")});
    }
    return std::move(correlation_);
  }

  std::string file_;
  std::array<Level, deepest_nesting + 2> levels_;
  std::size_t held_values_ = 0;
  TimelineReader timeline_;
  RunResult run_;
  Correlation correlation_;
};

}  // namespace

RunFigures read_run_figures(const std::filesystem::path& path) {
  const auto is_of_the_run = [](int /*depth*/, Json::parse_event_t event, Json& parsed) {
    constexpr std::array<std::string_view, 10> others{"findings", "source",  "gpu",    "options",     "peaks",
                                                      "profile",  "kernels", "layers", "collectives", "ranks"};
    return event != Json::parse_event_t::key || std::ranges::count(others, parsed.get_ref<std::string&>()) == 0;
  };
  const std::string text = bytes_of_file(path);
  const Json root = Json::parse(std::string_view(text), is_of_the_run, false);
  if (!root.is_object()) throw Failure("{}: is not the JSON of 'warpstack sim'", path.string());
  const Members top(root, path.string());
  RunFigures figures{.warnings = top.texts("warnings")};
  // The result of `llm` has its figures at the top.
  const bool has_total = root.contains("total");
  for_each_leaf(top.all(), "", [&](const std::string& key, const Json& value) {
    if (key == "schema" || (has_total && key.find('.') == std::string::npos)) return;
    if (!value.is_primitive() || value.is_null()) return;
    figures.values.emplace_back(key.starts_with("total.") ? key.substr(key.find('.') + 1) : key, value.dump());
  });
  if (!has_total) return figures;
  std::vector<std::string_view> mnemonics;
  for (const auto& [mnemonic, count] : top.object("unknown_opcodes").all()) mnemonics.emplace_back(mnemonic);
  if (!mnemonics.empty()) figures.warnings.push_back(run::describe_unknown_opcodes(mnemonics));
  return figures;
}

Document read_json_file(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const auto size = static_cast<std::size_t>(::lseek(descriptor, 0, SEEK_END));
  void* const bytes = descriptor < 0 ? MAP_FAILED : ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const std::string cause = std::generic_category().message(errno);
  ::close(descriptor);
  if (bytes == MAP_FAILED) throw InputError("{}: cannot read: {}", path.string(), cause);
  const std::shared_ptr<void> mapping(bytes, [size](void* start) { ::munmap(start, size); });
  return read_json_document(path.string(), {static_cast<const char*>(bytes), size});
}

Document read_json_document(const std::string& file, std::string_view text) { return DocumentReader(file).read(text); }

}  // namespace warpstack::analysis
