#include "trace/convert.hpp"

#include <algorithm>
#include <map>

#include "base/output_file.hpp"
#include "trace/accelsim/export.hpp"
#include "trace/accelsim/import.hpp"
#include "trace/malformed.hpp"
#include "trace/source.hpp"
#include "trace/trace.hpp"
#include "trace/warnings.hpp"
#include "trace/writer.hpp"

namespace warpstack::trace {
namespace {

namespace fs = std::filesystem;

/// A converted file is written once and kept, so it is worth compressing well.
constexpr int archive_compression = 15;

void copy_warp(WarpCursor& from, const Code& code, WarpWriter& to) {
  LaneAddresses addresses;
  std::vector<std::uint64_t> values;
  for (; !from.done(); from.advance()) {
    const Step step = from.step();
    to.add(step);
    if (code.instructions[step.instruction].has_addresses && step.mask != 0) {
      from.read_addresses(addresses);
      to.add_addresses(addresses);
    }
    if (code.instructions[step.instruction].has_values) {
      from.read_values(values);
      to.add_values(values);
    }
  }
}

WrittenKernel copy_kernel(const Kernel& kernel, KernelReader& from, TraceWriter& trace) {
  KernelWriter to(trace, kernel.warps_per_cta());
  std::vector<WarpCursor> cursors(kernel.warps_per_cta());
  std::vector<WarpWriter> writers(kernel.warps_per_cta(), WarpWriter(to));
  for (std::uint64_t cta = 0; cta < kernel.traced_ctas; ++cta) {
    from.open_cta(cta, cursors);
    for (std::size_t warp = 0; warp < cursors.size(); ++warp) copy_warp(cursors[warp], from.code(), writers[warp]);
    to.add_cta(from.cta_coordinate(cta), writers);
  }
  return to.finish(from.code(), from.flags());
}

/// Writes traces one after another as one. Each keeps streams of its own, and they share the GPUs that they have in
/// common, unless they are different ranks.
class Concatenator {
 public:
  /// `are_whole` says that no trace has lost anything, even if its file has no end.
  explicit Concatenator(TraceWriter& to, bool are_whole = false) : to_(to), are_whole_(are_whole) {}

  void add(const Trace& from, const ImportProgress& progress = {}) {
    const std::uint64_t first_stream = streams_;
    const std::uint64_t earlier_classes = classes_;
    std::map<std::uint32_t, std::uint32_t> device_numbers;
    const std::uint32_t first_process = processes_;
    for (const Device& device : from.devices()) device_numbers[device.number] = add_device(device, first_process);
    for (const auto& [id, group] : from.groups()) to_.add_group(group);
    for (const std::string& warning : from.stored_warnings()) {
      if (!are_whole_ || !is_unfinished_warning(warning)) to_.add_warning(warning);
    }

    const std::size_t count = from.commands().size();
    for (std::size_t position = 0; position < count; ++position) {
      Command command = from.commands()[position];
      for (std::uint64_t& earlier : command.after) earlier += commands_;
      command.stream += first_stream;
      command.device = device_numbers[command.device];
      streams_ = std::max(streams_, command.stream + 1);
      if (auto* copy = std::get_if<Copy>(&command.action)) {
        for (auto* peer : {&copy->destination_peer, &copy->source_peer}) {
          if (*peer && device_numbers.contains(**peer)) *peer = device_numbers[**peer];
        }
      }
      WrittenKernel written;
      if (auto* kernel = std::get_if<Kernel>(&command.action)) {
        written = copy_kernel(*kernel, *from.read_kernel(position), to_);
        kernel->origin.clear();
        if (kernel->sample_class != 0) kernel->sample_class += earlier_classes;
        classes_ = std::max(classes_, kernel->sample_class);
      }
      to_.add(std::move(command), written);
      if (progress) progress(static_cast<double>(position + 1) / static_cast<double>(count));
    }
    for (const Device& device : from.devices()) streams_ = std::max(streams_, first_stream + device.default_stream + 1);
    commands_ += count;
  }

 private:
  /// Returns its number in the joined trace.
  std::uint32_t add_device(Device device, std::uint32_t first_process) {
    device.process += first_process;
    processes_ = std::max(processes_, device.process + 1);
    const auto same = std::ranges::find_if(
        devices_, [&](const Device& known) { return known.uuid == device.uuid && known.rank == device.rank; });
    if (same != devices_.end()) return same->number;
    device.number = device.rank_or_number();
    while (std::ranges::count(devices_, device.number, &Device::number) > 0) ++device.number;
    device.default_stream += streams_;
    to_.add_device(devices_.emplace_back(device));
    return device.number;
  }

  TraceWriter& to_;
  bool are_whole_;
  std::vector<Device> devices_;
  std::uint64_t commands_ = 0;
  std::uint64_t streams_ = 0;
  std::uint64_t classes_ = 0;
  std::uint32_t processes_ = 0;
};

Trace open_with_warnings(const Source& source, const ImportProgress& progress, const ImportWarning& warn) {
  Trace trace = Trace::open(source.path, {}, progress);
  if (warn) std::ranges::for_each(trace.warnings(), warn);
  return trace;
}

void convert_to_native(const Source& source, const fs::path& out, const ConvertOptions& options) {
  if (options.tracez) throw InputError("--tracez needs an output named FOLDER/kernelslist.g");
  OutputFile file(out);
  TraceWriter writer([&](std::string_view bytes) { file.write(bytes); }, {.compression = archive_compression});
  if (source.kind == Source::Kind::native) {
    const Trace trace = open_with_warnings(source, {}, options.warn);
    Concatenator(writer).add(trace, options.progress);
  } else {
    accelsim::import_trace(source, writer, {.progress = options.progress, .warn = options.warn});
  }
  writer.finish();
  file.commit();
}

void convert_to_text(const Source& source, const fs::path& out, const ConvertOptions& options) {
  const bool is_imported = source.kind != Source::Kind::native;
  std::error_code ignored;
  if (is_imported &&
      fs::equivalent(fs::absolute(source.path).parent_path(), fs::absolute(out).parent_path(), ignored)) {
    throw InputError("{}: the kernel files would replace those being read; choose another folder",
                     printable(out.string()));
  }
  const auto part = [&](double start, double end) -> ImportProgress {
    if (!options.progress) return {};
    return [&options, start, end](double fraction) { options.progress(start + fraction * (end - start)); };
  };
  const double imported = is_imported ? 0.5 : 0;
  accelsim::export_trace(open_with_warnings(source, part(0, imported), options.warn), out,
                         {options.tracez, part(imported, 1), options.warn});
}

}  // namespace

void concatenate(const std::vector<fs::path>& traces, const fs::path& out, bool are_whole) {
  OutputFile file(out);
  TraceWriter writer([&](std::string_view bytes) { file.write(bytes); });
  Concatenator concatenator(writer, are_whole);
  for (const fs::path& path : traces) concatenator.add(Trace::open(path));
  writer.finish();
  file.commit();
}

void save(const Trace& trace, const fs::path& out) {
  OutputFile file(out);
  TraceWriter writer([&](std::string_view bytes) { file.write(bytes); });
  Concatenator(writer).add(trace);
  writer.finish();
  file.commit();
}

void convert(const fs::path& in, const fs::path& out, const ConvertOptions& options) {
  const Source source = identify(in);
  std::error_code ignored;
  if (out.extension() == ".g") {
    convert_to_text(source, out, options);
  } else if (out.extension() == ".wst" || fs::is_other(out, ignored)) {
    convert_to_native(source, out, options);
  } else {
    throw InputError("{}: cannot tell the format; name the output NAME.wst or FOLDER/kernelslist.g",
                     printable(out.string()));
  }
}

}  // namespace warpstack::trace
