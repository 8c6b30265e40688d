#include "trace/trace.hpp"

#include <algorithm>
#include <utility>

#include "trace/accelsim/import.hpp"
#include "trace/command_selector.hpp"
#include "trace/file.hpp"
#include "trace/limits.hpp"
#include "trace/malformed.hpp"
#include "trace/native/piece_reader.hpp"
#include "trace/native/records.hpp"
#include "trace/source.hpp"
#include "trace/writer.hpp"

namespace warpstack::trace {
namespace {

void check(const Command& command, std::uint64_t position) {
  if (position == max_commands) throw Malformed("a trace may have at most {} commands", max_commands);
  for (const std::uint64_t earlier : command.after) {
    if (earlier >= position) native::damaged("a command waits for a later one");
  }
  if (const auto* kernel = std::get_if<Kernel>(&command.action)) {
    check_grid(kernel->grid);
    check_block(kernel->block);
    if (kernel->cluster.volume() == 0) native::damaged("a kernel's cluster is empty");
    if (kernel->traced_ctas > kernel->grid.volume()) native::damaged("a kernel has more CTAs than its grid");
  }
}

/// One line however many kernels lack CTAs, or nothing.
std::optional<std::string> describe_missing_ctas(const std::vector<Command>& commands) {
  const auto is_partial = [](const Command& command) {
    const auto* kernel = std::get_if<Kernel>(&command.action);
    return kernel != nullptr && !kernel->is_repeat && kernel->traced_ctas < kernel->grid.volume();
  };
  const auto first = std::find_if(commands.begin(), commands.end(), is_partial);
  if (first == commands.end()) return std::nullopt;

  const auto& kernel = std::get<Kernel>(first->action);
  const auto others = std::count_if(first + 1, commands.end(), is_partial);
  return fmt::format("{}: the trace holds only {} of the {} CTAs of kernel {}{}", printable(kernel.origin),
                     kernel.traced_ctas, kernel.grid.volume(), kernel.id,
                     others == 0 ? "" : fmt::format(", and lacks CTAs in {} more of its kernels", others));
}

}  // namespace

Trace Trace::open(const std::filesystem::path& path, const KernelFilter& keep, const ImportProgress& progress) {
  const Source source = identify(path);
  if (source.kind == Source::Kind::native) return Trace(File(source.path), keep);

  File imported = File::temporary(printable(source.path.string()));
  TraceWriter writer([&](std::string_view bytes) { imported.append(bytes); }, {.compression = 1});
  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& message) { warnings.push_back(message); };
  accelsim::import_trace(source, writer, {.keep = keep, .progress = progress, .warn = warn, .record_origins = true});
  writer.finish();
  Trace trace(std::move(imported));
  trace.warnings_.insert(trace.warnings_.end(), warnings.begin(), warnings.end());
  return trace;
}

Trace::Trace(File file, const KernelFilter& keep) {
  const std::string name = file.name();
  CommandSelector selector;
  std::uint64_t position = 0;
  const auto take = [&](std::string_view bytes) {
    auto [command, body] = native::decode_record<native::StoredCommand>(bytes);
    check(command, position++);
    auto* kernel = std::get_if<Kernel>(&command.action);
    if (kernel != nullptr && kernel->origin.empty()) kernel->origin = name;
    if (keep && kernel != nullptr && !keep(*kernel)) return selector.drop(command);
    if (keep) selector.keep(command);
    add(std::move(command), {body});
  };
  naming_file(name, [&] {
    pieces_ = std::make_shared<native::PieceReader>(std::move(file));
    pieces_->read_all(native::Section::commands, take);
  });

  if (!pieces_->finished()) {
    warnings_.push_back(
        fmt::format("{}: the recording did not finish; its first {} commands are whole", name, position));
  }
  if (auto warning = describe_missing_ctas(commands_)) warnings_.push_back(std::move(*warning));
}

Trace Trace::alone(std::size_t command) const {
  Trace single = without_commands();
  single.add({commands_.at(command).action, commands_[command].stream}, bodies_[command]);
  return single;
}

Trace Trace::without_commands() const {
  Trace empty;
  empty.pieces_ = pieces_;
  empty.warnings_ = warnings_;
  return empty;
}

void Trace::add(Command command, Body body) {
  commands_.push_back(std::move(command));
  bodies_.push_back(std::move(body));
}

bool Trace::has_unrecorded_repeats() const {
  return std::ranges::any_of(commands_, [](const Command& command) {
    const auto* kernel = std::get_if<Kernel>(&command.action);
    return kernel != nullptr && kernel->is_repeat;
  });
}

bool Trace::finished() const { return pieces_->finished(); }

std::unique_ptr<KernelReader> Trace::read_kernel(std::size_t command) const {
  const auto& [piece, alteration] = bodies_.at(command);
  return std::make_unique<KernelReader>(pieces_, std::get<Kernel>(commands_[command].action), piece, alteration);
}

}  // namespace warpstack::trace
