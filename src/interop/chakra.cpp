#include "interop/chakra.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "gpu/dispatch/command_order.hpp"
#include "interop/protobuf.hpp"
#include "run/ranks.hpp"
#include "trace/kernel_name.hpp"
#include "trace/limits.hpp"
#include "trace/malformed.hpp"

namespace warpstack::interop {
namespace {

using trace::Collective;
using Ranks = std::vector<std::uint32_t>;

// From Chakra's et_def.proto.
enum NodeField : std::uint8_t {
  node_id = 1,
  node_name = 2,
  node_type = 3,
  data_deps = 5,
  duration_micros = 7,
  node_attr = 10
};
enum NodeType : std::uint8_t { compute_node = 4, send_node = 5, receive_node = 6, collective_node = 7 };
enum AttributeField : std::uint8_t { attribute_name = 1, int32_val = 7, int64_val = 9, bool_val = 27, string_val = 29 };
/// By `Collective::Kind`. ASTRA-sim refuses a reduce, so it goes as a broadcast, which is replayed with our time.
constexpr std::array comm_types{0, 2, 7, 6, 5, 5};

void add_attribute(Protobuf& node, std::string_view name, AttributeField type, std::uint64_t value) {
  node.message(node_attr, Protobuf().text(attribute_name, name).number(type, value));
}

/// The distance between the ranks of a group that could be a dimension of a mesh of all ranks. 0 if it could not.
std::uint32_t stride_of(const trace::Group& group, std::uint32_t world) {
  const std::uint32_t first = group.rank_of(0);
  const std::uint64_t stride = group.size == 1 ? 1 : group.rank_of(1) - first;
  if (stride == 0 || world % (stride * group.size) != 0 || first / stride % group.size != 0) return 0;
  for (std::uint32_t member = 0; member < group.size; ++member) {
    if (group.rank_of(member) != first + member * stride) return 0;
  }
  return static_cast<std::uint32_t>(stride);
}

/// Says which ranks a rank's groups hold, and numbers those sets.
class Groups {
 public:
  Groups(const trace::Trace& trace, std::span<const run::Result* const> ranks, std::uint32_t world)
      : trace_(trace), world_(world), stands_for_all_(ranks.size() == 1) {
    if (stands_for_all_) return;
    std::map<std::uint32_t, std::uint32_t> places;
    for (const run::Result* rank : ranks) places.emplace(rank->device, places.size());
    for (const trace::Command& command : trace.commands()) {
      if (const auto* call = std::get_if<Collective>(&command.action))
        seen_[call->group][call->member] = places.at(command.device);
    }
  }

  [[nodiscard]] std::uint32_t rank_of(const Collective& call, std::uint32_t member) const {
    return seen_.at(call.group).at(member);
  }

  [[nodiscard]] std::uint32_t size_of(const Collective& call) const { return trace_.groups().at(call.group).size; }

  /// 0 is all ranks.
  std::size_t number_of(const Collective& call, std::uint32_t rank) {
    const trace::Group& group = trace_.groups().at(call.group);
    if (group.size == world_) return 0;
    const auto [known, is_new] = numbers_by_caller_.try_emplace({call.group, rank});
    if (!is_new) return known->second;
    const std::uint32_t stride = stride_of(group, world_);
    Ranks members(group.size);
    for (std::uint32_t n = 0; n < group.size; ++n)
      members[n] = stands_for_all_ ? rank - rank / stride % group.size * stride + n * stride : rank_of(call, n);
    return known->second = numbers_.try_emplace(members, numbers_.size() + 1).first->second;
  }

  void write(const TextSink& out) const {
    JsonWriter json(out, 1);
    json.object([&] {
      for (const auto& [members, number] : numbers_) json.key(std::to_string(number)).list(members);
    });
  }

 private:
  const trace::Trace& trace_;
  std::uint32_t world_;
  bool stands_for_all_;
  /// By group and member.
  std::map<std::uint64_t, std::map<std::uint32_t, std::uint32_t>> seen_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::size_t> numbers_by_caller_;
  std::map<Ranks, std::size_t> numbers_;
};

/// The nodes of one rank.
class ExecutionTrace {
 public:
  ExecutionTrace(const trace::Trace& whole, const run::Result& result, std::uint32_t rank, Groups& groups)
      : rank_(rank), groups_(groups) {
    // ASTRA-sim runs one kernel or copy at a time, so one that overlaps another gets only the time that it adds.
    for (const run::KernelResult& kernel : result.kernels) times_[kernel.command] = kernel.added;
    for (const auto& [command, duration] : result.copy_times) times_[command] = duration;
    for (const run::CollectiveResult& call : result.communication.collectives)
      times_[call.command] = call.duration - call.waited;
    const auto device = std::ranges::find(whole.devices(), result.device, &trace::Device::number);
    std::vector<std::size_t> positions;
    const trace::Trace part = whole.on_device(device == whole.devices().end() ? trace::Device{} : *device, &positions);

    Protobuf().text(1, "0.0.4").append_to(bytes);
    const gpu::CommandOrder order(part.commands());
    std::vector<std::set<std::uint64_t>> awaited(positions.size());
    for (std::size_t command = 0; command < positions.size(); ++command) {
      // What takes no time has no node, and passes its edges on.
      std::set<std::uint64_t> nodes = std::move(awaited[command]);
      if (const auto time = times_.find(positions[command]); time != times_.end())
        nodes = std::visit([&](const auto& action) { return this->add(action, time->second, nodes); },
                           part.commands()[command].action);
      for (const std::size_t follower : order.followers_of(command))
        awaited[follower].insert(nodes.begin(), nodes.end());
    }
  }

  std::string bytes;

 private:
  using Nodes = std::set<std::uint64_t>;

  /// Durations are whole microseconds, so what one loses by rounding goes to the next of its type.
  Protobuf start_node(std::string_view name, NodeType type, Time time, const Nodes& awaited) {
    Time& owed = remainders_[type];
    const auto microseconds = std::chrono::round<std::chrono::microseconds>(std::max(owed += time, Time{}));
    owed -= microseconds;
    Protobuf node;
    node.number(node_id, ++nodes_).text(node_name, name).number(node_type, type);
    for (const std::uint64_t earlier : awaited) node.number(data_deps, earlier);
    node.number(duration_micros, microseconds.count());
    add_attribute(node, "is_cpu_op", bool_val, 0);
    return node;
  }

  Nodes add(const trace::Kernel& kernel, Time time, const Nodes& awaited) {
    start_node(trace::printable(trace::short_name(kernel.name)), compute_node, time, awaited).append_to(bytes);
    return {nodes_};
  }
  Nodes add(const trace::Copy& /*copy*/, Time time, const Nodes& awaited) {
    start_node("copy", compute_node, time, awaited).append_to(bytes);
    return {nodes_};
  }
  static Nodes add(const trace::Allocation& /*memory*/, Time /*time*/, const Nodes& awaited) { return awaited; }

  Nodes add(const Collective& call, Time time, const Nodes& awaited) {
    if (call.kind == Collective::Kind::send_receive) return add_messages(call, awaited);
    const std::uint32_t size = groups_.size_of(call);
    Protobuf node = start_node(trace::name_of(call.kind), size == 1 ? compute_node : collective_node, time, awaited);
    if (size > 1) {
      add_attribute(node, "comm_type", int64_val, comm_types.at(static_cast<std::size_t>(call.kind)));
      // Chakra's size is that of the input.
      add_attribute(node, "comm_size", int64_val,
                    call.kind == Collective::Kind::all_gather ? call.bytes / size : call.bytes);
      node.message(
          node_attr,
          Protobuf().text(attribute_name, "pg_name").text(string_val, std::to_string(groups_.number_of(call, rank_))));
    }
    node.append_to(bytes);
    return {nodes_};
  }

  Nodes add_messages(const Collective& call, const Nodes& awaited) {
    Nodes added;
    for (const Collective::Message& message : call.messages) {
      if (message.peer == call.member) continue;
      const std::uint32_t peer = groups_.rank_of(call, message.peer);
      Protobuf node =
          start_node(message.sends ? "send" : "receive", message.sends ? send_node : receive_node, {}, awaited);
      add_attribute(node, "comm_src", int32_val, message.sends ? rank_ : peer);
      add_attribute(node, "comm_dst", int32_val, message.sends ? peer : rank_);
      add_attribute(node, "comm_size", int64_val, message.bytes);
      add_attribute(node, "comm_tag", int32_val, 0);
      node.append_to(bytes);
      added.insert(nodes_);
    }
    return added.empty() ? awaited : added;
  }

  std::uint32_t rank_;
  Groups& groups_;
  /// By position in the whole trace.
  std::map<std::size_t, Time> times_;
  std::map<NodeType, Time> remainders_;
  std::uint64_t nodes_ = 0;
};

}  // namespace

std::string check_for_chakra(const trace::Trace& trace) {
  const std::span<const trace::Command> commands = trace.commands();
  if (trace.devices_with_kernels().size() > 1) {
    const auto follows_other_gpu = [&](const trace::Command& command) {
      return std::ranges::any_of(command.after,
                                 [&](std::uint64_t earlier) { return commands[earlier].device != command.device; });
    };
    return std::ranges::any_of(commands, follows_other_gpu) ? "Chakra's traces leave out the events between GPUs" : "";
  }
  const std::uint32_t world = run::world_size_of(trace);
  if (world > trace::max_devices)
    throw InputError("--chakra writes a file for each rank, and at most {}", trace::max_devices);
  std::set<std::uint64_t> groups;
  for (const trace::Command& command : commands) {
    const auto* call = std::get_if<Collective>(&command.action);
    if (call == nullptr) continue;
    if (!call->messages.empty() ||
        (groups.insert(call->group).second && stride_of(trace.groups().at(call->group), world) == 0)) {
      throw InputError(
          "--chakra needs a trace of all ranks here, since one rank does not tell whom the others talk to in group "
          "{:x}",
          call->group);
    }
  }
  return "";
}

void write_chakra(const trace::Trace& trace, const run::Result& result,
                  const std::function<void(std::uint32_t rank, std::string_view bytes)>& write_rank,
                  const TextSink& groups) {
  const std::vector<const run::Result*> ranks = run::all_ranks_of(result);
  Groups named(trace, ranks, result.gpus);
  for (std::uint32_t rank = 0; rank < result.gpus; ++rank)
    write_rank(rank, ExecutionTrace(trace, *ranks[rank % ranks.size()], rank, named).bytes);
  named.write(groups);
}

}  // namespace warpstack::interop
