#include <fmt/format.h>

#include <algorithm>

#include "base/text_table.hpp"
#include "cli/inspect/spelling.hpp"
#include "cli/inspect/views.hpp"
#include "isa/tensor_memory.hpp"
#include "trace/kernel_name.hpp"
#include "trace/launches.hpp"
#include "trace/listed_copy.hpp"
#include "trace/malformed.hpp"
#include "trace/values.hpp"

namespace warpstack::cli {
namespace {

using Cells = std::vector<std::string>;

std::string shape_text(trace::Dim3 shape) {
  if (shape.z != 1) return fmt::format("{}x{}x{}", shape.x, shape.y, shape.z);
  return shape.y != 1 ? fmt::format("{}x{}", shape.x, shape.y) : fmt::to_string(shape.x);
}

std::string remarks(const trace::Kernel& kernel) {
  std::vector<std::string> remarks;
  if (kernel.traced_ctas == 0) remarks.emplace_back(kernel.is_repeat ? "repeat, not recorded" : "not traced");
  if (!kernel.layer.empty()) remarks.push_back(kernel.layer);
  if (kernel.phase != trace::Phase::unknown) remarks.emplace_back(trace::name_of(kernel.phase));
  if (!kernel.ranges.empty()) remarks.push_back(fmt::format("in {}", fmt::join(kernel.ranges, " > ")));
  if (kernel.cluster.volume() > 1) remarks.push_back("cluster " + shape_text(kernel.cluster));
  if (kernel.cancelled_ctas > 0) remarks.push_back(counted(kernel.cancelled_ctas, "CTA") + " cancelled");
  if (kernel.cooperative) remarks.emplace_back("cooperative");
  if (kernel.context_sms) remarks.push_back("on " + counted(*kernel.context_sms, "SM"));
  if (kernel.dependent_launch) remarks.emplace_back("dependent");
  if (kernel.launch == trace::LaunchKind::graph) remarks.emplace_back("graph");
  return fmt::to_string(fmt::join(remarks, ", "));
}

Cells command_row(const trace::Kernel& kernel, const std::string& stream) {
  return {fmt::to_string(kernel.id),
          stream,
          trace::short_name(kernel.name),
          shape_text(kernel.grid),
          shape_text(kernel.block),
          fmt::to_string(kernel.registers_per_thread),
          with_commas(kernel.shared_bytes),
          fmt::format("sm_{}", kernel.architecture),
          with_commas(kernel.warp_instructions),
          trace::printable(remarks(kernel))};
}

Cells command_row(const trace::Copy& copy, const std::string& stream) {
  const std::string from = copy.source_peer ? fmt::format(" from device {}", *copy.source_peer) : "";
  const std::string to = copy.destination_peer ? fmt::format(" to device {}", *copy.destination_peer) : "";
  return {"", stream, fmt::format("({}, {}){}{}", kind_name(copy.kind), counted(copy.bytes, "byte"), from, to)};
}

Cells command_row(const trace::Collective& collective, const std::string& stream) {
  return {"", stream,
          fmt::format("({}, {} of {}) group {:x}", trace::name_of(collective.kind),
                      counted(trace::bytes_of(collective), "byte"), shortened(trace::printable(collective.type), 16),
                      collective.group)};
}

Cells command_row(const trace::Allocation& allocation, const std::string& stream) {
  const std::string name = shortened(trace::printable(allocation.name), 30);
  return {"", stream, fmt::format("({}, {}) {}", kind_name(allocation.kind), counted(allocation.bytes, "byte"), name)};
}

void write_commands(const trace::Trace& trace, const TextSink& out) {
  TextTable table({numeric("id"), numeric("stream"), "command", numeric("grid"), numeric("block"), numeric("registers"),
                   numeric("shared bytes"), "code", numeric("warp instructions"), ""});
  for (const trace::Command& command : trace.commands()) {
    const std::string stream = trace.devices().size() > 1
                                   ? fmt::format("{} on device {}", command.stream, command.device)
                                   : fmt::to_string(command.stream);
    table.add(std::visit([&](const auto& action) { return command_row(action, stream); }, command.action));
  }
  const std::size_t kernels = trace::launches_in(trace).size();
  for (const trace::Device& device : trace.devices()) {
    out(fmt::format("Device {} is {}, with {}{}\n", device.number, device.name, counted(device.sms, "SM"),
                    device.rank ? fmt::format(", as rank {}", *device.rank) : ""));
  }
  for (const auto& [id, group] : trace.groups())
    out(fmt::format("Group {:x} has {}\n", id, counted(group.size, "rank")));
  out(fmt::format("{}, {}, {}\n\n", counted(kernels, "kernel"),
                  counted(trace::warp_instructions_in(trace), "warp instruction"),
                  counted(trace.commands().size() - kernels, "other command")));
  table.write(out);
}

std::string control_text(const isa::ControlBits& bits) {
  std::string text = fmt::format("stall {}{}", bits.stall, bits.yield ? ", yield" : "");
  if (bits.wait_mask != 0) text += fmt::format(", wait {:06b}", bits.wait_mask);
  if (bits.write_counter != isa::ControlBits::no_counter) text += fmt::format(", write SB{}", bits.write_counter);
  if (bits.read_counter != isa::ControlBits::no_counter) text += fmt::format(", read SB{}", bits.read_counter);
  if (bits.reuse_mask != 0) text += fmt::format(", reuse {:04b}", bits.reuse_mask);
  return text;
}

/// `counts` may be empty.
void write_code(const trace::KernelReader& reader, const std::vector<std::uint64_t>& counts, const TextSink& out) {
  const trace::Code& code = reader.code();
  std::vector<TextTable::Column> columns{"pc", "instruction", "", ""};
  if (!counts.empty()) columns.insert(columns.begin(), numeric("executions"));
  TextTable table(columns);
  for (std::size_t n = 0; n < code.instructions.size(); ++n) {
    const isa::Instruction& instruction = code.instructions[n];
    const std::string control = instruction.control ? control_text(*instruction.control) : "";
    Cells row{fmt::format("{:04x}", instruction.pc), trace::printable(assembly(instruction, reader.generation())),
              instruction.in_polling_loop ? control + ", polling" : control,
              trace::printable(source_place(code, instruction))};
    if (!counts.empty()) row.insert(row.begin(), with_commas(counts[n]));
    table.add(row);
  }
  table.write_apart(out, "  ");
}

void write_waits(const std::vector<trace::Flag>& flags, const TextSink& out) {
  const auto place = [](const trace::StepPlace& at) {
    return fmt::format("CTA {} warp {} step {}", at.cta, at.warp, at.step);
  };
  TextTable table({"address", "waiting", "released by", numeric("writes seen")});
  for (const trace::Flag& flag : flags) {
    for (const trace::Flag::Wait& wait : flag.waits) {
      table.add({(flag.shared ? "shared " : "") + hexadecimal(flag.address), place(wait.load),
                 place(flag.writes[wait.writes - 1]), with_commas(wait.writes)});
    }
  }
  table.write_apart(out, "  ");
}

void write_paths(const std::vector<Path>& paths, const TextSink& out) {
  TextTable table({"path", numeric("instructions"), numeric("warps"), "first"});
  for (const Path& path : paths) {
    table.add({hexadecimal(path.digest), with_commas(path.steps), with_commas(path.warps.size()),
               fmt::format("CTA {} warp {}", path.warps.front().cta, path.warps.front().warp)});
  }
  table.write_apart(out, "  ");
}

/// Evenly spaced addresses are shown as the first and the step.
std::string addresses_text(const std::vector<Address>& addresses) {
  if (addresses.size() > 2) {
    const Address step = addresses[1] - addresses[0];
    const auto uneven = [&](Address a, Address b) { return b - a != step; };
    if (std::adjacent_find(addresses.begin(), addresses.end(), uneven) == addresses.end()) {
      return fmt::format("{:#x} step {}", addresses[0], static_cast<std::int64_t>(step));
    }
  }
  return fmt::format("{:#x}", fmt::join(addresses, " "));
}

std::string values_text(const trace::Code& code, const isa::Instruction& instruction, const trace::Values& values) {
  const auto lanes = [](std::span<const std::uint64_t> each) { return addresses_text({each.begin(), each.end()}); };
  const auto unless_zero = [](std::string_view name, std::uint64_t value) {
    return value == 0 ? "" : fmt::format(", {} {:#x}", name, value);
  };
  const trace::MaskAndLanes masked(values);
  const isa::OpClass op_class = instruction.opcode.op_class();
  if (op_class == isa::OpClass::tma_copy && !code.complete_operands) {
    const trace::ListedCopy copy(values);
    std::vector<Address> rows;
    copy.for_each_range([&](Address first, std::int64_t /*bytes*/) { rows.push_back(first); });
    return fmt::format("{} in rows at {}{}{}", counted(copy.bytes, "byte"), addresses_text(rows),
                       unless_zero("mbarrier", copy.mbarrier), unless_zero("multicast", copy.multicast));
  }
  switch (op_class == isa::OpClass::mbarrier ? trace::ValueLayout::mbarrier : trace::value_layout(instruction)) {
    case trace::ValueLayout::tensor_copy: {
      const auto copy = trace::from_values<trace::TensorCopy>(values);
      const std::span coordinates(copy.coordinates.data(), instruction.opcode.tensor_rank());
      return fmt::format("map {} at ({}){}{}{}{}", copy.tensor_map, fmt::join(coordinates, ", "),
                         unless_zero("shared", copy.shared), unless_zero("mbarrier", copy.mbarrier),
                         unless_zero("multicast", copy.multicast), unless_zero("offsets", copy.im2col_offsets));
    }
    case trace::ValueLayout::bulk_copy: {
      const auto copy = trace::from_values<trace::BulkCopy>(values);
      return fmt::format("{} from {:#x}{}{}{}", counted(copy.bytes, "byte"), copy.source,
                         unless_zero("to", copy.destination), unless_zero("mbarrier", copy.mbarrier),
                         unless_zero("multicast", copy.multicast));
    }
    case trace::ValueLayout::warpgroup_mma: {
      const auto mma = trace::from_values<trace::WarpgroupMma>(values);
      return fmt::format("B {:#x}{}", mma.b, unless_zero("A", mma.a));
    }
    case trace::ValueLayout::tcgen_mma: {
      const auto [m, n, k] = isa::MmaDescriptor(instruction.opcode.op(), trace::LaneValues{values}[0]).shape;
      return fmt::format("shape {}x{}x{}", m, n, k);
    }
    case trace::ValueLayout::named_barrier: {
      const auto barrier = trace::from_values<trace::NamedBarrier>(values);
      return fmt::format("barrier {}, {}", barrier.number, counted(barrier.threads, "thread"));
    }
    case trace::ValueLayout::mbarrier:
      return fmt::format("operand {}{}", lanes(masked.lanes.values), unless_zero("passed", masked.mask));
    case trace::ValueLayout::async_copy:
      return fmt::format("to {}, reading {:#x}", lanes(masked.lanes.values), masked.mask);
    default:
      return "values " + lanes(values);
  }
}

// A warp can be too long to hold, so its columns have fixed widths.
void write_warp(trace::KernelReader& reader, const trace::Kernel& kernel, WarpPlace place, const TextSink& out) {
  const trace::Dim3 cta = reader.cta_coordinate(place.cta);
  out(fmt::format("\n  warp {} of CTA ({}, {}, {})\n", place.warp, cta.x, cta.y, cta.z));
  out(fmt::format("  {:4}  {:8}  {:44}  addresses\n", "pc", "mask", "instruction"));
  walk_warp(reader, kernel, place, [&](const Execution& execution) {
    const isa::Instruction& instruction = reader.code().instructions[execution.step.instruction];
    std::string line =
        fmt::format("  {:04x}  {:08x}  {:44}  {}", instruction.pc, execution.step.mask,
                    trace::printable(assembly(instruction, reader.generation())), addresses_text(execution.addresses));
    if (reader.code().has_usable_values() && instruction.has_values && execution.step.mask != 0) {
      line += (execution.addresses.empty() ? "" : ", ") + values_text(reader.code(), instruction, execution.values);
    } else if (!execution.values.empty()) {
      line += fmt::format(" values {:#x}", fmt::join(execution.values, " "));
    }
    out(line.erase(line.find_last_not_of(' ') + 1) + '\n');
  });
}

}  // namespace

void write_trace_text(const trace::Trace& trace, const Listings& listings, const TextSink& out) {
  write_commands(trace, out);
  if (!listings.any()) return;
  for (const auto& [position, kernel] : trace::launches_in(trace)) {
    out(fmt::format("\nkernel {}: {}\n", kernel.id, trace::printable(trace::demangled(kernel.name))));
    const auto reader = trace.read_kernel(position);
    const auto counts = listings.counts ? count_executions(*reader, kernel) : std::vector<std::uint64_t>();
    if (listings.code) write_code(*reader, counts, out);
    if (listings.waits) write_waits(reader->flags(), out);
    if (listings.paths) write_paths(find_paths(*reader, kernel), out);
    if (listings.warp) write_warp(*reader, kernel, *listings.warp, out);
  }
}

}  // namespace warpstack::cli
