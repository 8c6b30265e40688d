#include "support/node_builder.hpp"

#include <algorithm>
#include <fstream>

#include "trace/file.hpp"

namespace warpstack::test {
namespace {

constexpr std::uint64_t streams_per_rank = 100;

trace::WrittenKernel write_ctas(trace::TraceWriter& writer, const trace::Kernel& kernel, const trace::Code& code,
                                const std::function<void(trace::WarpWriter&)>& run) {
  trace::KernelWriter ctas(writer, kernel.warps_per_cta());
  std::vector<trace::WarpWriter> warps(kernel.warps_per_cta(), trace::WarpWriter(ctas));
  for (std::uint32_t cta = 0; cta < kernel.grid.x; ++cta) {
    std::ranges::for_each(warps, run);
    ctas.add_cta({cta, 0, 0}, warps);
  }
  return ctas.finish(code);
}

}  // namespace

NodeBuilder::NodeBuilder(std::uint32_t ranks, bool is_one_process) : is_one_process_(is_one_process) {
  group({.id = 0, .size = ranks});
}

NodeBuilder& NodeBuilder::on(std::uint32_t rank, std::uint64_t stream) {
  next_ = {.stream = rank * streams_per_rank + stream, .non_blocking = true, .device = rank};
  if (!ranks_.insert(rank).second) return *this;
  writer_.add_device({.number = rank,
                      .name = "NVIDIA H100 80GB HBM3",
                      .architecture = 90,
                      .sms = 132,
                      .l2_bytes = 50 * mib,
                      .uuid = std::to_string(rank),
                      .default_stream = rank * streams_per_rank,
                      .rank = rank,
                      .process = is_one_process_ ? 0 : rank});
  return *this;
}

NodeBuilder& NodeBuilder::after(std::size_t position) {
  next_.after.push_back(position);
  return *this;
}

NodeBuilder& NodeBuilder::group(const trace::Group& group) {
  writer_.add_group(groups_[group.id] = group);
  return *this;
}

NodeBuilder& NodeBuilder::sleep(int nanoseconds, std::uint32_t ctas, const std::string& layer) {
  const trace::Code code{
      {{.opcode = "NANOSLEEP", .operands = {{.kind = isa::OperandKind::immediate, .value = nanoseconds}}},
       {.pc = 16, .opcode = "EXIT"}}};
  const trace::Kernel kernel{.id = commands_ + 1,
                             .name = "sleep",
                             .grid = {ctas},
                             .block = {256},
                             .registers_per_thread = 255,
                             .architecture = 90,
                             .layer = layer};
  return add(kernel, write_ctas(writer_, kernel, code, [](trace::WarpWriter& warp) {
               warp.add({0, trace::all_lanes}, 2);
             }));
}

NodeBuilder& NodeBuilder::access(const Accesses& accesses) {
  trace::Code code;
  for (int n = 0; n < accesses.rounds; ++n) {
    const auto data = static_cast<std::uint16_t>(accesses.are_dependent ? 4 : 4 + 4 * (n % 16));
    code.instructions.push_back({.pc = 16U * n,
                                 .opcode = accesses.writes ? "STG.E.128" : "LDG.E.128",
                                 .operands = {{.index = data, .written = !accesses.writes},
                                              {.index = static_cast<std::uint16_t>(accesses.are_dependent ? 4 : 2)}},
                                 .has_addresses = true});
  }
  code.instructions.push_back({.pc = 16U * accesses.rounds, .opcode = "EXIT"});
  const trace::Kernel kernel{.id = commands_ + 1,
                             .name = "access",
                             .grid = {accesses.ctas},
                             .block = {128},
                             .registers_per_thread = 72,
                             .architecture = 90};
  Address next = accesses.first;
  return add(kernel, write_ctas(writer_, kernel, code, [&](trace::WarpWriter& warp) {
               for (std::uint32_t n = 0; n < code.instructions.size(); ++n) {
                 warp.add({n, trace::all_lanes});
                 if (code.instructions[n].has_addresses)
                   warp.add_addresses({.base = std::exchange(next, next + 512), .stride = 16});
               }
             }));
}

NodeBuilder& NodeBuilder::call(Kind kind, std::uint64_t bytes, std::uint64_t group, const std::string& layer) {
  const std::vector<std::uint32_t>& ranks = groups_.at(group).ranks;
  const auto member =
      ranks.empty() ? next_.device : static_cast<std::uint32_t>(std::ranges::find(ranks, next_.device) - ranks.begin());
  return add(trace::Collective{.kind = kind,
                               .group = group,
                               .member = member,
                               .bytes = bytes,
                               .type = "bfloat16",
                               .source = source,
                               .destination = destination,
                               .layer = layer});
}

NodeBuilder& NodeBuilder::exchange(const std::vector<trace::Collective::Message>& messages) {
  return add(
      trace::Collective{.kind = Kind::send_receive, .member = next_.device, .type = "uint8", .messages = messages});
}

NodeBuilder& NodeBuilder::add(decltype(trace::Command::action) action, const trace::WrittenKernel& written) {
  trace::Command command = next_;
  command.action = std::move(action);
  writer_.add(std::move(command), written);
  next_.after.clear();
  ++commands_;
  return *this;
}

trace::Trace NodeBuilder::build() {
  writer_.finish();
  trace::File file = trace::File::temporary("ranks.wst");
  file.append(bytes_);
  return trace::Trace(std::move(file));
}

void NodeBuilder::write(const std::filesystem::path& path) {
  writer_.finish();
  std::ofstream(path) << bytes_;
}

}  // namespace warpstack::test
