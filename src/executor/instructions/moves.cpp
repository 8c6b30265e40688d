// Moves, constants and special registers.

#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

Action copy_rows(Result d, Source a, int row_count) {
  return [=](Warp& warp, LaneMask mask) {
    warp.write(d, mask, warp.read(a));
    if (row_count == 2) warp.write(d.plus_rows(1), mask, warp.read(a.plus_rows(1)));
  };
}

/// Of 128 bits.
Action load_constants(Form& form) {
  const Result d = form.result(4);
  const auto indexed = form.indexed_constant();
  if (!indexed) throw UnknownForm("its kinds of operands");
  return [=, bank = indexed->first, place = indexed->second](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, place, mask);
    const std::uint32_t offset = warp.addresses.low[0];
    for (int n = 0; n < 4; ++n) warp.write(d.plus_rows(n), mask, Row(warp.launch().constant(bank, offset + 4 * n, 4)));
  };
}

Action move(Form& form) {
  form.take("SPILL");
  const int row_count = form.take("64") ? 2 : 1;
  const Result d = form.result(row_count);
  return copy_rows(d, form.integer(row_count), row_count);
}

/// The compiler borrows the two words of a return address to keep registers in.
Action move_return_address(Form& form) {
  form.require_one_of({"32"});
  const std::string& text = form.decoded().instruction.operand_text;
  const auto row = static_cast<std::uint16_t>(rows::return_address + (text.find(".HI") != std::string::npos ? 1 : 0));
  const bool sets = text.starts_with("Rpc");
  const Result d = sets ? form.implicit_result(row) : form.result();
  return copy_rows(d, sets ? form.integer() : form.implicit_source(row), 1);
}

Action load_constant(Form& form) {
  if (form.opcode().is(Op::LDCU) && form.take("128")) return load_constants(form);
  const bool is_signed = form.take_one_of({"U8", "S8", "U16", "S16", "32", "", "64"}).value_or(0) % 2 == 1;
  const int bytes = form.opcode().access_bytes();
  const int row_count = form.opcode().data_registers();
  const Result d = form.result(row_count);
  const auto indexed = form.indexed_constant();
  if (!indexed) return copy_rows(d, form.integer(row_count), row_count);
  return [=, bank = indexed->first, place = indexed->second](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, place, mask);
    const auto load = [&](std::uint32_t offset) {
      const std::uint64_t sign = is_signed ? std::uint64_t{1} << (8 * bytes - 1) : 0;
      return (warp.launch().constant(bank, offset, bytes) ^ sign) - sign;
    };
    const Lanes<std::uint64_t> values =
        warp.addresses.stride == 0 ? load(warp.addresses.low[0]) : per_lane(load, warp.addresses.low);
    if (row_count == 2) return warp.write(d, mask, values);
    warp.write(d, mask, per_lane([](std::uint64_t x) { return static_cast<std::uint32_t>(x); }, values));
  };
}

using SpecialRegister = Row (*)(const Warp&);

std::uint64_t global_timer(const Warp& warp) {
  return warp.launch().timer(warp.clock() * 1000 / warp.launch().device.sm_megahertz);
}

Row own_bits() {
  return per_lane([](std::uint32_t lane) { return 1U << lane; }, lane_numbers());
}

/// Where a launch can prefer another shape of cluster, this says instead that it did not get that.
Row cluster_size(const Warp& warp) {
  const auto& clusters = warp.launch().program.generation->constants.clusters;
  if (clusters && clusters->has_preferred_shape) return 0;
  return static_cast<std::uint32_t>(warp.launch().shape.cluster_shape().volume());
}

SpecialRegister find_special_register(std::string_view name) {
  const std::initializer_list<std::pair<std::string_view, SpecialRegister>> all{
      {"SRZ", [](const Warp&) { return Row(0); }},
      {"SR_LANEID", [](const Warp&) { return lane_numbers(); }},
      {"SR_TID.X", [](const Warp& warp) { return warp.thread_index(0); }},
      {"SR_TID.Y", [](const Warp& warp) { return warp.thread_index(1); }},
      {"SR_TID.Z", [](const Warp& warp) { return warp.thread_index(2); }},
      {"SR_CTAID.X", [](const Warp& warp) { return Row(warp.cta().coordinate().x); }},
      {"SR_CTAID.Y", [](const Warp& warp) { return Row(warp.cta().coordinate().y); }},
      {"SR_CTAID.Z", [](const Warp& warp) { return Row(warp.cta().coordinate().z); }},
      {"SR_CgaCtaId", [](const Warp& warp) { return Row(warp.cta().rank()); }},
      {"SR_CgaSize", cluster_size},
      {"SR_EQMASK", [](const Warp&) { return own_bits(); }},
      {"SR_LTMASK", [](const Warp&) { return own_bits() - 1; }},
      {"SR_LEMASK", [](const Warp&) { return (own_bits() << 1) - 1; }},
      {"SR_GTMASK", [](const Warp&) { return Row(0) - (own_bits() << 1); }},
      {"SR_GEMASK", [](const Warp&) { return Row(0) - own_bits(); }},
      {"SR_SWINHI", [](const Warp&) { return Row(DeviceMemory::shared_window >> 32); }},
      {"SR_SMEMSZ", [](const Warp& warp) { return Row(warp.launch().shared_bytes); }},
      {"SR_VIRTUALSMID", [](const Warp& warp) { return Row(warp.cta().sm()); }},
      // These two hold the warp's number, and the most that an SM has, in their second bytes.
      {"SR_VIRTID", [](const Warp& warp) { return Row(warp.number() << 8); }},
      {"SR_VIRTCFG", [](const Warp& warp) { return Row(warp.launch().device.sm.warps << 8 | warp_size); }},
      {"SR_CLOCKLO", [](const Warp& warp) { return Row(static_cast<std::uint32_t>(warp.clock())); }},
      {"SR_CLOCKHI", [](const Warp& warp) { return Row(warp.clock() >> 32); }},
      {"SR_GLOBALTIMERLO", [](const Warp& warp) { return Row(static_cast<std::uint32_t>(global_timer(warp))); }},
      {"SR_GLOBALTIMERHI", [](const Warp& warp) { return Row(global_timer(warp) >> 32); }}};
  for (const auto& [known, read] : all) {
    if (known == name) return read;
  }
  throw UnknownForm(fmt::format("the special register {}", name));
}

Action read_special_register(Form& form) {
  const bool is_pair = form.opcode().is(Op::CS2R, Op::CS2UR) && !form.take("32");
  const Result d = form.result(is_pair ? 2 : 1);
  const std::string_view name = form.name();
  if (!is_pair)
    return [=, read = find_special_register(name)](Warp& warp, LaneMask mask) { warp.write(d, mask, read(warp)); };
  if (name == "SRZ") return copy_rows(d, {}, 2);
  if (name != "SR_CLOCKLO" && name != "SR_GLOBALTIMERLO")
    throw UnknownForm(fmt::format("the special register {}", name));
  return [=, is_clock = name == "SR_CLOCKLO"](Warp& warp, LaneMask mask) {
    warp.write(d, mask, Lanes<std::uint64_t>(is_clock ? warp.clock() : global_timer(warp)));
  };
}

}  // namespace

void add_moves(DecoderTable& table) {
  table.add({Op::MOV, Op::UMOV}, move);
  table.add({Op::RPCMOV}, move_return_address);
  table.add({Op::LDC, Op::ULDC, Op::LDCU}, load_constant);
  table.add({Op::S2R, Op::S2UR, Op::CS2R, Op::CS2UR}, read_special_register);
}

}  // namespace warpstack::executor
