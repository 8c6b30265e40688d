#include "trace/accelsim/kernel_exporter.hpp"

#include <zstd.h>

#include <limits>
#include <memory>

#include "trace/accelsim/line_speller.hpp"
#include "trace/accelsim/structure.hpp"
#include "trace/malformed.hpp"
#include "trace/native/bytes.hpp"

namespace warpstack::trace::accelsim {
namespace {

using native::put_fixed;

tracez::IndexedCta place_of(const Dim3& cta, const Kernel& kernel) {
  const Dim3& shape = kernel.cluster;
  const Dim3 member{cta.x % shape.x, cta.y % shape.y, cta.z % shape.z};
  return {.coordinate = cta,
          .cluster = {cta.x / shape.x, cta.y / shape.y, cta.z / shape.z},
          .in_cluster = member,
          .rank = member.x + shape.x * (member.y + shape.y * member.z),
          .warps = kernel.warps_per_cta()};
}

struct WarpLength {
  std::uint64_t steps = 0;
  std::uint64_t lines = 0;
};

/// The warps of one CTA after another. Both formats put a warp's length before its lines, so each is walked twice.
class MeasuredWarps {
 public:
  MeasuredWarps(const Kernel& kernel, KernelReader& reader, LineSpeller& speller)
      : cursors(kernel.warps_per_cta()), lengths(cursors.size()), reader_(&reader), speller_(&speller) {}

  void open(std::uint64_t cta) {
    reader_->open_cta(cta, cursors);
    for (std::size_t n = 0; n < cursors.size(); ++n) {
      for (lengths[n] = {}; !cursors[n].done(); cursors[n].advance(), ++lengths[n].steps) {
        lengths[n].lines += speller_->count_lines(cursors[n]);
      }
    }
    reader_->open_cta(cta, cursors);
  }

  std::vector<WarpCursor> cursors;
  std::vector<WarpLength> lengths;

 private:
  KernelReader* reader_;
  LineSpeller* speller_;
};

class TracezWriter {
 public:
  TracezWriter(const Kernel& kernel, KernelReader& reader, OutputFile& out)
      : kernel_(&kernel), reader_(&reader), out_(&out), speller_(kernel, reader.code(), 6) {
    if (!zstd_) throw std::bad_alloc();
  }

  void write(std::uint64_t stream) {
    emit(speller_.header(stream) + '\0');
    emit_fixed(tracez::Preamble{.lines_per_chunk = steps_per_chunk});
    put_fixed(index_, in_32_bits(kernel_->traced_ctas, "CTAs"));
    MeasuredWarps warps(*kernel_, *reader_, speller_);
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
    emit_fixed(start);
    while (!warp.done()) {
      text_.clear();
      std::uint32_t lines = 0;
      for (std::uint32_t n = 0; n < steps_per_chunk && !warp.done(); ++n, warp.advance()) {
        lines += speller_.append_lines(warp, text_);
      }
      text_.pop_back();
      put_fixed(index_, lines);
      write_chunk();
    }
  }

  void write_chunk() {
    compressed_.resize(ZSTD_compressBound(text_.size()));
    const std::size_t size = ZSTD_compressCCtx(zstd_.get(), compressed_.data(), compressed_.size(), text_.data(),
                                               text_.size(), ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size) != 0) throw Failure("cannot compress the trace: {}", ZSTD_getErrorName(size));
    emit_fixed(in_32_bits(size, "addresses"));
    emit({compressed_.data(), size});
  }

  void emit(std::string_view bytes) {
    out_->write(bytes);
    offset_ += bytes.size();
  }

  template <class Record>
  void emit_fixed(const Record& record) {
    std::string bytes;
    put_fixed(bytes, record);
    emit(bytes);
  }

  const Kernel* kernel_;
  KernelReader* reader_;
  OutputFile* out_;
  LineSpeller speller_;
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> zstd_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::uint64_t offset_ = 0;
  std::string index_;
  std::string text_;
  std::string compressed_;
};

}  // namespace

void write_traceg(const Kernel& kernel, std::uint64_t stream, KernelReader& reader, OutputFile& out) {
  LineSpeller speller(kernel, reader.code(), 5);
  out.write(speller.header(stream));
  MeasuredWarps warps(kernel, reader, speller);
  std::string line;
  for (std::uint64_t cta = 0; cta < kernel.traced_ctas; ++cta) {
    const Dim3 coordinate = reader.cta_coordinate(cta);
    out.write(cta_start(coordinate));
    // Accel-Sim 1.x takes cluster lines for instructions.
    if (kernel.cluster.volume() > 1) out.write(cluster_lines(place_of(coordinate, kernel)));
    warps.open(cta);
    for (std::size_t n = 0; n < warps.cursors.size(); ++n) {
      out.write(warp_start(n, warps.lengths[n].lines));
      for (WarpCursor& warp = warps.cursors[n]; !warp.done(); warp.advance()) {
        line.clear();
        speller.append_lines(warp, line);
        out.write(line);
      }
    }
    out.write(cta_end);
  }
}

void write_tracez(const Kernel& kernel, std::uint64_t stream, KernelReader& reader, OutputFile& out) {
  TracezWriter(kernel, reader, out).write(stream);
}

}  // namespace warpstack::trace::accelsim
