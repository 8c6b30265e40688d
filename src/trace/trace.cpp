#include "trace/trace.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "trace/accelsim/import.hpp"
#include "trace/command_selector.hpp"
#include "trace/file.hpp"
#include "trace/limits.hpp"
#include "trace/malformed.hpp"
#include "trace/native/piece_reader.hpp"
#include "trace/native/records.hpp"
#include "trace/ranks.hpp"
#include "trace/source.hpp"
#include "trace/warnings.hpp"
#include "trace/writer.hpp"

namespace warpstack::trace {
namespace {

void check(const Command& command, std::uint64_t position) {
  if (position == max_commands) throw Malformed("a trace may have at most {} commands", max_commands);
  for (const std::uint64_t earlier : command.after) {
    if (earlier >= position) native::damaged("a command waits for a later one");
  }
  if (const auto* copy = std::get_if<Copy>(&command.action); copy != nullptr && copy->rows == 0) {
    native::damaged("a copy has no rows");
  }
  if (const auto* kernel = std::get_if<Kernel>(&command.action)) {
    check_grid(kernel->grid);
    check_block(kernel->block);
    if (kernel->cluster.volume() == 0) native::damaged("a kernel's cluster is empty");
    if (kernel->traced_ctas > kernel->grid.volume()) native::damaged("a kernel has more CTAs than its grid");
  }
}

void check(const Collective& collective, const std::map<std::uint64_t, Group>& groups) {
  const auto group = groups.find(collective.group);
  if (group == groups.end()) native::damaged("a collective's group is missing");
  std::uint32_t highest_member = std::max(collective.member, collective.root);
  std::uint64_t most_bytes = collective.bytes;
  for (const Collective::Message& message : collective.messages) {
    highest_member = std::max(highest_member, message.peer);
    most_bytes = std::max(most_bytes, message.bytes);
  }
  if (highest_member >= group->second.size) native::damaged("a collective names a rank outside its group");
  if (most_bytes > max_collective_bytes)
    throw Malformed("a collective may have at most {} bytes", max_collective_bytes);
}

/// The GPU of a command about memory that `device` can reach too, since both are of one process.
const Device* sharer_of(const Command& command, const Device& device, std::span<const Device> devices) {
  const auto* memory = std::get_if<Allocation>(&command.action);
  if (memory == nullptr || !memory->name.empty() || memory->kind == Allocation::Kind::managed) return nullptr;
  const auto owner = std::ranges::find(devices, command.device, &Device::number);
  return owner != devices.end() && owner->process == device.process ? &*owner : nullptr;
}

}  // namespace

Trace Trace::open(const std::filesystem::path& path, const KernelFilter& keep, const ImportProgress& progress) {
  const Source source = identify(path);
  if (source.kind == Source::Kind::native) return Trace(File(source.path), keep);

  return written_by(printable(source.path.string()), [&](TraceWriter& writer) {
    accelsim::import_trace(source, writer, {.keep = keep, .progress = progress, .record_origins = true});
  });
}

Trace Trace::written_by(const std::string& name, const std::function<void(TraceWriter&)>& write) {
  File file = File::temporary(name);
  TraceWriter writer([&](std::string_view bytes) { file.append(bytes); }, {.compression = 1});
  write(writer);
  writer.finish();
  return Trace(std::move(file));
}

Trace::Trace(File file, const KernelFilter& keep) {
  const std::string name = file.name();
  CommandSelector selector;
  std::uint64_t position = 0;
  const auto take = [&](std::string_view bytes) {
    auto [command, body] = native::decode_record<native::StoredCommand>(bytes);
    check(command, position++);
    if (devices_.size() > 1 && std::ranges::find(devices_, command.device, &Device::number) == devices_.end())
      native::damaged("a command's GPU is missing");
    auto* kernel = std::get_if<Kernel>(&command.action);
    if (kernel != nullptr && kernel->origin.empty()) kernel->origin = name;
    const auto* collective = std::get_if<Collective>(&command.action);
    if (collective != nullptr) check(*collective, groups_);
    if (keep && (collective != nullptr || (kernel != nullptr && !keep(*kernel)))) return selector.drop(command);
    if (keep) selector.keep(command);
    add(std::move(command), {body});
  };
  with_file_name(name, [&] {
    pieces_ = std::make_shared<native::PieceReader>(std::move(file));
    pieces_->read_all(native::Section::notes, [this](std::string_view record) { take_notes(record); });
    pieces_->read_all(native::Section::commands, take);
  });
  if (devices_.size() > 1) {
    find_ranks_of_groups(commands_, devices_, groups_);
    spell_out_uneven_all_to_alls(commands_, groups_);
  }
  if (commands_.size() < position) {
    for (Command& command : commands_) {
      if (auto* copy = std::get_if<Copy>(&command.action)) copy->takes_no_time = true;
    }
  }

  if (!pieces_->finished()) stored_warnings_.insert(stored_warnings_.begin(), unfinished_warning(position));
  for (std::string& warning : warnings_about(commands_)) warnings_.push_back(std::move(warning));
  for (const std::string& warning : stored_warnings_) warnings_.push_back(fmt::format("{}: {}", name, warning));
}

void Trace::take_notes(std::string_view record) {
  auto notes = native::decode_record<native::Notes>(record);
  for (Device& device : notes.devices) {
    device.name = printable(device.name);
    std::erase_if(devices_, [&](const Device& earlier) { return earlier.number == device.number; });
    if (devices_.size() == max_devices) throw Malformed("a trace may have at most {} GPUs", max_devices);
    devices_.push_back(std::move(device));
  }
  for (const Group& group : notes.groups) {
    if (group.size > max_ranks) throw Malformed("a group may have at most {} ranks", max_ranks);
    if (!group.ranks.empty() && group.ranks.size() != group.size)
      native::damaged("a group lists the wrong number of ranks");
    add(group);
  }
  for (const std::string& warning : notes.warnings) {
    if (stored_warnings_.size() < max_warnings) stored_warnings_.push_back(printable(warning));
  }
}

std::vector<Device> Trace::devices_with_kernels() const {
  std::set<std::uint32_t> numbers;
  for (const Command& command : commands_) {
    const auto* copy = std::get_if<Copy>(&command.action);
    if (copy != nullptr ? copy->is_between_gpus() : !std::holds_alternative<Allocation>(command.action))
      numbers.insert(command.device);
  }
  std::vector<Device> used = devices_;
  std::erase_if(used, [&](const Device& device) { return !numbers.contains(device.number); });
  std::ranges::sort(used, {}, &Device::number);
  return used;
}

Trace Trace::on_device(const Device& device, std::vector<std::size_t>* positions) const {
  Trace part = without_commands();
  part.devices_ = {device};
  part.devices_.front().default_stream = 0;
  CommandSelector selector;
  for (std::size_t position = 0; position < commands_.size(); ++position) {
    const Command& original = commands_[position];
    const Device* const peer = original.device == device.number ? nullptr : sharer_of(original, device, devices_);
    if (original.device != device.number && peer == nullptr) {
      selector.drop(original);
      continue;
    }
    Command command = original;
    command.device = device.number;
    if (auto* memory = std::get_if<Allocation>(&command.action);
        peer != nullptr && memory->kind == Allocation::Kind::allocate)
      *memory = {Allocation::Kind::peer, memory->address, memory->bytes, "", peer->uuid};
    selector.keep(command);
    // The two trade numbers, since stream 0 is the one that other streams wait for.
    if (command.stream == 0 || command.stream == device.default_stream) command.stream ^= device.default_stream;
    part.add(std::move(command), bodies_[position]);
    if (positions != nullptr) positions->push_back(position);
  }
  return part;
}

Trace Trace::alone(std::size_t command, std::span<const std::size_t> context) const {
  Trace single = without_commands();
  const auto keep = [&](std::size_t position) {
    const Command& chosen = commands_.at(position);
    single.add({.action = chosen.action, .stream = chosen.stream, .device = chosen.device}, bodies_[position]);
  };
  for (const std::size_t position : context) {
    if (position < command || std::holds_alternative<Copy>(commands_[position].action)) keep(position);
  }
  keep(command);
  return single;
}

Trace Trace::without_commands() const {
  Trace empty;
  empty.pieces_ = pieces_;
  empty.devices_ = devices_;
  empty.groups_ = groups_;
  empty.warnings_ = warnings_;
  empty.stored_warnings_ = stored_warnings_;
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

bool Trace::finished() const { return std::ranges::none_of(stored_warnings_, is_unfinished_warning); }

std::unique_ptr<KernelReader> Trace::read_kernel(std::size_t command) const {
  const auto& [piece, alteration] = bodies_.at(command);
  return std::make_unique<KernelReader>(pieces_, std::get<Kernel>(commands_[command].action), piece, alteration);
}

}  // namespace warpstack::trace
