#include "gpu/host.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "gpu/dispatch/stand_ins.hpp"

namespace warpstack::gpu {
namespace {

/// Room in the address space for one function's code, and for its constant banks.
constexpr Address bytes_per_function = Address{1} << 32;

/// Accel-Sim's traces list only uploads, without their source or their stream, and only to say what is in L2.
bool takes_time(const trace::Copy& copy) {
  return !copy.takes_no_time && (copy.kind != trace::Copy::Kind::host_to_device || copy.source != 0);
}

/// The warps that hold a collective's SMs only stand for the library's, so what they did is no result.
Counts without_warps(Counts counts) {
  for (const auto& stall : all_stalls) counts[stall.key] = 0;
  for (const Counter counter :
       {Counter::warp_instructions, Counter::thread_instructions, Counter::warps, Counter::ctas})
    counts[counter] = 0;
  return counts;
}

}  // namespace

Host::Host(const trace::Trace& trace, std::span<const std::size_t> positions, int gpu, const Run& run,
           ReplayObserver observer)
    : trace_(trace),
      run_(run),
      chip_(with_stand_ins(trace, settings_)),
      observer_(std::move(observer)),
      rank_(trace, positions, run.node, gpu, settings_, host_.link()) {
  if (options_.flash != nullptr) flash_ = std::make_unique<FlashTier>(*options_.flash, trace.commands(), settings_);
  for (std::size_t command = 0; command < trace.commands().size(); ++command) {
    if (std::holds_alternative<trace::Kernel>(trace.commands()[command].action)) kernel_commands_.push_back(command);
    timed_commands_ += is_timed(command) ? 1 : 0;
  }
}

Time Host::advance() {
  if (options_.cold) {
    run_cold();
    is_done_ = true;
    return end_of_time;
  }
  if (is_done_ && !run_.node.network.has_packets()) return end_of_time;
  if (!gpu_) build_gpu();
  is_done_ = run_warm();
  if (!is_done_) return system_.next_event();
  if (!run_.node.network.has_packets()) return end_of_time;
  // Its memory still serves the others.
  run_until_interrupted();
  return system_.next_event();
}

void Host::end_run(std::uint32_t device) {
  if (gpu_ && rank_.peers() != nullptr && observer_.served_peers)
    observer_.served_peers(device, gpu_->take_counts_of_copies());
  gpu_.reset();
  if (flash_ && observer_.flash_assessed) observer_.flash_assessed(device, flash_->assess(gpu_built_at_ + now_));
}

void Host::build_gpu() {
  Gpu::Connections connections{.replay = observer_,
                               .observers = options_.observers,
                               .host = host_.link(),
                               .epoch = gpu_built_at_,
                               .collectives = rank_.collectives(),
                               .peers = rank_.peers()};
  host_.attach(options_.cold);
  rank_.attach();
  if (uses_host_) connections.tiers.push_back(&host_);
  if (flash_) {
    flash_->attach(gpu_built_at_);
    connections.tiers.push_back(flash_.get());
  }
  gpu_.emplace(system_, chip_, std::move(connections));
}

/// As under a profiler, each kernel has a new GPU to itself.
void Host::run_cold() {
  for (; cold_command_ < trace_.commands().size(); ++cold_command_) {
    if (running_.empty() && !limits_.lets_a_kernel_start(gpu_built_at_ + now_)) break;
    if (!std::holds_alternative<trace::Kernel>(trace_.commands()[cold_command_].action)) continue;
    if (running_.empty()) start_cold(cold_command_);
    if (const auto end = run_until_interrupted()) finish(std::get<KernelEnd>(*end));
  }
  gpu_.reset();
}

void Host::start_cold(std::size_t command) {
  gpu_built_at_ += std::exchange(now_, Time{});
  build_gpu();
  gpu_->leave_dirty(settings_.launch.profiler_writes * kib);
  if (options_.cold_keeps_copies) preload_copies_before(command);
  functions_.clear();
  launches_ = 0;
  gpu_->release_dependent(start_kernel(command), now_);
}

void Host::preload_copies_before(std::size_t command) {
  std::size_t first = command;
  while (first > 0 && !std::holds_alternative<trace::Kernel>(trace_.commands()[first - 1].action)) --first;
  for (; first < command; ++first) preload(trace_.commands()[first]);
}

void Host::preload(const trace::Command& command) {
  const auto* copy = std::get_if<trace::Copy>(&command.action);
  if (copy != nullptr && !copy->destination_peer) gpu_->preload(*copy, 0, copy->rows * copy->row_bytes());
}

std::optional<std::size_t> Host::next_command() {
  return limits_.lets_a_kernel_start(now_) ? order_.next() : std::nullopt;
}

bool Host::run_warm() {
  while (next_command() || is_busy()) {
    const std::optional<std::size_t> command = next_command();
    if (command && std::ssize(running_) < settings_.launch.concurrent_kernels) {
      order_.take_next();
      if (!rank_.must_wait(*command, now_)) start(*command);
    } else if (const std::optional<Gpu::Interruption> interruption = run_until_interrupted()) {
      std::visit([this](const auto& reason) { this->handle(reason); }, *interruption);
    } else {
      return limits_.has_cut_off();
    }
  }
  return true;
}

bool Host::is_timed(std::size_t command) const {
  const auto& action = trace_.commands()[command].action;
  if (const auto* copy = std::get_if<trace::Copy>(&action)) return takes_time(*copy) && !set_up_.includes(command);
  if (const auto* collective = std::get_if<trace::Collective>(&action))
    return run_.node.planner.takes_time(*collective);
  return std::holds_alternative<trace::Kernel>(action);
}

void Host::start(std::size_t command) {
  if (!is_timed(command)) return pass(command);
  if (std::holds_alternative<trace::Copy>(trace_.commands()[command].action)) return start_copy(command);
  Launch& launch = start_kernel(command);
  launch.has_dependent = launch.is_collective || order_.dependent_of(command).has_value();
  const auto is_predecessor = [&](const auto& entry) {
    return order_.dependent_of(entry.second.launch->command) == command;
  };
  if (!launch.is_collective && std::ranges::none_of(running_, is_predecessor)) gpu_->release_dependent(launch, now_);
}

/// For a command that the run does not wait for.
void Host::pass(std::size_t command) {
  preload(trace_.commands()[command]);
  end_command(command);
  const auto* copy = std::get_if<trace::Copy>(&trace_.commands()[command].action);
  if (copy == nullptr || !takes_time(*copy) || !observer_.copied) return;
  const HostLink& link = host_.link();
  const Time on_link = copy->kind == trace::Copy::Kind::host_to_device
                           ? settings_.host.latency + link.to_gpu.time_of(copy->bytes)
                           : link.to_host.time_of(copy->bytes);
  observer_.copied({command, now_, settings_.host.copy_latency + on_link, true});
}

void Host::start_copy(std::size_t command) {
  const auto& copy = std::get<trace::Copy>(trace_.commands()[command].action);
  follow_memory_until(command + 1);
  const bool uses_flash = is_in_flash(copy.source, copy.extent(copy.source_pitch)) ||
                          is_in_flash(copy.destination, copy.extent(copy.destination_pitch));
  ++running_copies_;
  gpu_->start({.command = command, .copy = copy, .uses_tier = uses_flash, .queued_at = now_},
              delay_before(kernel_near(command)));
}

Launch& Host::start_kernel(std::size_t command) {
  std::unique_ptr<Launch> launch = open_launch(command);
  const trace::Kernel& kernel = launch->kernel;
  follow_memory_until(command);
  // The name serves only to recognise a function that has run before, whose code may still be cached.
  const std::size_t function = functions_.try_emplace(kernel.name, functions_.size()).first->second;
  launch->number = launches_++;
  if (!launch->is_collective) launch->ctas = limits_.start(kernel);
  launch->code = code_base + function * bytes_per_function;
  launch->constants = constant_base + function * bytes_per_function;
  gpu_->start(*launch, now_, now_ + launch_delay(*launch));
  const KernelSlot slot = launch->slot;
  if (flash_) flash_->name_kernel(slot, kernel.id);
  return *running_.emplace(slot, Running{std::move(launch), now_}).first->second.launch;
}

void Host::start_flows(const Launch& launch) {
  Call call = run_.node.planner.plan(std::get<trace::Collective>(trace_.commands()[launch.command].action));
  for (Flow& flow : call.flows) {
    flow.slot = launch.slot;
    flow.uses_tier = is_in_flash(flow.source.buffer, flow.source.buffer_bytes) ||
                     is_in_flash(flow.destination.buffer, flow.destination.buffer_bytes);
  }
  rank_.start(launch.command, call.flows, now_);
}

std::unique_ptr<Launch> Host::open_launch(std::size_t command) {
  std::unique_ptr<Launch> launch;
  if (const auto* collective = std::get_if<trace::Collective>(&trace_.commands()[command].action)) {
    const trace::Trace& channels = *run_.node.channel_kernel;
    const auto kind = static_cast<std::size_t>(collective->launch);
    launch = std::make_unique<Launch>(channels.kernel_at(kind), channels.read_kernel(kind), settings_);
    launch->is_collective = true;
    launch->ctas = run_.node.planner.plan(*collective).channels;
  } else {
    launch = std::make_unique<Launch>(trace_.kernel_at(command), trace_.read_kernel(command), settings_);
    launch->usable_sms = shares_.of(launch->kernel);
    launch->spread = trace_.body_of(command).alteration.spread;
    launch->gpc_sizes = gpc_sizes_for(trace_, command, settings_);
    if (options_.alter_code) options_.alter_code(launch->kernel, launch->reader->code(), launch->program);
    launch->profiles_stalls = options_.profiles_stalls;
    launch->watched_warps = options_.watched_warps;
    launch->watches_all_warps =
        std::ranges::any_of(options_.observers, [](const Observer* one) { return one->subscriptions().issues; });
  }
  launch->command = command;
  launch->prefetches_parameters = !is_in_graph(launch->kernel);
  return launch;
}

void Host::follow_memory_until(std::size_t command) {
  if (flash_) flash_->placement().follow_until(command);
  if (uses_host_) host_.follow_until(command);
  if (PeerMemory* const peers = rank_.peers()) peers->follow_until(command);
}

bool Host::is_in_flash(Address first, std::uint64_t bytes) const {
  return flash_ && flash_->placement().overlaps(first, bytes);
}

/// A trace does not say whether a copy was in a graph, so it is taken to be launched as this kernel was.
trace::Kernel Host::kernel_near(std::size_t command) const {
  if (kernel_commands_.empty()) return {};
  const auto next = std::ranges::lower_bound(kernel_commands_, command);
  return {.launch = trace_.kernel_at(next == kernel_commands_.end() ? kernel_commands_.back() : *next).launch};
}

bool Host::is_in_graph(const trace::Kernel& kernel) const {
  return options_.launch.value_or(options_.cold ? trace::LaunchKind::stream : kernel.launch) ==
         trace::LaunchKind::graph;
}

Time Host::delay_before(const trace::Kernel& kernel) const {
  if (options_.cold && !options_.launch) {
    return settings_.launch.profiled + (kernel.dependent_launch ? settings_.launch.profiled_dependent : Time{});
  }
  return is_in_graph(kernel) ? settings_.launch.graph : settings_.launch.stream;
}

Time Host::launch_delay(const Launch& launch) const {
  const std::uint64_t ctas = launch.is_collective ? launch.ctas : launch.kernel.traced_ctas;
  return delay_before(launch.kernel) + settings_.launch.per_cta * static_cast<std::int64_t>(ctas);
}

std::optional<Gpu::Interruption> Host::run_until_interrupted() {
  Time latest = now_;
  const auto heartbeat = [&](Time now) {
    on_heartbeat(latest = now);
    return !limits_.is_needed() || !is_at_limit(now);
  };
  if (system_.run(heartbeat, run_.node.network.horizon()) != nullptr) {
    now_ = std::max(now_, std::visit([](const auto& end) { return end.at; }, gpu_->interruption()));
    return gpu_->interruption();
  }
  if (!limits_.has_cut_off()) return std::nullopt;
  now_ = std::max(now_, std::min(latest, options_.limits.duration - gpu_built_at_));
  running_copies_ = 0;
  while (!running_.empty()) finish(KernelEnd{running_.begin()->second.launch.get(), now_});
  return std::nullopt;
}

bool Host::is_at_limit(Time now) {
  LimitWatch::Progress progress{.ended_ctas = gpu_->ended_ctas()};
  for (const auto& [slot, kernel] : running_)
    progress.warp_instructions += gpu_->statistics().issued_by(*kernel.launch);
  return limits_.is_reached(gpu_built_at_ + now, progress, [this] {
    std::int64_t threads = 0;
    for (const auto& [slot, kernel] : running_)
      threads += gpu_->statistics().counts_of(*kernel.launch)[Counter::thread_instructions];
    return threads;
  });
}

void Host::on_heartbeat(Time now) {
  constexpr int beats_between_reports = 64;
  if (options_.timeline_interval) {
    for (auto& [slot, kernel] : running_) {
      if (!kernel.launch->is_collective) sample_until(now, kernel);
    }
  }
  if (++beats_ % beats_between_reports == 0) report_progress();
  if (options_.checkpointer != nullptr) run_.on_pause();
}

void Host::handle(const KernelEnd& end) {
  const std::size_t command = end.launch->command;
  if (end.only_triggered) return end.launch->is_collective ? start_flows(*end.launch) : order_.trigger(command);
  finish(end);
  end_command(command);
  for (const auto& [slot, kernel] : running_) {
    if (kernel.launch->command == order_.dependent_of(command)) gpu_->release_dependent(*kernel.launch, now_);
  }
}

void Host::handle(const CopyEnd& end) {
  --running_copies_;
  write_back_if_done(copy_slot);
  end_command(end.command);
  const CopyRun run{end.command, end.queued_at, now_ - end.queued_at, false, gpu_->take_counts_of_copies()};
  if (observer_.copied) observer_.copied(run);
}

void Host::handle(const Released& released) {
  for (auto& [slot, kernel] : running_) {
    if (kernel.launch->command != released.command) continue;
    kernel.waited = released.waited;
    return gpu_->release_dependent(*kernel.launch, now_);
  }
  order_.put_back(released.command);
}

void Host::end_command(std::size_t command) {
  order_.finish(command);
  rank_.on_end(command, now_);
}

void Host::finish(const KernelEnd& end) {
  write_back_if_done(end.launch->slot);
  auto node = running_.extract(end.launch->slot);
  const auto& [launch, start, samples, waited] = node.mapped();
  KernelRun run{.command = launch->command,
                .start = gpu_built_at_ + start,
                .duration = now_ - start,
                .launch_cost = std::min(launch_delay(*launch) + settings_.launch.completion, now_ - start),
                .sm_active_cycles = end.sm_active_cycles,
                .occupancy = launch->occupancy};
  gpu_->finish(*launch, now_, run);
  const trace::Command& command = trace_.commands()[launch->command];
  if (const auto* collective = std::get_if<trace::Collective>(&command.action)) {
    const Call call = run_.node.planner.plan(*collective);
    if (observer_.communicated) {
      observer_.communicated({run.command, run.start, run.duration, waited, call.algorithm, call.protocol,
                              call.channels, without_warps(run.counts)});
    }
    return;
  }
  run.timeline = timeline_of(node.mapped(), run);
  limits_.end(run.counts);
  issued_ += run.counts[Counter::warp_instructions];
  if (observer_.ended) observer_.ended(std::move(run), launch->reader->code());
  if (flash_ && observer_.chip_celsius) flash_->set_chip_temperature(observer_.chip_celsius(command.device));
  report_progress();
}

/// If nothing runs on this GPU after the command that has just ended, it lasts until its writes are in flash.
void Host::write_back_if_done(KernelSlot slot) {
  const bool is_last = ++ended_commands_ == timed_commands_ || options_.cold;
  if (flash_ && is_last) now_ += flash_->write_back(gpu_->dirty_lines_of(*flash_, slot), now_);
}

void Host::sample_until(Time now, Running& kernel) const {
  const auto ended_intervals = std::max<std::int64_t>((now - kernel.start) / *options_.timeline_interval, 0);
  if (ended_intervals > std::ssize(kernel.samples))
    kernel.samples.resize(ended_intervals, gpu_->statistics().counts_of(*kernel.launch));
}

std::vector<Counts> Host::timeline_of(Running& kernel, const KernelRun& run) const {
  if (!options_.timeline_interval) return {};
  std::vector<Counts> timeline = std::move(kernel.samples);
  timeline.resize(std::max<std::int64_t>(divide_up(run.duration.count(), options_.timeline_interval->count()), 1),
                  run.counts);
  timeline.back() = run.counts;
  std::adjacent_difference(timeline.begin(), timeline.end(), timeline.begin());
  return timeline;
}

void Host::report_progress() const {
  std::int64_t issued = issued_;
  for (const auto& [slot, kernel] : running_) issued += gpu_->statistics().issued_by(*kernel.launch);
  if (observer_.advanced) observer_.advanced(issued);
}

void Host::serialize(Archive& archive) {
  archive(order_, cold_command_, functions_, launches_, issued_, gpu_built_at_, now_, running_copies_, ended_commands_,
          is_done_);
  std::map<KernelSlot, std::size_t> commands;
  for (const auto& [slot, kernel] : running_) commands[slot] = kernel.launch->command;
  archive(commands);
  for (const auto& [slot, command] : commands) {
    Running& kernel = running_[slot];
    if (archive.restores()) kernel.launch = open_launch(command);
    archive(*kernel.launch, kernel.start, kernel.samples, kernel.waited);
  }
  if (archive.carry(gpu_ && (!is_done_ || rank_.peers() != nullptr))) {
    if (!gpu_) build_gpu();
    archive(*gpu_);
  }
  archive(host_, rank_);
  if (flash_) archive(*flash_);
}

}  // namespace warpstack::gpu
