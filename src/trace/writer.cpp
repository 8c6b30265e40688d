#include "trace/writer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "trace/limits.hpp"
#include "trace/malformed.hpp"
#include "trace/native/records.hpp"

namespace warpstack::trace {
namespace {

using native::Section;

// Every open warp holds one leaf of each stream, when writing and when reading.
constexpr std::size_t path_leaf_bytes = 448;
constexpr std::size_t data_leaf_bytes = 1792;

}  // namespace

void TraceWriter::add(Command command, const WrittenKernel& written) {
  if (auto* kernel = std::get_if<Kernel>(&command.action)) {
    kernel->traced_ctas = written.ctas;
    kernel->warp_instructions = written.warp_instructions;
  }
  pieces_.append(Section::commands, native::encode_record(native::StoredCommand{std::move(command), written.body}));
}

void TraceWriter::add_device(const Device& device) {
  pieces_.append(Section::notes, native::encode_record(native::Notes{.devices = {device}}));
}

void TraceWriter::add_group(const Group& group) {
  pieces_.append(Section::notes, native::encode_record(native::Notes{.groups = {group}}));
}

void TraceWriter::add_warning(const std::string& warning) {
  pieces_.store(Section::notes, native::encode_record(native::Notes{.warnings = {warning}}));
}

void KernelWriter::add_cta_at(std::uint64_t position, const Dim3& coordinate, std::span<WarpWriter> warps) {
  if (warps.size() != warps_per_cta_) throw Failure("a CTA of {} warps got {} writers", warps_per_cta_, warps.size());
  native::CtaGroup cta;
  cta.coordinates.push_back(coordinate);
  cta.warps.reserve(warps.size());
  std::uint64_t steps = 0;
  for (WarpWriter& warp : warps) steps += warp.finish(cta);

  const std::uint64_t group_size = native::ctas_per_group(warps_per_cta_);
  std::unique_lock lock(mutex_);
  written_.warp_instructions += steps;
  ++written_.ctas;
  const auto group = open_groups_.try_emplace(position / group_size, group_size).first;
  group->second.ctas[position % group_size] = std::move(cta);
  if (++group->second.ended < group_size) return;
  const auto full = open_groups_.extract(group);
  lock.unlock();
  store_group(full.key(), full.mapped());
}

void KernelWriter::store_group(std::uint64_t number, const OpenGroup& group) {
  native::CtaGroup joined;
  for (const native::CtaGroup& cta : std::span(group.ctas).first(group.ended)) {
    if (cta.coordinates.empty()) throw Failure("a CTA is missing between others");
    joined.coordinates.push_back(cta.coordinates.front());
    for (native::WarpRecord warp : cta.warps) {
      warp.first_shift += static_cast<std::uint32_t>(joined.shifts.size());
      joined.warps.push_back(warp);
    }
    joined.shifts.insert(joined.shifts.end(), cta.shifts.begin(), cta.shifts.end());
  }
  const native::PieceRef piece = pieces_->store(Section::ctas, joined.encode());
  const std::lock_guard lock(mutex_);
  groups_.resize(std::max<std::size_t>(groups_.size(), number + 1));
  groups_[number] = piece;
}

WrittenKernel KernelWriter::finish(const Code& code, std::vector<Flag> flags) {
  const std::uint64_t group_size = native::ctas_per_group(warps_per_cta_);
  if (const auto last = open_groups_.extract(written_.ctas / group_size)) store_group(last.key(), last.mapped());
  if (!open_groups_.empty() || groups_.size() != divide_up(written_.ctas, group_size)) {
    throw Failure("a CTA is missing between others");
  }
  const native::KernelBody body{pieces_->store(Section::kernels, native::encode_record(code)), sites_.anchors(),
                                groups_, std::move(flags)};
  written_.body = pieces_->store(Section::kernels, native::encode_record(body));
  return written_;
}

WarpWriter::WarpWriter(KernelWriter& kernel)
    : kernel_(&kernel),
      path_(*kernel.pieces_, Section::paths, path_leaf_bytes),
      addresses_(*kernel.pieces_, Section::addresses, data_leaf_bytes),
      values_(*kernel.pieces_, Section::values, data_leaf_bytes) {}

void WarpWriter::add_addresses(const LaneAddresses& addresses) {
  if (run_.first.mask == 0) return;
  add_addresses(addresses[0], native::LaneSpacing(addresses, std::popcount(run_.first.mask)));
}

void WarpWriter::add_addresses(Address first, const native::LaneSpacing& spacing) {
  addresses_.add_record(native::AddressEncoder::longest_record + spacing.bytes().size(), [&](native::ByteCursor& out) {
    address_encoder_.encode(kernel_->sites_, run_.first.instruction + run_.length - 1, first, spacing, out);
  });
}

void WarpWriter::add_values(std::span<const std::uint64_t> values) {
  if (values.size() > max_values_per_step) throw Malformed("a step has more than {} values", max_values_per_step);
  values_.add_record((values.size() + 1) * native::longest_varint, [&](native::ByteCursor& out) {
    native::put_varint(out, values.size());
    std::uint64_t previous = 0;
    for (const std::uint64_t value : values) native::put_delta(out, value - std::exchange(previous, value));
  });
}

void WarpWriter::end_run() {
  if (run_.length == 0) return;
  path_.add_record(native::PathEncoder::longest_record,
                   [&](native::ByteCursor& out) { path_encoder_.encode(run_, out); });
  earlier_steps_ += std::exchange(run_.length, 0);
}

std::uint64_t WarpWriter::finish(native::CtaGroup& group) {
  end_run();
  const std::vector<Address>& shifts = address_encoder_.shifts();
  group.warps.push_back({.path = path_.finish(),
                         .addresses = addresses_.finish(),
                         .values = values_.finish(),
                         .first_shift = static_cast<std::uint32_t>(group.shifts.size()),
                         .shift_count = static_cast<std::uint32_t>(shifts.size())});
  group.shifts.insert(group.shifts.end(), shifts.begin(), shifts.end());
  path_encoder_ = {};
  address_encoder_.reset();
  return std::exchange(earlier_steps_, 0);
}

}  // namespace warpstack::trace
