#include "trace/accelsim/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/output_file.hpp"
#include "trace/accelsim/kernel_exporter.hpp"
#include "trace/accelsim/kernel_list.hpp"
#include "trace/malformed.hpp"

namespace warpstack::trace::accelsim {
namespace {

/// What decides a kernel's timing and has no place in the text.
void note_losses(const Trace& trace, const Command& command, const KernelReader& reader, std::set<std::string>& lost) {
  const auto& kernel = std::get<Kernel>(command.action);
  const auto is_kernel = [&](std::uint64_t at) { return std::holds_alternative<Kernel>(trace.commands()[at].action); };
  if (std::ranges::any_of(command.after, is_kernel)) lost.insert("the order between streams");
  if (!reader.flags().empty()) lost.insert("waits on memory");
  if (kernel.dependent_launch) lost.insert("dependent launches");
  if (kernel.context_sms) lost.insert("a context's share of the SMs");
  if (kernel.access_policy) lost.insert("requests for lines to persist in L2");
}

}  // namespace

void export_trace(const Trace& trace, const std::filesystem::path& list, const ExportOptions& options) {
  const bool tracez = options.tracez;
  const std::vector<Device> devices = trace.devices_with_kernels();
  if (devices.size() > 1) {
    throw InputError("{}: the trace has kernels of {} GPUs, and Accel-Sim's formats hold those of one",
                     printable(list.string()), devices.size());
  }
  OutputFile list_file(list);
  std::deque<OutputFile> kernel_files;
  std::set<std::string> lost;
  const std::vector<Command>& commands = trace.commands();
  for (std::size_t position = 0; position < commands.size(); ++position) {
    const Command& command = commands[position];
    if (const auto* copy = std::get_if<Copy>(&command.action);
        copy != nullptr && copy->kind == Copy::Kind::host_to_device) {
      list_file.write(
          fmt::format("MemcpyHtoD,{:#018x},{}\n", copy->destination, copy->extent(copy->destination_pitch)));
    }
    if (const auto* kernel = std::get_if<Kernel>(&command.action)) {
      if (kernel->is_repeat) {
        throw InputError("{}: was recorded with --sample, which Accel-Sim's formats cannot say",
                         printable(kernel->origin));
      }
      const std::string name = fmt::format("kernel-{}.{}", kernel_files.size() + 1, tracez ? "tracez" : "traceg");
      OutputFile& file = kernel_files.emplace_back(list.parent_path() / name);
      const std::unique_ptr<KernelReader> reader = trace.read_kernel(position);
      note_losses(trace, command, *reader, lost);
      (tracez ? write_tracez : write_traceg)(*kernel, command.stream, *reader, file);
      file.close();
      list_file.write(name + '\n');
    }
    if (options.progress) options.progress(static_cast<double>(position + 1) / static_cast<double>(commands.size()));
  }

  std::vector<std::string> warnings = trace.stored_warnings();
  if (!lost.empty()) {
    warnings.push_back(fmt::format("Accel-Sim's formats cannot hold what the original had: {}", fmt::join(lost, ", ")));
    if (options.warn) options.warn(warnings.back());
  }
  for (const Device& device : devices) list_file.write(comment_for(device));
  for (const std::string& warning : warnings) list_file.write(comment_for(ListedWarning{warning}));
  list_file.close();
  for (OutputFile& file : kernel_files) file.commit();
  list_file.commit();
}

}  // namespace warpstack::trace::accelsim
