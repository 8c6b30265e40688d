#include "tracer/session/recording.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/process.hpp"

namespace warpstack::tracer {
namespace {

namespace fs = std::filesystem;

std::string write_problem(const fs::path& path) {
  return fmt::format("{}: cannot write: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace

Recording::Recording(fs::path path, DescribeDevice describe_device, const Ranks& ranks)
    : path_(std::move(path)), describe_device_(std::move(describe_device)), ranks_(ranks) {
  std::error_code ignored;
  if (fs::exists(path_, ignored) && !fs::is_regular_file(path_, ignored)) {
    throw InputError("{}: a trace can be recorded only into a regular file", path_.string());
  }
  // The program may change its folder, and a link should go on leading to the trace.
  path_ = fs::weakly_canonical(fs::absolute(path_));
  temporary_ = path_.parent_path() / fmt::format(".warpstack-{}.tmp", ::getpid());
  descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw InputError("{}", write_problem(path_));
  try {
    writer_.emplace([this](std::string_view bytes) { write(bytes); }, trace::WriterOptions{.recoverable = true});
  } catch (...) {
    ::close(descriptor_);
    ::unlink(temporary_.c_str());
    throw;
  }
}

Recording::~Recording() {
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void Recording::add(trace::Command command, instrument::Queue queue, const trace::WrittenKernel& written) {
  const auto* kernel = std::get_if<trace::Kernel>(&command.action);
  // Repeats are too many, and too small a loss, for each to end the open pages.
  const bool must_last =
      kernel != nullptr ? !kernel->is_repeat : std::holds_alternative<trace::Collective>(command.action);
  update_devices(command, queue);
  order_.place(queue, command);
  writer_->add(std::move(command), written);
  if (!must_last) return;
  writer_->flush();
  if (!temporary_.empty() && ::rename(temporary_.c_str(), path_.c_str()) != 0) {
    broken_ = true;
    throw Failure("{}", write_problem(path_));
  }
  temporary_.clear();
}

void Recording::add(const trace::Group& group) {
  if (groups_.insert(group.id).second) writer_->add_group(group);
}

void Recording::update_devices(const trace::Command& command, instrument::Queue queue) {
  const auto include = [this](std::optional<std::uint32_t> number) {
    if (!number || devices_.contains(*number)) return;
    trace::Device& device = devices_[*number] = describe_device_(*number);
    device.default_stream = order_.default_stream_of(*number);
    device.rank = ranks_.of(*number);
    writer_->add_device(device);
  };
  // It tells how many GPUs there are, even if no collective spans them all.
  constexpr std::uint64_t world = ~std::uint64_t{0};
  if (const auto& process = ranks_.of_process()) add(trace::Group{.id = world, .size = process->size});
  include(queue.device);
  if (const auto* copy = std::get_if<trace::Copy>(&command.action)) {
    include(copy->destination_peer);
    include(copy->source_peer);
  }
  for (auto& [number, device] : devices_) {
    const std::optional<std::uint32_t> rank = ranks_.of(number);
    if (std::exchange(device.rank, rank) != rank) writer_->add_device(device);
  }
}

void Recording::write(std::string_view bytes) {
  if (broken_) throw Failure("{}: cannot write any more", path_.string());
  broken_ = !write_all(descriptor_, bytes);
  if (broken_) throw Failure("{}", write_problem(path_));
}

}  // namespace warpstack::tracer
