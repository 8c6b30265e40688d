#include "trace/accelsim/export.hpp"

#include <deque>

#include "base/output_file.hpp"
#include "trace/accelsim/kernel_exporter.hpp"
#include "trace/malformed.hpp"

namespace warpstack::trace::accelsim {

void export_trace(const Trace& trace, const std::filesystem::path& list, bool tracez, const ImportProgress& progress) {
  OutputFile list_file(list);
  std::deque<OutputFile> kernel_files;
  const std::vector<Command>& commands = trace.commands();
  for (std::size_t position = 0; position < commands.size(); ++position) {
    const Command& command = commands[position];
    if (const auto* copy = std::get_if<Copy>(&command.action);
        copy != nullptr && copy->kind == Copy::Kind::host_to_device) {
      list_file.write(fmt::format("MemcpyHtoD,{:#018x},{}\n", copy->destination, copy->bytes));
    }
    if (const auto* kernel = std::get_if<Kernel>(&command.action)) {
      if (kernel->is_repeat) {
        throw InputError("{}: was recorded with --sample, which Accel-Sim's formats cannot say",
                         printable(kernel->origin));
      }
      const std::string name = fmt::format("kernel-{}.{}", kernel_files.size() + 1, tracez ? "tracez" : "traceg");
      OutputFile& file = kernel_files.emplace_back(list.parent_path() / name);
      (tracez ? write_tracez : write_traceg)(*kernel, command.stream, *trace.read_kernel(position), file);
      file.close();
      list_file.write(name + '\n');
    }
    if (progress) progress(static_cast<double>(position + 1) / static_cast<double>(commands.size()));
  }
  list_file.close();
  for (OutputFile& file : kernel_files) file.commit();
  list_file.commit();
}

}  // namespace warpstack::trace::accelsim
