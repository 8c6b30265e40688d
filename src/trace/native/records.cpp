#include "trace/native/records.hpp"

#include <concepts>
#include <limits>
#include <tuple>
#include <type_traits>

#include "trace/malformed.hpp"
#include "trace/native/bytes.hpp"

namespace warpstack::trace::native {
namespace {

// These lists are the file format. Add fields only at the end: a reader leaves the fields that a file lacks at their
// defaults, and skips those that it does not know.
template <class Record, class Wanted>
concept Is = std::same_as<std::remove_const_t<Record>, Wanted>;
auto fields(Is<Dim3> auto& r) { return std::tie(r.x, r.y, r.z); }
auto fields(Is<isa::Operand> auto& r) {
  return std::tie(r.kind, r.index, r.written, r.value, r.width, r.negated, r.in_address);
}
auto fields(Is<isa::ControlBits> auto& r) {
  return std::tie(r.stall, r.yield, r.write_counter, r.read_counter, r.wait_mask, r.reuse_mask);
}
auto fields(Is<isa::Instruction> auto& r) {
  return std::tie(r.pc, r.opcode, r.operands, r.has_addresses, r.has_values, r.guard, r.control, r.source_file,
                  r.source_line, r.operand_text, r.in_polling_loop);
}
auto fields(Is<Code> auto& r) {
  return std::tie(r.instructions, r.source_files, r.complete_operands, r.async_operands);
}
auto fields(Is<AccessPolicyWindow> auto& r) { return std::tie(r.address, r.bytes, r.persisting_permille); }
auto fields(Is<Kernel> auto& r) {
  return std::tie(r.id, r.name, r.origin, r.grid, r.block, r.cluster, r.registers_per_thread, r.shared_bytes,
                  r.carveout_bytes, r.cooperative, r.dependent_launch, r.launch, r.architecture, r.shared_window,
                  r.local_window, r.layer, r.phase, r.ranges, r.tensor_maps, r.traced_ctas, r.warp_instructions,
                  r.sample_class, r.is_repeat, r.context_sms, r.access_policy, r.context, r.cancelled_ctas);
}
auto fields(Is<Copy> auto& r) {
  return std::tie(r.kind, r.destination, r.source, r.bytes, r.rows, r.destination_pitch, r.source_pitch,
                  r.destination_peer, r.source_peer);
}
auto fields(Is<Allocation> auto& r) { return std::tie(r.kind, r.address, r.bytes, r.name, r.owner); }
auto fields(Is<Collective::Message> auto& r) { return std::tie(r.sends, r.peer, r.address, r.bytes); }
auto fields(Is<Collective> auto& r) {
  return std::tie(r.kind, r.group, r.member, r.bytes, r.type, r.source, r.destination, r.root, r.messages, r.launch,
                  r.layer, r.phase);
}
auto fields(Is<Command> auto& r) { return std::tie(r.action, r.stream, r.after, r.non_blocking, r.device); }
auto fields(Is<StoredCommand> auto& r) { return std::tie(r.command, r.body); }
auto fields(Is<StepPlace> auto& r) { return std::tie(r.cta, r.warp, r.step); }
auto fields(Is<Flag::Wait> auto& r) { return std::tie(r.load, r.writes); }
auto fields(Is<Flag> auto& r) { return std::tie(r.address, r.shared, r.writes, r.waits); }
auto fields(Is<KernelBody> auto& r) { return std::tie(r.code, r.anchors, r.cta_groups, r.flags); }
auto fields(Is<Device> auto& r) {
  return std::tie(r.number, r.name, r.architecture, r.sms, r.l2_bytes, r.memory_bytes, r.uuid, r.default_stream, r.rank,
                  r.process);
}
auto fields(Is<Group> auto& r) { return std::tie(r.id, r.size, r.ranks); }
auto fields(Is<Notes> auto& r) { return std::tie(r.devices, r.warnings, r.groups); }

// The largest value that a field of each type may hold.
template <std::unsigned_integral Number>
constexpr Number largest(Number /*type*/) {
  return std::numeric_limits<Number>::max();
}
constexpr auto largest(isa::OperandKind /*type*/) { return isa::OperandKind::group_scoreboard; }
constexpr auto largest(LaunchKind /*type*/) { return LaunchKind::graph; }
constexpr auto largest(Phase /*type*/) { return Phase::optimizer; }
constexpr auto largest(Copy::Kind /*type*/) { return Copy::Kind::fill; }
constexpr auto largest(Allocation::Kind /*type*/) { return Allocation::Kind::peer; }
constexpr auto largest(Collective::Kind /*type*/) { return Collective::Kind::send_receive; }

template <class Type>
concept Scalar = std::unsigned_integral<Type> || std::is_enum_v<Type>;
template <class Type>
concept HasFields = requires(Type record) {
  fields(record);
};
using TensorMap = decltype(Kernel::tensor_maps)::value_type;
using Action = decltype(Command::action);

[[noreturn]] void unknown_value() {
  throw Malformed("a field is out of range: the file is damaged, or needs a newer warpstack");
}

class Encoder {
 public:
  template <HasFields Record>
  static std::string encode(const Record& record) {
    Encoder encoder;
    std::apply([&](const auto&... field) { (encoder.put(field), ...); }, fields(record));
    return std::move(encoder.out_);
  }

 private:
  void put(Scalar auto value) { put_varint(out_, static_cast<std::uint64_t>(value)); }
  void put(std::int64_t value) { put_delta(out_, static_cast<std::uint64_t>(value)); }
  void put(const isa::Opcode& opcode) { put(opcode.text()); }
  void put(const TensorMap& map) { put_fixed(out_, map); }

  void put(const std::string& text) {
    put(text.size());
    out_ += text;
  }

  void put(const Action& action) {
    put(action.index());
    std::visit([this](const auto& chosen) { this->put(chosen); }, action);
  }

  template <class Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <class Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }

  void put(const HasFields auto& record) { put(encode(record)); }

  std::string out_;
};

class Decoder {
 public:
  /// `room` is the memory that the record's lists may still take.
  Decoder(std::string_view bytes, std::size_t& room) : in_(bytes), room_(&room) {}

  template <HasFields Record>
  void get_fields(Record& record) {
    std::apply([&](auto&... field) { ((in_.empty() ? void() : this->get(field)), ...); }, fields(record));
  }

 private:
  template <Scalar Value>
  void get(Value& value) {
    const std::uint64_t number = in_.varint();
    if (number > static_cast<std::uint64_t>(largest(value))) unknown_value();
    value = static_cast<Value>(number);
  }
  void get(std::int64_t& value) { value = static_cast<std::int64_t>(in_.delta()); }
  void get(TensorMap& map) { map = in_.fixed<TensorMap>(); }
  void get(isa::Opcode& opcode) { opcode = std::string(in_.bytes(in_.varint())); }
  void get(std::string& text) { text = in_.bytes(in_.varint()); }

  template <std::size_t choice = 0>
  void get_choice(Action& action, std::uint64_t wanted) {
    if constexpr (choice == std::variant_size_v<Action>) {
      unknown_value();
    } else if (wanted == choice) {
      get(action.emplace<choice>());
    } else {
      get_choice<choice + 1>(action, wanted);
    }
  }
  void get(Action& action) { get_choice(action, in_.varint()); }

  template <class Value>
  void get(std::optional<Value>& value) {
    bool present = false;
    get(present);
    if (present) get(value.emplace());
  }

  template <class Item>
  void get(std::vector<Item>& items) {
    items.resize(in_.count(*room_ / sizeof(Item)));
    *room_ -= items.size() * sizeof(Item);
    for (Item& item : items) get(item);
  }

  void get(HasFields auto& record) { Decoder(in_.bytes(in_.varint()), *room_).get_fields(record); }

  ByteReader in_;
  std::size_t* room_;
};

}  // namespace

template <class Record>
std::string encode_record(const Record& record) {
  return Encoder::encode(record);
}

template <class Record>
Record decode_record(std::string_view bytes) {
  std::size_t room = 384 * mib;
  Record record;
  Decoder(bytes, room).get_fields(record);
  return record;
}

template std::string encode_record(const StoredCommand&);
template std::string encode_record(const KernelBody&);
template std::string encode_record(const Code&);
template std::string encode_record(const Notes&);
template StoredCommand decode_record(std::string_view);
template KernelBody decode_record(std::string_view);
template Code decode_record(std::string_view);
template Notes decode_record(std::string_view);

}  // namespace warpstack::trace::native
