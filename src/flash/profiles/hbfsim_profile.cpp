#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/error.hpp"
#include "flash/profiles/foreign_profile.hpp"
#include "flash/settings.hpp"

namespace warpstack::flash {
namespace {

using Json = nlohmann::json;

constexpr std::string_view thermal_prefix = "thermal_reliability.";

/// Lists the top-level members, and those of the thermal object as `thermal_reliability.NAME`. Returns all.
Json add_json_fields(ForeignProfile& profile, const std::string& text, const std::string& file) {
  constexpr int deepest = 32;
  std::istringstream stream(text);
  std::string outer;
  std::string inner;
  const auto visit = [&](int depth, Json::parse_event_t event, const Json& node) {
    using Event = Json::parse_event_t;
    // The parser has read one character past a number, which may be the end of its line.
    const auto offset = static_cast<std::size_t>(stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in)) - 1;
    if (depth > deepest) throw InputError("{}: nested more than {} deep", place_in(file, text, offset), deepest);
    if (event == Event::key && depth <= 2) (depth == 1 ? outer : inner) = node.get<std::string>();
    if (event == Event::key || event == Event::object_end || event == Event::array_end) return true;
    const bool is_thermal = outer + '.' == thermal_prefix;
    if (depth == (is_thermal ? 2 : 1)) {
      const std::string spelling = node.is_string()      ? node.get<std::string>()
                                   : node.is_discarded() ? "..."
                                                         : node.dump();
      profile.add_field(is_thermal ? outer + '.' + inner : outer, spelling, text, offset);
    }
    if (depth == 0 && event != Event::object_start)
      throw InputError("{}: an HBFSim profile must be one JSON object", file);
    return true;
  };
  try {
    return Json::parse(stream, visit, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::parse_error& error) {
    const std::string_view message = error.what();
    throw InputError("{}: not valid JSON: {}", place_in(file, text, error.byte - 1),
                     message.substr(message.find(": ") + 2, 200));
  } catch (const Json::out_of_range&) {
    throw InputError("{}: holds a number that is too large", file);
  }
}

/// Pages take the latencies of their kinds if the file gives those, and otherwise the one for all.
void copy_hbfsim_latencies(ForeignProfile& profile, const std::string& kind) {
  std::vector<std::string> levels;
  if (profile.accept("nand_technology", {"MLC"})) levels = {"lsb", "msb"};
  if (profile.accept("nand_technology", {"TLC"})) levels = {"lsb", "csb", "msb"};
  if (profile.accept("nand_technology", {"QLC"})) levels = {"lsb", "csb", "msb", "tsb"};
  if (levels.empty()) levels = {"lsb"};
  for (std::string& level : levels) {
    level = fmt::format("page_{}_latency_{}_ns", kind, level);
    if (!profile.has(level)) level = kind + "_latency_ns";
  }
  profile.copy_latencies(kind, levels);
}

void copy_hbfsim_thermal(ForeignProfile& profile) {
  struct Counterpart {
    const char* field;
    const char* key;
    double factor = 1;
  };
  constexpr double picojoules_per_bit = 1e12 / 8;
  constexpr Counterpart counterparts[] = {
      {"constant_gpu_c", "thermal.gpu"},
      {"ambient_c", "thermal.ambient"},
      {"initial_hbf_junction_c", "thermal.initial"},
      {"tau_seconds", "thermal.time_constant"},
      {"gpu_coupling_ratio", "thermal.coupling"},
      {"thermal_resistance_c_per_w", "thermal.resistance"},
      {"controller_period_ms", "thermal.step", 1e-3},
      {"rtt_c", "thermal.recover"},
      {"ltt_c", "thermal.light"},
      {"stt_c", "thermal.severe"},
      {"shutdown_c", "thermal.shutdown"},
      {"light_service_ppm", "thermal.light_rate", 1e-6},
      {"idle_power_w", "energy.idle"},
      {"read_energy_j_per_byte", "energy.read", picojoules_per_bit},
      {"write_energy_j_per_byte", "energy.program", picojoules_per_bit},
      {"reference_retention_hours", "retention.life"},
      {"reference_retention_temperature_c", "retention.temperature"},
      {"retention_activation_energy_ev", "retention.activation"},
      {"refresh_damage_threshold", "retention.refresh_damage"},
      {"read_disturb_limit", "retention.refresh_reads"},
      {"reliability_time_acceleration", "retention.acceleration"},
      {"max_pec", "wear.endurance"},
      {"reference_mtbf_hours", "wear.mtbf"},
      {"mtbf_reference_temperature_c", "wear.mtbf_temperature"},
      {"mtbf_activation_energy_ev_min", "wear.mtbf_activation"},
  };
  for (const auto& [name, key, factor] : counterparts) {
    const std::string field = std::string(thermal_prefix) + name;
    if (!profile.has(field)) continue;
    profile.copy_number(key, field, factor);
    profile.set("thermal.enabled", true, field);
    // Its energies per byte cover everything.
    if (std::string_view(key) == "energy.read") profile.set("energy.transfer", 0.0, field);
    if (std::string_view(key) == "energy.program") profile.set("energy.erase", 0.0, field);
  }
}

void copy_hbfsim_curve(ForeignProfile& profile, const Json& document) {
  constexpr std::string_view field = "empirical_vmem";
  if (!profile.has(field) || profile.accept(field, {"null"})) return;
  const auto column = [&](const char* name) {
    std::vector<std::int64_t> numbers;
    for (const Json& point : document.at(field).at("read_curve")) numbers.push_back(point.at(name));
    return numbers;
  };
  try {
    profile.set("timing.curve_pages", column("pages"), field);
    profile.set("timing.curve_times", column("cumulative_ns"), field);
    if (const Json& measured = document.at(field); measured.contains("program_p50_ns"))
      profile.set("timing.program", measured.at("program_p50_ns").get<double>(), field);
  } catch (const Json::exception&) {
    profile.refuse(field, "must have a read_curve whose points give pages and cumulative_ns as numbers");
  }
}

/// HBFSim stretches its delays so that its emulator can keep up, and reports modelled time without that.
void copy_hbfsim_time_scale(ForeignProfile& profile) {
  if (!profile.has("time_scale")) return;
  const double scale = profile.number("time_scale", {1e-9, 1e9});
  profile.time_scale = scale;
  if (scale != 1)
    profile.add_note(fmt::format("time_scale {} paces live emulation only, and is no part of modelled time", scale));
}

}  // namespace

ForeignProfile read_hbfsim_profile(const std::string& text, const std::string& file) {
  ForeignProfile profile(file);
  const Json document = add_json_fields(profile, text, file);
  profile.set("name", profile.text("name"), "name");
  profile.copy_number("geometry.capacity", "capacity_bytes", 1 / bytes_per_gib);
  profile.copy_number("geometry.page_bytes", "page_bytes");
  profile.copy_number("geometry.channels", "channels");
  profile.copy_number("geometry.dies", "dies_per_channel");
  profile.copy_number("geometry.planes", "planes_per_die");
  profile.copy_number("geometry.pages_per_block", "pages_per_block");
  profile.copy_striping("plane_allocation_scheme", 1, profile.count("dies_per_channel"));

  if (profile.has("nand_technology") && !profile.accept("nand_technology", {"SLC", "MLC", "TLC", "QLC"})) {
    profile.refuse("nand_technology", "must be SLC, MLC, TLC or QLC");
  }
  copy_hbfsim_latencies(profile, "read");
  copy_hbfsim_latencies(profile, "program");
  constexpr double programs_per_erase = 10;  // The file has no erase time, and this is what HBFSim assumes.
  profile.copy_number("timing.erase", "program_latency_ns", programs_per_erase);

  profile.copy_number("channel.width", "channel_width_bits");
  profile.copy_number("channel.rate", "channel_transfer_rate_mtps");
  profile.copy_number("queue.depth", "queue_depth");
  profile.set("queue.bandwidth_cap", profile.number("aggregate_bandwidth_bytes_per_s", {1, 1e19}) / bytes_per_gb,
              "aggregate_bandwidth_bytes_per_s");
  profile.copy_number("front_end.cache", "hbm_cache_bytes", 1.0 / mib);
  profile.copy_number("hybrid.sample_rate", "reference_sample_rate");
  if (profile.number("reference_warmup_requests", {0, 1e19}) > 0) {
    profile.copy_number("hybrid.window", "reference_warmup_requests");
  }
  copy_hbfsim_thermal(profile);
  copy_hbfsim_curve(profile, document);
  copy_hbfsim_time_scale(profile);
  return profile;
}

}  // namespace warpstack::flash
