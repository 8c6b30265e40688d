#include "trace/repeat.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "base/text_table.hpp"
#include "trace/launches.hpp"
#include "trace/layer_number.hpp"
#include "trace/limits.hpp"
#include "trace/malformed.hpp"
#include "trace/set_up.hpp"

namespace warpstack::trace {
namespace {

/// Above every address of a real program, so that no copy can overlap another or anything else. The rest keeps a
/// tensor's copies from all starting in the same cache set and DRAM bank.
constexpr Address distance_between_copies = (Address{1} << 50) + 1021 * 2 * mib;

/// Positions in a trace's commands. `end` is not included.
struct CommandRange {
  std::size_t first = 0;
  std::size_t end = 0;
};

CommandRange range_of_layers(const Trace& trace) {
  CommandRange all;
  CommandRange numbered;
  bool has_left_layers = false;
  const auto extend = [](CommandRange& stretch, std::size_t position) {
    stretch = {stretch.end == 0 ? position : stretch.first, position + 1};
  };
  for (const auto& [position, kernel] : launches_in(trace)) {
    extend(all, position);
    const bool has_number = find_layer_number(kernel.layer).has_value();
    if (numbered.end > 0) {
      const Phase phase = std::get<Kernel>(trace.commands()[numbered.first].action).phase;
      has_left_layers |= kernel.phase != phase || (!has_number && !kernel.layer.empty());
    }
    if (has_number && has_left_layers) {
      throw InputError("--repeat needs one pass through the layers, but kernel {} (in {}) starts another", kernel.id,
                       excerpt(kernel.layer));
    }
    if (has_number) extend(numbered, position);
  }
  CommandRange& layers = numbered.end > 0 ? numbered : all;
  // A layer may begin or end with a collective.
  for (std::size_t position = 0; position < trace.commands().size() && layers.end > 0; ++position) {
    const auto* collective = std::get_if<Collective>(&trace.commands()[position].action);
    if (collective != nullptr && (numbered.end == 0 || find_layer_number(collective->layer)))
      layers = {std::min(layers.first, position), std::max(layers.end, position + 1)};
  }
  return layers;
}

std::vector<Allocation> memory_to_move(const std::vector<Command>& commands, CommandRange layers) {
  // From the best choice to the last resort.
  std::array<std::vector<Allocation>, 3> choices;
  for (std::size_t position = 0; position < layers.end; ++position) {
    const auto* memory = std::get_if<Allocation>(&commands[position].action);
    if (memory == nullptr || memory->bytes == 0) continue;
    if (memory->kind != Allocation::Kind::allocate && memory->kind != Allocation::Kind::tensor) continue;
    const int rank = memory->kind == Allocation::Kind::allocate ? 2 : find_layer_number(memory->name) ? 0 : 1;
    choices[rank].push_back(*memory);
  }
  for (const std::vector<Allocation>& choice : choices) {
    if (!choice.empty()) return choice;
  }
  throw InputError("--repeat needs a trace with named tensors or allocations, to give each repeat its own");
}

std::vector<AddressRange> ranges_of(std::vector<Allocation> memory) {
  std::ranges::sort(memory, {}, &Allocation::address);
  std::vector<AddressRange> ranges;
  for (const Allocation& piece : memory) {
    if (ranges.empty() || ranges.back().end < piece.address) ranges.push_back({piece.address});
    ranges.back().end = std::max(ranges.back().end, piece.address + piece.bytes);
  }
  return ranges;
}

class Repeater {
 public:
  explicit Repeater(const Trace& trace)
      : trace_(trace),
        layers_(range_of_layers(trace)),
        memory_(memory_to_move(trace.commands(), layers_)),
        ranges_(std::make_shared<std::vector<AddressRange>>(ranges_of(memory_))),
        latest_copy_(trace.commands().size()) {
    for (const Command& command : trace.commands()) {
      const auto* kernel = std::get_if<Kernel>(&command.action);
      const auto number = kernel == nullptr ? std::nullopt : find_layer_number(kernel->layer);
      if (number) layer_count_ = std::max(layer_count_, std::uint64_t{number->value} + 1);
      if (std::holds_alternative<Allocation>(command.action)) allocation_stream_ = command.stream;
    }
  }

  Trace repeat(int times) && {
    const std::size_t added = (layers_.end - layers_.first + memory_.size()) * (times - 1);
    if (trace_.commands().size() + added > max_commands)
      throw InputError("--repeat {} would make more than {} commands", times, with_commas(max_commands));
    for (std::size_t position = 0; position < layers_.end; ++position) add(position, 0);
    for (int copy = 1; copy < times; ++copy) add_layers(copy);
    for (std::size_t position = layers_.end; position < trace_.commands().size(); ++position) add(position, 0);
    return std::move(repeated_);
  }

 private:
  [[nodiscard]] std::string renumbered(std::string name, int copy) const {
    const auto number = copy == 0 ? std::nullopt : find_layer_number(name);
    return number ? name.replace(number->at, number->length, std::to_string(number->value + copy * layer_count_))
                  : name;
  }

  void add_layers(int copy) {
    for (Allocation piece : memory_) {
      piece.address += copy * distance_between_copies;
      piece.name = renumbered(piece.name, copy);
      repeated_.add({.action = piece, .stream = allocation_stream_, .device = trace_.commands()[layers_.first].device});
    }
    earlier_layer_ = std::exchange(last_in_stream_, {});
    for (std::size_t position = layers_.first; position < layers_.end; ++position) {
      if (!std::holds_alternative<Allocation>(trace_.commands()[position].action)) add(position, copy);
    }
    earlier_layer_.clear();
  }

  void add(std::size_t position, int copy) {
    Command command = trace_.commands()[position];
    for (std::uint64_t& earlier : command.after) earlier = latest_copy_[earlier];
    // A layer's work in any stream follows all of the layer before.
    for (const auto& [stream, last] : earlier_layer_) {
      if (stream != command.stream && !last_in_stream_.contains(command.stream)) command.after.push_back(last);
    }
    const Relocation moved{ranges_, copy * distance_between_copies};
    if (auto* transfer = std::get_if<Copy>(&command.action)) {
      for (Address* address : {&transfer->destination, &transfer->source}) *address = moved(*address);
    } else if (auto* collective = std::get_if<Collective>(&command.action)) {
      collective->layer = renumbered(collective->layer, copy);
      for (Address* address : {&collective->destination, &collective->source}) *address = moved(*address);
    } else if (auto* kernel = std::get_if<Kernel>(&command.action)) {
      kernel->layer = renumbered(kernel->layer, copy);
      for (auto& map : kernel->tensor_maps) move_tensor_map(map, moved);
    }
    latest_copy_[position] = repeated_.commands().size();
    if (position >= layers_.first && !std::holds_alternative<Allocation>(command.action))
      last_in_stream_[command.stream] = latest_copy_[position];
    Trace::Body body = trace_.body_of(position);
    body.alteration.relocation = moved;
    repeated_.add(std::move(command), std::move(body));
  }

  /// A map starts with its tensor's address.
  static void move_tensor_map(std::array<std::uint8_t, 128>& map, const Relocation& moved) {
    Address base = 0;
    std::memcpy(&base, map.data(), sizeof base);
    base = moved(base);
    std::memcpy(map.data(), &base, sizeof base);
  }

  const Trace& trace_;
  Trace repeated_ = trace_.without_commands();
  CommandRange layers_;
  std::vector<Allocation> memory_;
  std::shared_ptr<const std::vector<AddressRange>> ranges_;
  std::uint64_t layer_count_ = 1;
  std::uint64_t allocation_stream_ = 0;
  /// For each of the trace's commands, its latest position among the new ones.
  std::vector<std::uint64_t> latest_copy_;
  /// Such positions by stream, of the copy that is being added and of the one before.
  std::map<std::uint64_t, std::uint64_t> last_in_stream_;
  std::map<std::uint64_t, std::uint64_t> earlier_layer_;
};

}  // namespace

Trace looped(const Trace& trace, int passes) {
  const std::size_t length = trace.commands().size();
  if (length * passes > max_commands)
    throw InputError("--loop {} would make more than {} commands", passes, with_commas(max_commands));
  const SetUp set_up(trace.commands());
  Trace loop = trace.without_commands();
  for (std::size_t position = 0; position < length * passes; ++position) {
    Command command = trace.commands()[position % length];
    for (std::uint64_t& earlier : command.after) earlier += position / length * length;
    if (set_up.includes(position % length)) {
      // The first pass's uploads and the last one's downloads are the whole loop's set-up.
      auto& copy = std::get<Copy>(command.action);
      const std::size_t own_pass = copy.kind == Copy::Kind::host_to_device ? 0 : passes - 1;
      copy.takes_no_time |= position / length != own_pass;
    }
    // Managed memory has moved to the GPU in the first pass.
    auto* const memory = std::get_if<Allocation>(&command.action);
    if (memory != nullptr && memory->kind == Allocation::Kind::managed && position >= length)
      memory->kind = Allocation::Kind::allocate;
    loop.add(std::move(command), trace.body_of(position % length));
  }
  return loop;
}

Trace repeat_layers(const Trace& trace, int times) { return Repeater(trace).repeat(times); }

}  // namespace warpstack::trace
