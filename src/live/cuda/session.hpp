#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "live/cuda/kernels.hpp"
#include "live/cuda/launch_timer.hpp"
#include "live/cuda/read_ahead.hpp"
#include "tracer/cuda/entry.hpp"

namespace warpstack::live {

/// Connects the process's launches and allocations to an `Emulator`. There is one, and it is never destroyed.
class Session : public instrument::Listener {
 public:
  /// Throws Failure if the library cannot attach.
  static Session& of_process();

  /// Takes over from the tracer. Throws InputError for bad options, or if a tool is running.
  void start(const Options& options);
  /// Under `warpstack live`, changes to the options that the program has a say in. Throws InputError if the flash would
  /// change after it has been used.
  void change_options(const Options& options);
  /// Waits for all kernels and flushes. If that fails, the session goes on.
  void stop();
  /// Whether `warpstack live` started it, so that it lasts as long as the process.
  [[nodiscard]] bool is_assigned() const { return is_assigned_; }
  /// Makes a context for the GPU if there is none. Throws InputError if the session has not started.
  void with_emulator(const std::function<void(Emulator&)>& use);
  /// The allocation that holds all of a span. Throws InputError if there is none.
  Span allocation_of(Span span);
  // These two are for use inside `with_emulator`.
  const Breakdown& breakdown() { return running_->timer.breakdown(); }
  void reset_statistics();
  [[nodiscard]] std::chrono::nanoseconds age() const { return std::chrono::steady_clock::now() - started_; }

  bool listening() override { return has_ranges_; }
  std::unique_ptr<instrument::Substitute> launching(const instrument::Launch& launch) override;
  void launched_unheard(CUfunction function, const char* name) override;
  bool wants_graph(std::span<const std::string> /*kernels*/, bool /*has_collectives*/) override { return true; }
  void preparing(const instrument::CollectiveCall& call) override;
  void communicated(const instrument::CollectiveCall& call, instrument::Queue queue) override;
  void missed_collective(std::string_view reason) override;
  void allocated(const trace::Allocation& allocation) override;
  void host_waited(const instrument::OrderChange& /*change*/) override { catch_up(); }
  void tensor_map_encoded(const trace::TensorMap& map) override;
  void context_may_end(bool surely) override;
  void context_ending(CUcontext context) override;
  void failed(std::string_view problem) override;
  bool prepares_copies() override { return true; }
  void copying(const trace::Copy& copy, CUstream stream) override;
  void copied(const trace::Copy& /*copy*/, instrument::Queue /*queue*/) override {}
  bool provides(Address address) override { return address >= files_first_ && address < files_end_; }
  void asking_about(Address address) override;

 private:
  /// What exists once there is a context.
  struct Running {
    Running(tracer::InjectedLibrary& library, const Options& options, Record& record)
        : gpu(library.driver),
          emulator(gpu, options, record),
          kernels(library.driver, library.modules, gpu, emulator),
          timer(library.driver) {}

    CudaGpu gpu;
    Emulator emulator;
    Kernels kernels;
    LaunchTimer timer;
  };

  explicit Session(tracer::InjectedLibrary& library)
      : library_(library), read_ahead_(library.driver, library.modules) {}
  Emulator& emulator();
  void end_with_process();
  void catch_up();
  void leave_breakdown();

  tracer::InjectedLibrary& library_;
  ReadAhead read_ahead_;
  std::recursive_timed_mutex mutex_;
  std::optional<Options> options_;
  std::vector<flash::PlaceRule> rules_;
  std::chrono::steady_clock::time_point started_;
  Record own_record_;
  Record* record_ = &own_record_;
  std::unique_ptr<Running> running_;
  /// For the driver's thread, which must not wait for `mutex_`.
  std::atomic<Running*> to_warn_ = nullptr;
  std::atomic<bool> is_assigned_ = false;
  std::atomic<bool> has_ranges_ = false;
  std::atomic<bool> has_unread_counters_ = false;
  std::atomic<bool> has_lost_context_ = false;
  /// The addresses that mapped files may have.
  std::atomic<Address> files_first_ = 0;
  std::atomic<Address> files_end_ = 0;
  std::chrono::steady_clock::time_point breakdown_left_;
  bool is_exiting_ = false;
  std::uint64_t allocations_made_ = 0;
  /// From start to size.
  std::map<Address, std::uint64_t> allocations_;
  /// The tensors of maps that the probes cannot read.
  std::set<Address> unreadable_maps_;
};

}  // namespace warpstack::live
