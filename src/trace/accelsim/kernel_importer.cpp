#include "trace/accelsim/kernel_importer.hpp"

#include <algorithm>
#include <vector>

#include "trace/accelsim/instruction_importer.hpp"
#include "trace/accelsim/raw_lines.hpp"
#include "trace/limits.hpp"

namespace warpstack::trace::accelsim {
namespace {

bool starts_like_instruction(std::string_view line) {
  return digit_value(line.front()) < 16 && !line.starts_with("cluster");
}

class KernelImporter {
 public:
  KernelImporter(LineReader& lines, KernelHeader& header, TraceWriter& trace)
      : lines_(&lines),
        header_(&header),
        kernel_(&header.kernel),
        writer_(trace, kernel_->warps_per_cta()),
        warp_writers_(kernel_->warps_per_cta(), WarpWriter(writer_)),
        warps_(warp_writers_.begin(), warp_writers_.end()),
        instructions_(lines, header) {}

  WrittenKernel run(const ImportWarning& warn) {
    if (header_->began_cta) import_cta();
    for (std::string_view line = lines_->next(); !line.empty(); line = lines_->next()) {
      if (line == "#BEGIN_TB") {
        import_cta();
      } else if (ctas_ == 0 && starts_like_instruction(line)) {
        import_raw(line);
      } else if (!line.starts_with('#') || line.starts_with("#B") || line == "#END_TB") {
        throw Malformed("expected #BEGIN_TB, found {}", excerpt(line));
      }
    }
    if (ctas_ == 0) throw Malformed("the file is cut short: it has no thread block");
    if (const auto gap = instructions_.describe_gap(); gap && warn) warn(*gap);
    return writer_.finish(instructions_.code());
  }

 private:
  /// The next line of a thread block that is not a comment.
  std::string_view next_in_cta() {
    while (true) {
      const std::string_view line = lines_->next();
      if (line.empty()) throw Malformed("the file is cut short: it ends inside a thread block");
      if (!line.starts_with('#') || line == "#END_TB" || line == "#BEGIN_TB") return line;
    }
  }

  Setting expect(std::string_view key) {
    const std::string_view line = next_in_cta();
    Setting setting(line);
    if (setting.key != key) throw Malformed("expected '{} = ...', found {}", key, excerpt(line));
    return setting;
  }

  void import_cta() {
    const Dim3 coordinate = expect("thread block").triple();
    check_cta(coordinate, kernel_->grid);
    if (++ctas_ > kernel_->grid.volume())
      throw Malformed("more thread blocks than the grid's {}", kernel_->grid.volume());

    seen_warps_.assign(warps_.size(), false);
    std::optional<std::uint64_t> last_count;
    for (std::string_view line = next_in_cta(); line != "#END_TB"; line = next_in_cta()) {
      const Setting setting(line);
      if (setting.key == "warp") {
        last_count = import_warp(setting.decimal());
      } else if (setting.key == "cluster cta") {
        widen_cluster(setting.triple());
      } else if (setting.key == "cluster rank") {
        instructions_.set_cluster_rank(setting.decimal<std::uint8_t>());
      } else if (last_count && starts_like_instruction(line)) {
        throw Malformed("the warp has more instructions than its 'insts = {}'", *last_count);
      } else if (setting.key != "cluster id") {
        throw Malformed("expected 'warp = ...' or #END_TB, found {}", excerpt(line));
      }
    }
    end_cta(coordinate);
  }

  void import_raw(std::string_view first_line) {
    instructions_.drop_positions();
    for (RawLines raw(*lines_, *header_, first_line); raw.next_cta() != nullptr; ++ctas_) {
      const RawLines::Cta cta = *raw.next_cta();
      if (cta.in_cluster) {
        widen_cluster(*cta.in_cluster);
        instructions_.set_cluster_rank(cta.rank);
      }
      raw.take_lines([this](std::uint32_t warp, std::string_view line) { instructions_.import(line, warps_[warp]); });
      end_cta(cta.coordinate);
    }
  }

  void end_cta(const Dim3& coordinate) {
    for (WarpImporter& warp : warps_) warp.finish();
    writer_.add_cta(coordinate, warp_writers_);
    lines_->note_content();
  }

  void widen_cluster(const Dim3& member) {
    check_cta(member, kernel_->grid);
    Dim3& cluster = kernel_->cluster;
    cluster = {std::max(cluster.x, member.x + 1), std::max(cluster.y, member.y + 1), std::max(cluster.z, member.z + 1)};
  }

  /// Returns the number of lines.
  std::uint64_t import_warp(std::uint64_t number) {
    if (number >= warps_.size())
      throw Malformed("there is no warp {} in a block of {} threads", number, kernel_->block.volume());
    if (seen_warps_[number]) throw Malformed("warp {} appears twice in this thread block", number);
    seen_warps_[number] = true;

    const std::uint64_t count = expect("insts").decimal();
    for (std::uint64_t done = 0; done < count; ++done) {
      const std::string_view line = next_in_cta();
      if (line.front() == '#' || (line.front() == 'w' && Setting(line).key == "warp")) {
        throw Malformed("warp {} has {} instructions, but its 'insts' says {}", number, done, count);
      }
      instructions_.import(line, warps_[number]);
      lines_->note_content();
    }
    return count;
  }

  LineReader* lines_;
  const KernelHeader* header_;
  Kernel* kernel_;
  KernelWriter writer_;
  std::vector<WarpWriter> warp_writers_;
  std::vector<WarpImporter> warps_;
  InstructionImporter instructions_;
  std::vector<bool> seen_warps_;
  std::uint64_t ctas_ = 0;
};

}  // namespace

WrittenKernel import_kernel(LineReader& lines, KernelHeader& header, TraceWriter& trace, const ImportWarning& warn) {
  return KernelImporter(lines, header, trace).run(warn);
}

}  // namespace warpstack::trace::accelsim
