#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "trace/trace.hpp"
#include "trace/writer.hpp"

namespace warpstack::test {

/// Writes traces of several ranks. Group 0 holds them all.
class NodeBuilder {
 public:
  using Kind = trace::Collective::Kind;

  static constexpr Address memory = 0x7d00'0000'0000;
  /// Of every collective.
  static constexpr Address source = 0x7a00'0000'0000;
  static constexpr Address destination = 0x7b00'0000'0000;

  struct Accesses {
    Address first = memory;
    std::uint32_t ctas = 4;
    /// Each of a CTA's four warps reads or writes so many times 512 bytes.
    int rounds = 8;
    bool writes = false;
    /// Each read waits for the one before.
    bool are_dependent = false;
  };

  explicit NodeBuilder(std::uint32_t ranks, bool is_one_process = false);

  /// What follows is this rank's, and in this stream of it.
  NodeBuilder& on(std::uint32_t rank, std::uint64_t stream = 1);
  /// The next command also follows this one.
  NodeBuilder& after(std::size_t position);
  [[nodiscard]] std::size_t last() const { return commands_ - 1; }
  NodeBuilder& group(const trace::Group& group);

  /// A kernel whose CTAs each take a whole SM.
  NodeBuilder& sleep(int nanoseconds, std::uint32_t ctas = 1, const std::string& layer = "");
  NodeBuilder& access(const Accesses& accesses);
  NodeBuilder& call(Kind kind, std::uint64_t bytes, std::uint64_t group = 0, const std::string& layer = "");
  NodeBuilder& exchange(const std::vector<trace::Collective::Message>& messages);
  NodeBuilder& add(decltype(trace::Command::action) action, const trace::WrittenKernel& written = {});

  trace::Trace build();
  void write(const std::filesystem::path& path);

 private:
  std::string bytes_;
  trace::TraceWriter writer_{[this](std::string_view bytes) { bytes_ += bytes; }};
  bool is_one_process_;
  std::map<std::uint64_t, trace::Group> groups_;
  std::set<std::uint32_t> ranks_;
  trace::Command next_;
  std::size_t commands_ = 0;
};

}  // namespace warpstack::test
