#include "fuzz/targets.hpp"

#include <array>
#include <filesystem>
#include <fstream>

#include "analysis/correlate/correlate.hpp"
#include "analysis/correlate/writers.hpp"
#include "analysis/read/files.hpp"
#include "analysis/report/page.hpp"
#include "base/toml_values.hpp"
#include "flash/place_rule.hpp"
#include "flash/profiles/profiles.hpp"
#include "flash/replay/replay.hpp"
#include "flash/replay/request_trace.hpp"
#include "flash/thermal/scenario.hpp"
#include "flash/thermal/telemetry_file.hpp"
#include "gpu/config/machines.hpp"
#include "interop/accel_sim/translation.hpp"
#include "isa/decoded.hpp"
#include "isa/fatbin.hpp"
#include "llm/samples.hpp"
#include "llm/step.hpp"
#include "run/checkpoint.hpp"
#include "run/digest.hpp"
#include "run/plugins/build.hpp"
#include "run/simulate.hpp"
#include "support/temp_dir.hpp"
#include "sweep/study_file.hpp"
#include "trace/accelsim/kernel_list.hpp"
#include "trace/accelsim/line_formatter.hpp"
#include "trace/kernel_choice.hpp"
#include "trace/kernel_name.hpp"
#include "tune/measurements.hpp"

namespace warpstack::test {
namespace {

std::filesystem::path as_file(std::string_view bytes, const char* name) {
  static TempDir folder;
  return folder.write(name, bytes);
}

TableReader as_rows(std::string_view bytes) {
  return {"input", [bytes](std::span<char> buffer) mutable {
            const std::size_t size = bytes.copy(buffer.data(), buffer.size());
            bytes.remove_prefix(size);
            return size;
          }};
}

void discard(std::string_view /*text*/) {}

/// A few bytes can stand for a very long trace, which is no fault.
constexpr std::uint64_t most_steps = 4096;

/// Reads the steps as the exporter does. Returns whether that was all of them.
bool walk(const trace::Trace& trace) {
  std::uint64_t steps = 0;
  std::string text;
  for (std::size_t position = 0; position < trace.commands().size(); ++position) {
    const auto* kernel = std::get_if<trace::Kernel>(&trace.commands()[position].action);
    if (kernel == nullptr) continue;
    const auto reader = trace.read_kernel(position);
    trace::accelsim::LineFormatter formatter(*kernel, reader->code(), 6);
    std::vector<trace::WarpCursor> warps(kernel->warps_per_cta());
    for (std::uint64_t cta = 0; cta < kernel->traced_ctas; ++cta) {
      reader->open_cta(cta, warps);
      for (trace::WarpCursor& warp : warps) {
        for (++steps; !warp.done() && ++steps < most_steps; warp.advance()) formatter.append_lines(warp, text);
        if (steps >= most_steps || text.size() > 64 * most_steps) return false;
      }
    }
  }
  return true;
}

void walk_and_simulate(const std::filesystem::path& path) {
  static const gpu::Settings machine = gpu::load_machine(
      "h100", {"gpc_sizes=[2]", "l2.slices=2", "l2.slice_size=16", "dram.channels=2", "launch.code_prefetch=1"});
  const trace::Trace trace = trace::Trace::open(path);
  if (!walk(trace)) return;
  try {
    run::simulate(trace, machine, {}, {}, {}, power::Choice());
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): warps may well wait for each other
  }
}

void fuzz_traceg(std::string_view bytes) { walk(trace::Trace::open(as_file(bytes, "k.traceg"))); }
void fuzz_tracez(std::string_view bytes) { walk(trace::Trace::open(as_file(bytes, "k.tracez"))); }
void fuzz_simulation(std::string_view bytes) { walk_and_simulate(as_file(bytes, "k.traceg")); }
void fuzz_wst(std::string_view bytes) { walk_and_simulate(as_file(bytes, "k.wst")); }

void fuzz_kernel_list(std::string_view bytes) {
  as_file("", "kernel-1.traceg");
  trace::accelsim::read_kernel_list(as_file(bytes, "kernelslist.g"));
}

void fuzz_accel_sim_config(std::string_view bytes) {
  static const GivenValues base = gpu::read_machine_files("h100").values;
  static const gpu::Settings settings = gpu::make_settings(base);
  // It would read whichever file the bytes name.
  if (bytes.find("-config") != std::string_view::npos) return;
  interop::accel_sim::Options options({"-config", as_file(bytes, "gpgpusim.config")});
  GivenValues values = interop::accel_sim::translate(options, settings);
  values.insert(base.begin(), base.end());
  const gpu::Settings machine = gpu::make_settings(std::move(values));
  interop::accel_sim::run_options(options, machine);
  interop::accel_sim::complaints_about(options, machine.architecture);
}

void fuzz_machine(std::string_view bytes) { gpu::load_machine(as_file(bytes, "machine.toml").string()); }
void fuzz_flash_profile(std::string_view bytes) { flash::load_profile(as_file(bytes, "profile").string()); }
void fuzz_study(std::string_view bytes) { sweep::read_study(as_file(bytes, "study.toml")); }
void fuzz_measurements(std::string_view bytes) { tune::Measurements::read(as_file(bytes, "measurements.csv")); }

/// The digest would stop nearly every change to the body, so bytes with no first line get a right one.
void fuzz_checkpoint(std::string_view bytes) {
  std::string file(bytes);
  if (!bytes.starts_with("warpstack"))
    file.insert(0, fmt::format("warpstack-checkpoint 1 job program {}\n", run::digest_of(bytes)));
  const run::Checkpoint checkpoint(as_file(file, "checkpoint"), {.job = "job", .program = "program"}, {});
}

void fuzz_requests(std::string_view bytes) {
  static const flash::Settings device = flash::load_profile("nominal", {"geometry.channels=2"}).settings;
  flash::RequestTrace requests(as_rows(bytes), {.capacity = device.geometry.total_bytes(), .merge_devices = true});
  flash::replay(device, {}, [&] {
    std::optional<flash::Request> request = requests.next();
    if (request) request->bytes = std::min<decltype(request->bytes)>(request->bytes, 64 * kib);
    return request;
  });
}

void fuzz_telemetry(std::string_view bytes) {
  for (const flash::SensorReadings& sensor : flash::read_telemetry(as_rows(bytes)))
    flash::fit_first_order(sensor.readings);
}

/// CSV files, exports of Nsight Compute, and the JSON of `sim` and `correlate`.
void fuzz_results(std::string_view bytes) {
  const std::filesystem::path path = as_file(bytes, "result");
  const analysis::Document document = analysis::read_document(path);
  const auto* read = std::get_if<analysis::Correlation>(&document);
  const analysis::Correlation correlation = read != nullptr ? *read : analysis::correlate({{path}, {path}});
  analysis::write_correlation_text(correlation, discard);
  analysis::write_correlation_json(correlation, discard);
}

/// What is typed on the command line. The first byte chooses the option.
void fuzz_arguments(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::string text(bytes.substr(1));
  const char option = bytes.front();
  if (option == 'p') static_cast<void>(flash::PlaceRule::parse(text).chooses_name("layers.0.weight"));
  if (option == 't') flash::parse_phase(text);
  if (option == 's') parse_override(text);
  if (option == 'k') trace::KernelChoice({text}).chooses({.id = 3, .name = "_Z3addPf"});
  if (option == 'n') trace::short_name(text);
  if (option == 'm') run::prerequisites_in(text);
}

void fuzz_cubin(std::string_view bytes) {
  isa::for_each_cubin(std::string(bytes), isa::hopper.architecture, [](const isa::Cubin& cubin) {
    for (std::size_t n = 0; n < cubin.symbols().size(); ++n) {
      const isa::Symbol& symbol = cubin.symbols()[n];
      if (symbol.kind != isa::Symbol::Kind::kernel) continue;
      static_cast<void>(cubin.jump_targets(symbol.section));
      static_cast<void>(cubin.relocations(symbol.section));
      isa::Cubin changed = cubin;
      changed.replace_code(symbol.section, std::vector<isa::Word>(64));
      changed.reserve(n, cubin.registers(n), cubin.stack_bytes(n));
      return;
    }
  });
}

void fuzz_listing(std::string_view bytes) {
  try {
    isa::offset_on_line(bytes);
    isa::decode(isa::hopper, 0x100, {}, bytes);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): that is how it refuses
  }
}

void fuzz_model(std::string_view bytes) {
  const llm::Model model = llm::parse_model(bytes, "input");
  for (const auto kind : {run::ModelStep::Kind::decode, run::ModelStep::Kind::prefill}) {
    const llm::Step step = llm::plan_step(model, {kind, 3, 100}, {132, 227 * kib});
    for (const llm::Step::Stage& stage : step.stages) {
      for (const llm::Operator& op : stage.operators) {
        for (const llm::Sample& sample : llm::samples_of(op, mib, true)) op.launch(sample.units, sample.steps);
      }
    }
  }
}

constexpr std::array all_targets{
    FuzzTarget{"traceg", fuzz_traceg},
    FuzzTarget{"tracez", fuzz_tracez},
    FuzzTarget{"kernel_list", fuzz_kernel_list},
    FuzzTarget{"simulation", fuzz_simulation},
    FuzzTarget{"accel_sim_config", fuzz_accel_sim_config},
    FuzzTarget{"machine", fuzz_machine},
    FuzzTarget{"flash_profile", fuzz_flash_profile},
    FuzzTarget{"model", fuzz_model},
    FuzzTarget{"study", fuzz_study},
    FuzzTarget{"measurements", fuzz_measurements},
    FuzzTarget{"checkpoint", fuzz_checkpoint},
    FuzzTarget{"requests", fuzz_requests},
    FuzzTarget{"telemetry", fuzz_telemetry},
    FuzzTarget{"results", fuzz_results},
    FuzzTarget{"arguments", fuzz_arguments},
    FuzzTarget{"cubin", fuzz_cubin},
    FuzzTarget{"listing", fuzz_listing},
    FuzzTarget{"wst", fuzz_wst},
};

}  // namespace

void FuzzTarget::run(std::string_view bytes) const {
  try {
    read(bytes);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
  }
}

std::span<const FuzzTarget> fuzz_targets() { return all_targets; }

}  // namespace warpstack::test
