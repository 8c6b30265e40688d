#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trace/callbacks.hpp"
#include "trace/device.hpp"
#include "trace/kernel.hpp"
#include "trace/kernel_reader.hpp"

namespace warpstack::trace {

class File;
class TraceWriter;

/// A program's commands in memory, with the warps of its kernels read from disk on demand.
class Trace {
 public:
  /// Opens a .wst, a kernelslist.g, its folder, or one of its kernel files. Text is first imported into a temporary
  /// .wst, so its faults are found here. With `keep` it has those kernels, and no collectives. Throws InputError.
  static Trace open(const std::filesystem::path& path, const KernelFilter& keep = {},
                    const ImportProgress& progress = {});

  /// The trace that `write` makes, in a temporary file. Messages call it `name`.
  static Trace written_by(const std::string& name, const std::function<void(TraceWriter&)>& write);

  /// Reads a file in the native format.
  explicit Trace(File file, const KernelFilter& keep = {});

  [[nodiscard]] const std::vector<Command>& commands() const { return commands_; }
  /// `command` is the position of a kernel in `commands()`.
  [[nodiscard]] const Kernel& kernel_at(std::size_t command) const {
    return std::get<Kernel>(commands_[command].action);
  }
  /// The reader may outlive the trace.
  [[nodiscard]] std::unique_ptr<KernelReader> read_kernel(std::size_t command) const;
  /// False if the recording was cut short.
  [[nodiscard]] bool finished() const;
  /// What the user should know before trusting a result, one line each.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  /// Those that a conversion must carry over. The others follow from its commands.
  [[nodiscard]] const std::vector<std::string>& stored_warnings() const { return stored_warnings_; }

  /// The GPUs that it was recorded on. Accel-Sim's traces name none, and nor do those of warpstack 0.1.
  [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }
  /// Those of them that ran any of its kernels, collectives or copies between GPUs.
  [[nodiscard]] std::vector<Device> devices_with_kernels() const;
  /// The commands of one GPU, in the order that all commands imposed on them. What other GPUs of its process allocate
  /// is a peer's memory there. `positions` gets the place of each command in this trace.
  [[nodiscard]] Trace on_device(const Device& device, std::vector<std::size_t>* positions = nullptr) const;
  /// By `Group::id`. Each collective's group is among them.
  [[nodiscard]] const std::map<std::uint64_t, Group>& groups() const { return groups_; }

  /// A trace of that one command, after the allocations of `context` that came before it and all its copies.
  [[nodiscard]] Trace alone(std::size_t command, std::span<const std::size_t> context = {}) const;
  /// Whether it was recorded with sampling, so that some kernels can only be estimated.
  [[nodiscard]] bool has_unrecorded_repeats() const;

  /// Where a kernel's code and warps are stored, and how they are read.
  struct Body {
    native::PieceRef piece = native::no_piece;
    Alteration alteration;
  };
  // These make another trace of the same file's kernels, with no copy of their warps.
  [[nodiscard]] const Body& body_of(std::size_t command) const { return bodies_.at(command); }
  [[nodiscard]] Trace without_commands() const;
  void add(Command command, Body body);
  void add(Command command) { add(std::move(command), Body()); }
  void add(const Device& device) { devices_.push_back(device); }
  void add(const Group& group) { groups_[group.id] = group; }

 private:
  Trace() = default;

  void take_notes(std::string_view record);

  std::shared_ptr<native::PieceReader> pieces_;
  std::vector<Command> commands_;
  /// By command.
  std::vector<Body> bodies_;
  std::vector<Device> devices_;
  std::map<std::uint64_t, Group> groups_;
  std::vector<std::string> warnings_;
  std::vector<std::string> stored_warnings_;
};

}  // namespace warpstack::trace
