// The C interface through which the hooks in Python report collectives that do not reach NCCL.

#include <span>

#include "base/error.hpp"
#include "base/message_if_failing.hpp"
#include "trace/limits.hpp"
#include "tracer/cuda/entry.hpp"

namespace warpstack::tracer {

/// As in python/warpstack/_probe.py. For a message, `root` is the peer, and only one of the buffers is given.
struct ReportedCollective {
  const char* type;
  const std::uint32_t* ranks;
  std::uint64_t group, communicator, stream, source, destination, bytes;
  std::uint32_t kind, size, member, root, device, sends;
};

extern "C" {

const char* warpstack_add_collective(const ReportedCollective* given) {
  return message_if_failing([&] {
    if (given->kind >= trace::collective_names.size()) throw InputError("there is no collective {}", given->kind);
    if (given->size > trace::max_ranks || std::max(given->member, given->root) >= given->size)
      throw InputError("a collective names a rank outside its group");
    trace::Collective collective{.kind = static_cast<trace::Collective::Kind>(given->kind),
                                 .group = given->group,
                                 .member = given->member,
                                 .type = given->type};
    if (collective.kind == trace::Collective::Kind::send_receive) {
      const bool sends = given->sends != 0;
      collective.messages = {{sends, given->root, sends ? given->source : given->destination, given->bytes}};
    } else {
      std::tie(collective.bytes, collective.source, collective.destination, collective.root) =
          std::tie(given->bytes, given->source, given->destination, given->root);
    }
    attached().interceptor.add_collective(
        {.collective = std::move(collective),
         .group = {given->group, given->size, {given->ranks, given->ranks + given->size}},
         .communicator = given->communicator,
         .device = given->device,
         .stream = given->stream});
  });
}

/// As `ncclGroupStart` and `ncclGroupEnd`.
const char* warpstack_batch_collectives(int on) {
  return message_if_failing(
      [&] { on != 0 ? instrument::Interceptor::open_batch() : attached().interceptor.close_batch(true); });
}

/// See `Interceptor::set_standing_in`.
const char* warpstack_stand_in(int on) {
  instrument::Interceptor::set_standing_in(on != 0);
  return nullptr;
}

const char* warpstack_set_rank(std::uint32_t rank, std::uint32_t size) {
  return message_if_failing([&] { attached().tracer.with_session(&Session::set_rank, Membership{rank, size}); });
}

/// Whether there is anything to report to.
int warpstack_is_attached() { return instrument::Interceptor::of_process() != nullptr ? 1 : 0; }

}  // extern "C"
}  // namespace warpstack::tracer
