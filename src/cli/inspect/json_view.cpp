#include "base/json_writer.hpp"
#include "cli/inspect/spelling.hpp"
#include "cli/inspect/views.hpp"
#include "output/fields.hpp"

// Addresses are written as hexadecimal text, since many JSON readers round large numbers.

namespace warpstack::cli {
namespace {

void write_control_bits(JsonWriter& json, const isa::ControlBits& bits) {
  json.key("stall").value(bits.stall);
  json.key("yield").value(bits.yield);
  json.key("wait_mask").value(bits.wait_mask);
  json.key("write_counter").value(bits.write_counter);
  json.key("read_counter").value(bits.read_counter);
  json.key("reuse_mask").value(bits.reuse_mask);
}

void write_instruction(JsonWriter& json, const trace::KernelReader& reader, const isa::Instruction& instruction) {
  json.key("pc").value(instruction.pc);
  json.key("opcode").value(instruction.opcode.text());
  json.key("text").value(assembly(instruction, reader.generation()));
  if (instruction.control) json.key("control").object([&] { write_control_bits(json, *instruction.control); });
  if (instruction.in_polling_loop) json.key("polling").value(true);
  if (instruction.source_line != 0) json.key("source").value(source_place(reader.code(), instruction));
}

void write_execution(JsonWriter& json, const trace::KernelReader& reader, const Execution& execution) {
  write_instruction(json, reader, reader.code().instructions[execution.step.instruction]);
  json.key("mask").value(execution.step.mask);
  if (!execution.addresses.empty()) json.key("addresses").list(execution.addresses, hexadecimal);
  if (!execution.values.empty()) json.key("values").list(execution.values, hexadecimal);
}

void write_place(JsonWriter& json, const trace::StepPlace& place) {
  json.object([&] {
    json.key("cta").value(place.cta);
    json.key("warp").value(place.warp);
    json.key("step").value(place.step);
  });
}

void write_waits(JsonWriter& json, const trace::Flag& flag) {
  for (const trace::Flag::Wait& wait : flag.waits) {
    json.object([&] {
      json.key("address").value(hexadecimal(flag.address));
      json.key("shared").value(flag.shared);
      write_place(json.key("load"), wait.load);
      write_place(json.key("released_by"), flag.writes[wait.writes - 1]);
      json.key("writes_seen").value(wait.writes);
    });
  }
}

void write_path(JsonWriter& json, const Path& path) {
  json.key("digest").value(hexadecimal(path.digest));
  json.key("steps").value(path.steps);
  json.key("warps").objects(path.warps, [&](WarpPlace place) {
    json.key("cta").value(place.cta);
    json.key("warp").value(place.warp);
  });
}

void write_kernel(JsonWriter& json, const trace::Trace& trace, std::size_t position, const Listings& listings) {
  const trace::Command& command = trace.commands()[position];
  const auto& kernel = std::get<trace::Kernel>(command.action);
  json.key("kind").value("kernel");
  output::write_members(json, output::launch_fields(command));
  json.key("architecture").value(kernel.architecture);
  json.key("ranges").list(kernel.ranges);
  json.key("cooperative").value(kernel.cooperative);
  json.key("dependent_launch").value(kernel.dependent_launch);
  json.key("in_graph").value(kernel.launch == trace::LaunchKind::graph);
  if (kernel.carveout_bytes) json.key("carveout_bytes").value(*kernel.carveout_bytes);
  if (kernel.context_sms) json.key("context_sms").value(*kernel.context_sms);
  if (const auto& window = kernel.access_policy) {
    json.key("access_policy").object([&] {
      json.key("address").value(hexadecimal(window->address));
      json.key("bytes").value(window->bytes);
      json.key("persisting_share").value(window->persisting_permille / 1000.0);
    });
  }
  json.key("traced_ctas").value(kernel.traced_ctas);
  json.key("is_repeat").value(kernel.is_repeat);
  json.key("warp_instructions").value(kernel.warp_instructions);
  if (!listings.any()) return;

  const auto reader = trace.read_kernel(position);
  const trace::Code& code = reader->code();
  if (listings.code) {
    const auto counts = listings.counts ? count_executions(*reader, kernel) : std::vector<std::uint64_t>();
    json.key("code").numbered_objects(code.instructions.size(), [&](std::size_t n) {
      write_instruction(json, *reader, code.instructions[n]);
      if (listings.counts) json.key("executions").value(counts[n]);
    });
  }
  if (listings.waits) {
    json.key("waits").array([&] {
      for (const trace::Flag& flag : reader->flags()) write_waits(json, flag);
    });
  }
  if (listings.paths) {
    json.key("paths").objects(find_paths(*reader, kernel), [&](const Path& path) { write_path(json, path); });
  }
  if (listings.warp) {
    const auto write_step = [&](const Execution& one) { json.object([&] { write_execution(json, *reader, one); }); };
    json.key("steps").array([&] { walk_warp(*reader, kernel, *listings.warp, write_step); });
  }
}

void write_memory_command(JsonWriter& json, const trace::Command& command) {
  if (const auto* copy = std::get_if<trace::Copy>(&command.action)) {
    json.key("kind").value(kind_name(copy->kind));
    json.key("destination").value(hexadecimal(copy->destination));
    json.key("source").value(hexadecimal(copy->source));
    json.key("bytes").value(copy->bytes);
    if (copy->destination_peer) json.key("destination_peer").value(*copy->destination_peer);
    if (copy->source_peer) json.key("source_peer").value(*copy->source_peer);
    if (copy->rows > 1) {
      json.key("rows").value(copy->rows);
      json.key("destination_pitch").value(copy->destination_pitch);
      json.key("source_pitch").value(copy->source_pitch);
    }
  } else {
    const auto& allocation = std::get<trace::Allocation>(command.action);
    json.key("kind").value(kind_name(allocation.kind));
    json.key("name").value(allocation.name);
    json.key("address").value(hexadecimal(allocation.address));
    json.key("bytes").value(allocation.bytes);
  }
  json.key("stream").value(command.stream);
}

void write_collective(JsonWriter& json, const trace::Trace& trace, const trace::Command& command) {
  const auto& collective = std::get<trace::Collective>(command.action);
  json.key("kind").value(trace::name_of(collective.kind));
  json.key("group").value(hexadecimal(collective.group));
  json.key("group_size").value(trace.groups().at(collective.group).size);
  json.key("member").value(collective.member);
  json.key("bytes").value(trace::bytes_of(collective));
  json.key("type").value(collective.type);
  json.key("destination").value(hexadecimal(collective.destination));
  json.key("source").value(hexadecimal(collective.source));
  json.key("root").value(collective.root);
  json.key("messages").objects(collective.messages, [&](const trace::Collective::Message& message) {
    json.key("sends").value(message.sends);
    json.key("peer").value(message.peer);
    json.key("address").value(hexadecimal(message.address));
    json.key("bytes").value(message.bytes);
  });
  json.key("launch").value(collective.launch == trace::LaunchKind::graph ? "graph" : "stream");
  json.key("layer").value(collective.layer);
  json.key("phase").value(trace::name_of(collective.phase));
  json.key("stream").value(command.stream);
}

void write_device(JsonWriter& json, const trace::Device& device) {
  json.key("number").value(device.number);
  json.key("name").value(device.name);
  json.key("architecture").value(device.architecture);
  json.key("sms").value(device.sms);
  json.key("l2_bytes").value(device.l2_bytes);
  json.key("memory_bytes").value(device.memory_bytes);
  if (device.rank) json.key("rank").value(*device.rank);
}

void write_command(JsonWriter& json, const trace::Trace& trace, std::size_t position, const Listings& listings) {
  const trace::Command& command = trace.commands()[position];
  if (std::holds_alternative<trace::Kernel>(command.action)) {
    write_kernel(json, trace, position, listings);
  } else if (std::holds_alternative<trace::Collective>(command.action)) {
    write_collective(json, trace, command);
  } else {
    write_memory_command(json, command);
  }
  json.key("device").value(command.device);
  json.key("non_blocking").value(command.non_blocking);
  json.key("after").list(command.after);
}

}  // namespace

void write_trace_json(const trace::Trace& trace, const Listings& listings, const TextSink& out) {
  JsonWriter json(out, listings.any() ? 4 : 2);
  json.object([&] {
    json.key("schema").value(1);
    json.key("devices").objects(trace.devices(), [&](const trace::Device& device) { write_device(json, device); });
    json.key("groups").objects(trace.groups(), [&](const auto& entry) {
      json.key("id").value(hexadecimal(entry.first));
      json.key("size").value(entry.second.size);
      json.key("ranks").list(entry.second.ranks);
    });
    json.key("commands").numbered_objects(trace.commands().size(), [&](std::size_t n) {
      write_command(json, trace, n, listings);
    });
    json.key("warnings").list(trace.warnings());
  });
}

}  // namespace warpstack::cli
