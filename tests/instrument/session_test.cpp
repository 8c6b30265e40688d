// What the tracer makes of a program's memory, with no driver.

#include "tracer/session/session.hpp"

#include <gmock/gmock.h>

#include "instrument/mappings.hpp"
#include "support/temp_dir.hpp"
#include "trace/trace.hpp"

namespace warpstack::test {
namespace {

using testing::ElementsAre;
using AllocationKind = trace::Allocation::Kind;

class SessionMemory : public testing::Test {
 protected:
  SessionMemory() { session.start(folder / "run.wst", {}); }

  void launch() { session.add_unrecorded({.name = "k"}, {}); }
  void note(AllocationKind kind, Address address, std::uint64_t bytes, const std::string& name = "") {
    session.add_allocation({kind, address, bytes, name}, 0);
  }
  /// Such as `+8:4` for an allocation of 4 bytes at 8, with `-` for a release, `=` for a tensor, and `p` and `m` for
  /// pinned and managed memory.
  std::vector<std::string> recorded() {
    session.stop();
    std::vector<std::string> all;
    const trace::Trace trace = trace::Trace::open(folder / "run.wst");
    for (const trace::Command& command : trace.commands()) {
      const auto* memory = std::get_if<trace::Allocation>(&command.action);
      all.push_back(memory == nullptr ? "kernel"
                                      : fmt::format("{}{}:{}", "+-=pm"[static_cast<int>(memory->kind)],
                                                    memory -> address, memory -> bytes));
    }
    return all;
  }

  TempDir folder;
  tracer::Labels labels;
  tracer::Session session{labels, [](std::uint32_t number) { return trace::Device{number}; }};
};

TEST_F(SessionMemory, AnUnmappingReleasesOnlyItsPart) {
  note(AllocationKind::allocate, 100, 40);
  launch();
  note(AllocationKind::release, 110, 10);
  launch();
  note(AllocationKind::release, 100, 40);
  EXPECT_THAT(recorded(), ElementsAre("+100:40", "kernel", "-110:10", "kernel", "-100:10", "-120:20"));
}

TEST_F(SessionMemory, ATensorIsNamedBeforeTheKernelThatMadeItAndTheOldOneIsReleasedAfter) {
  note(AllocationKind::tensor, 100, 4, "keys");
  launch();
  session.hold_back(true);
  launch();
  note(AllocationKind::release, 100, 4, "keys");
  note(AllocationKind::tensor, 200, 8, "keys");
  session.hold_back(false);
  launch();
  EXPECT_THAT(recorded(), ElementsAre("=100:4", "kernel", "=200:8", "kernel", "-100:4", "kernel"));
}

TEST_F(SessionMemory, PinnedMemoryIsNamedAsSuchAndReleasedWhole) {
  note(AllocationKind::pinned, 100, 40);
  launch();
  note(AllocationKind::release, 100, 0);
  EXPECT_THAT(recorded(), ElementsAre("p100:40", "kernel", "-100:40"));
}

TEST_F(SessionMemory, ManagedMemoryIsAllocatedOnceAndThenNamedAsStillInTheHost) {
  note(AllocationKind::allocate, 100, 40);
  note(AllocationKind::managed, 100, 40);
  launch();
  launch();
  EXPECT_THAT(recorded(), ElementsAre("+100:40", "m100:40", "kernel", "kernel"));
}

std::vector<AllocationKind> pending_kinds(tracer::AllocationLog& log) {
  std::vector<AllocationKind> kinds;
  for (const tracer::AllocationLog::Entry& entry : log.take_pending()) kinds.push_back(entry.allocation.kind);
  return kinds;
}

TEST(AllocationLog, KernelsBeforeARecordingHaveMovedManagedMemoryButNotPinned) {
  using enum AllocationKind;
  tracer::AllocationLog log;
  log.add({{managed, 100, 10}});
  log.add({{pinned, 200, 10}});
  log.note_unrecorded_launch();
  log.add({{managed, 300, 10}});
  EXPECT_THAT(pending_kinds(log), ElementsAre(allocate, pinned, allocate, managed));
}

TEST(WeightOwners, AKernelBelongsToTheOwnerOfItsTensorOrContinuesANumberedLayer) {
  tracer::WeightOwners owners;
  owners.add("layers.0.mlp", 0x8001000, 256);
  owners.add("layers.1.mlp", 0x8002000, 256);
  owners.add("head", 0x8003000, 256);
  const auto layer_of = [&](const std::vector<Address>& pointers, const std::string& announced = "") {
    return owners.layer_of({reinterpret_cast<const char*>(pointers.data()), pointers.size() * sizeof(Address)},
                           announced);
  };
  EXPECT_EQ(layer_of({0x8001100}), "");
  EXPECT_EQ(layer_of({7, 0x80010ff}), "layers.0.mlp");
  EXPECT_EQ(layer_of({}), "layers.0.mlp");
  owners.add("layers.9", 0x7f00'0000'0000, 128 * mib);
  EXPECT_EQ(layer_of({0x7f00'0000'0004}), "layers.0.mlp");
  EXPECT_EQ(layer_of({0x8001000, 0x8002000}), "layers.1.mlp");
  EXPECT_EQ(layer_of({0x8003000, 0x8002000}), "head");
  EXPECT_EQ(layer_of({0x8003000, 0x8002000}), "head");
  EXPECT_EQ(layer_of({}), "");
  EXPECT_EQ(layer_of({0x8002000}, "layers.1"), "layers.1.mlp");
  EXPECT_EQ(layer_of({0x8002000}, "layers.0"), "layers.0");
  owners.interrupt();
  owners.remove(0x8002000);
  EXPECT_EQ(layer_of({0x8002000}), "");
}

TEST(Mappings, WhatAnotherProcessOwnsIsNotJoinedWithOurOwn) {
  using enum trace::Allocation::Kind;
  instrument::Mappings mappings;
  mappings.set_imported(3, true);
  for (const std::uint64_t handle : {1, 2, 3, 4}) mappings.map(handle * mib, mib, handle);
  EXPECT_EQ(mappings.open(0, 8 * mib),
            (std::vector<trace::Allocation>{{allocate, mib, 2 * mib}, {peer, 3 * mib, mib}, {allocate, 4 * mib, mib}}));
}

TEST(AllocationLog, WhatIsLeftOfPinnedMemoryIsPinnedInTheNextRecording) {
  using enum AllocationKind;
  tracer::AllocationLog log;
  log.add({{pinned, 100, 30}});
  log.take_pending();
  log.add({{release, 110, 10}});
  log.rewind();
  EXPECT_THAT(pending_kinds(log), ElementsAre(pinned, pinned));
}

TEST(Mappings, PiecesThatAreOpenedTogetherAreOneAllocation) {
  instrument::Mappings mappings;
  for (const Address first : {100, 110, 130, 140}) mappings.map(first, 10);
  EXPECT_THAT(mappings.open(100, 40), ElementsAre(trace::Allocation{.address = 100, .bytes = 20},
                                                  trace::Allocation{.address = 130, .bytes = 10}));
  EXPECT_THAT(mappings.open(100, 50), ElementsAre(trace::Allocation{.address = 140, .bytes = 10}));
}

}  // namespace
}  // namespace warpstack::test
