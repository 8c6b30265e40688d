#include "trace/convert.hpp"

#include <algorithm>

#include "base/output_file.hpp"
#include "trace/accelsim/export.hpp"
#include "trace/accelsim/import.hpp"
#include "trace/malformed.hpp"
#include "trace/source.hpp"
#include "trace/trace.hpp"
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

/// Where a trace's commands and streams start in another that it is added to.
struct Placement {
  std::uint64_t first_command = 0;
  std::uint64_t first_stream = 0;
  std::uint64_t earlier_classes = 0;
};

/// Returns the placement for a trace that follows this one.
Placement copy_trace(const Trace& from, TraceWriter& to, const ImportProgress& progress, Placement placement = {}) {
  std::uint64_t next_stream = placement.first_stream;
  std::uint64_t classes = placement.earlier_classes;
  const std::size_t count = from.commands().size();
  for (std::size_t position = 0; position < count; ++position) {
    Command command = from.commands()[position];
    for (std::uint64_t& earlier : command.after) earlier += placement.first_command;
    command.stream += placement.first_stream;
    next_stream = std::max(next_stream, command.stream + 1);
    WrittenKernel written;
    if (auto* kernel = std::get_if<Kernel>(&command.action)) {
      written = copy_kernel(*kernel, *from.read_kernel(position), to);
      kernel->origin.clear();
      if (kernel->sample_class != 0) kernel->sample_class += placement.earlier_classes;
      classes = std::max(classes, kernel->sample_class);
    }
    to.add(std::move(command), written);
    if (progress) progress(static_cast<double>(position + 1) / static_cast<double>(count));
  }
  return {placement.first_command + count, next_stream, classes};
}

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
    copy_trace(open_with_warnings(source, {}, options.warn), writer, options.progress);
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
  accelsim::export_trace(open_with_warnings(source, part(0, imported), options.warn), out, options.tracez,
                         part(imported, 1));
}

}  // namespace

void concatenate(const std::vector<fs::path>& traces, const fs::path& out) {
  OutputFile file(out);
  TraceWriter writer([&](std::string_view bytes) { file.write(bytes); });
  Placement placement;
  for (const fs::path& path : traces) placement = copy_trace(Trace::open(path), writer, {}, placement);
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
