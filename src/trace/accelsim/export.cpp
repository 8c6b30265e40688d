#include "trace/accelsim/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <set>

#include "base/output_file.hpp"
#include "trace/accelsim/kernel_list.hpp"
#include "trace/accelsim/line_formatter.hpp"
#include "trace/accelsim/tracez_format.hpp"
#include "trace/compress.hpp"
#include "trace/kernel_reader.hpp"
#include "trace/malformed.hpp"
#include "trace/native/bytes.hpp"

namespace warpstack::trace::accelsim {
namespace {

using native::fixed_bytes;
using native::put_fixed;

tracez::IndexedCta place_of(const Dim3& cta, const Kernel& kernel) {
  const Dim3 member = cta % kernel.cluster;
  const auto rank = static_cast<std::uint32_t>(kernel.cluster.index_of(member));
  return {cta, cta / kernel.cluster, member, rank, kernel.warps_per_cta()};
}

struct WarpLength {
  std::uint64_t steps = 0;
  std::uint64_t lines = 0;
};

/// The warps of one CTA after another. Both formats put a warp's length before its lines, so each is walked twice.
class MeasuredWarps {
 public:
  MeasuredWarps(const Kernel& kernel, KernelReader& reader, LineFormatter& formatter)
      : cursors(kernel.warps_per_cta()), lengths(cursors.size()), reader_(&reader), formatter_(&formatter) {}

  void open(std::uint64_t cta) {
    reader_->open_cta(cta, cursors);
    for (std::size_t n = 0; n < cursors.size(); ++n) {
      for (lengths[n] = {}; !cursors[n].done(); cursors[n].advance(), ++lengths[n].steps) {
        lengths[n].lines += formatter_->count_lines(cursors[n]);
      }
    }
    reader_->open_cta(cta, cursors);
  }

  std::vector<WarpCursor> cursors;
  std::vector<WarpLength> lengths;

 private:
  KernelReader* reader_;
  LineFormatter* formatter_;
};

/// Accel-Sim 2.0's container of version-6 lines.
class TracezWriter {
 public:
  TracezWriter(const Kernel& kernel, KernelReader& reader, OutputFile& out)
      : kernel_(&kernel), reader_(&reader), out_(&out), formatter_(kernel, reader.code(), 6) {}

  void write(std::uint64_t stream) {
    emit(formatter_.header(stream) + '\0');
    emit(fixed_bytes(tracez::Preamble{.lines_per_chunk = steps_per_chunk}));
    put_fixed(index_, in_32_bits(kernel_->traced_ctas, "CTAs"));
    MeasuredWarps warps(*kernel_, *reader_, formatter_);
    for (std::uint64_t cta = 0; cta < kernel_->traced_ctas; ++cta) {
      put_fixed(index_, place_of(reader_->cta_coordinate(cta), *kernel_));
      warps.open(cta);
      for (std::size_t n = 0; n < warps.cursors.size(); ++n) write_warp(warps.cursors[n], warps.lengths[n]);
    }
    put_fixed(index_, offset_);
    emit(index_);
  }

 private:
  /// Counting steps keeps a wait in one chunk with its replay markers.
  static constexpr std::uint32_t steps_per_chunk = 2048;

  std::uint32_t in_32_bits(std::uint64_t count, std::string_view what) const {
    if (count <= std::numeric_limits<std::uint32_t>::max()) return static_cast<std::uint32_t>(count);
    throw InputError("{}: kernel {} has too many {} for a .tracez", printable(kernel_->origin), kernel_->id, what);
  }

  void write_warp(WarpCursor& warp, WarpLength length) {
    const tracez::WarpStart start{in_32_bits(length.lines, "lines in a warp"),
                                  static_cast<std::uint32_t>(divide_up<std::uint64_t>(length.steps, steps_per_chunk))};
    put_fixed(index_, tracez::IndexedWarp{start, offset_});
    emit(fixed_bytes(start));
    while (!warp.done()) {
      text_.clear();
      std::uint32_t lines = 0;
      for (std::uint32_t n = 0; n < steps_per_chunk && !warp.done(); ++n, warp.advance()) {
        lines += formatter_.append_lines(warp, text_);
      }
      text_.pop_back();
      put_fixed(index_, lines);
      const std::string frame = compress(text_, ZSTD_CLEVEL_DEFAULT);
      emit(fixed_bytes(in_32_bits(frame.size(), "addresses")));
      emit(frame);
    }
  }

  void emit(std::string_view bytes) {
    out_->write(bytes);
    offset_ += bytes.size();
  }

  const Kernel* kernel_;
  KernelReader* reader_;
  OutputFile* out_;
  LineFormatter formatter_;
  std::uint64_t offset_ = 0;
  std::string index_;
  std::string text_;
};

/// Version-5 text.
void write_traceg(const Kernel& kernel, std::uint64_t stream, KernelReader& reader, OutputFile& out) {
  LineFormatter formatter(kernel, reader.code(), 5);
  out.write(formatter.header(stream));
  MeasuredWarps warps(kernel, reader, formatter);
  std::string line;
  for (std::uint64_t cta = 0; cta < kernel.traced_ctas; ++cta) {
    const Dim3 coordinate = reader.cta_coordinate(cta);
    out.write(tracez::cta_start(coordinate));
    // Accel-Sim 1.x takes cluster lines for instructions.
    if (kernel.cluster.volume() > 1) out.write(tracez::cluster_lines(place_of(coordinate, kernel)));
    warps.open(cta);
    for (std::size_t n = 0; n < warps.cursors.size(); ++n) {
      out.write(tracez::warp_start(n, warps.lengths[n].lines));
      for (WarpCursor& warp = warps.cursors[n]; !warp.done(); warp.advance()) {
        line.clear();
        formatter.append_lines(warp, line);
        out.write(line);
      }
    }
    out.write(tracez::cta_end);
  }
}

/// What decides a kernel's timing and has no place in the text.
void note_losses(const Trace& trace, const Command& command, const KernelReader& reader, std::set<std::string>& lost) {
  const auto& kernel = std::get<Kernel>(command.action);
  const auto is_kernel = [&](std::uint64_t at) { return std::holds_alternative<Kernel>(trace.commands()[at].action); };
  if (std::ranges::any_of(command.after, is_kernel)) lost.insert("the order between streams");
  if (!reader.flags().empty()) lost.insert("waits on memory");
  if (kernel.dependent_launch) lost.insert("dependent launches");
  if (kernel.context_sms) lost.insert("a context's share of the SMs");
  if (kernel.access_policy) lost.insert("requests for lines to persist in L2");
}

}  // namespace

void export_trace(const Trace& trace, const std::filesystem::path& list, const ConvertOptions& options) {
  const bool tracez = options.tracez;
  const std::vector<Device> devices = trace.devices_with_kernels();
  if (devices.size() > 1) {
    throw InputError("{}: the trace has kernels of {} GPUs, and Accel-Sim's formats hold those of one",
                     printable(list.string()), devices.size());
  }
  OutputFile list_file(list);
  std::deque<OutputFile> kernel_files;
  std::set<std::string> lost;
  const std::vector<Command>& commands = trace.commands();
  for (std::size_t position = 0; position < commands.size(); ++position) {
    const Command& command = commands[position];
    if (const auto* copy = std::get_if<Copy>(&command.action);
        copy != nullptr && copy->kind == Copy::Kind::host_to_device) {
      list_file.write(
          fmt::format("MemcpyHtoD,{:#018x},{}\n", copy->destination, copy->extent(copy->destination_pitch)));
    }
    if (std::holds_alternative<Collective>(command.action)) lost.insert("collectives");
    if (const auto* kernel = std::get_if<Kernel>(&command.action)) {
      if (kernel->is_repeat) {
        throw InputError("{}: was recorded with --sample, which Accel-Sim's formats cannot say",
                         printable(kernel->origin));
      }
      const std::string name = fmt::format("kernel-{}.{}", kernel_files.size() + 1, tracez ? "tracez" : "traceg");
      OutputFile& file = kernel_files.emplace_back(list.parent_path() / name);
      const std::unique_ptr<KernelReader> reader = trace.read_kernel(position);
      note_losses(trace, command, *reader, lost);
      tracez ? TracezWriter(*kernel, *reader, file).write(command.stream)
             : write_traceg(*kernel, command.stream, *reader, file);
      file.close();
      list_file.write(name + '\n');
    }
    if (options.progress) options.progress(static_cast<double>(position + 1) / static_cast<double>(commands.size()));
  }

  std::vector<std::string> warnings = trace.stored_warnings();
  if (!lost.empty()) {
    warnings.push_back(fmt::format("Accel-Sim's formats cannot hold what the original had: {}", fmt::join(lost, ", ")));
    if (options.warn) options.warn(warnings.back());
  }
  for (const Device& device : devices) list_file.write(comment_for(device));
  for (const std::string& warning : warnings) list_file.write(comment_for(ListedWarning{warning}));
  list_file.close();
  for (OutputFile& file : kernel_files) file.commit();
  list_file.commit();
}

}  // namespace warpstack::trace::accelsim
