#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "gpu/config/settings.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// The built-in machine that a trace runs on when the user names none.
struct MachineChoice {
  std::string name;
  /// Empty if that is the trace's own card, as far as the trace tells.
  std::string warning;
};

/// For the kernels of a file that `keep` and `device` choose, without reading their warps. Throws `InputError` if they
/// ran on unlike GPUs.
MachineChoice machine_for(const std::filesystem::path& path, const trace::KernelFilter& keep,
                          std::optional<int> device);

/// The built-in machine that is nearest by generation, then by the size of L2. Without a size, a generation's first.
gpu::Settings nearest_machine(std::uint32_t architecture, std::uint64_t l2_bytes);

/// The commands of that GPU, or of all that ran something. Throws `InputError` if there is no such GPU.
trace::Trace on_devices(trace::Trace trace, std::optional<int> device);

/// The same for a command that needs one GPU, and so refuses several.
trace::Trace on_one_device(trace::Trace trace, std::optional<int> device);

/// The first GPU that ran the trace's kernels, if the trace names it. Throws `InputError` if another is unlike it.
std::optional<trace::Device> traced_card(const trace::Trace& trace);

}  // namespace warpstack::run
