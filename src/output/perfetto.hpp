#pragma once

#include <map>
#include <set>
#include <string>

#include "base/text_sink.hpp"
#include "gpu/options.hpp"
#include "run/simulate.hpp"
#include "trace/trace.hpp"

namespace warpstack::output {

/// Writes a run in Chrome's trace event format while it happens, so that memory does not grow with its length.
class PerfettoWriter : public run::EventListener {
 public:
  PerfettoWriter(const trace::Trace& trace, const gpu::Options& options, TextSink out);

  void start(Time sm_cycle) override { sm_cycle_ = sm_cycle; }
  void add(const gpu::KernelRun& run) override;
  void add(const gpu::CopyRun& run) override;
  void add(const gpu::CollectiveRun& run) override;
  void add(const gpu::CtaRun& run) override;
  void add(const gpu::WarpIssue& issue) override;
  void finish(const run::Result& result) override;

 private:
  /// The format groups rows as threads of processes.
  struct Row {
    int process;
    std::uint64_t thread;
  };

  /// Each GPU has processes of its own.
  [[nodiscard]] int process_of(std::uint32_t device, int process) const;
  Row stream_row(std::size_t command);
  void add_power(const run::KernelResult& kernel);
  /// Gives the row its names the first time.
  Row row(std::uint32_t device, int process, const std::string& group, const std::string& name);
  void slice(Row row, std::string_view name, Time start, Time end, std::string_view arguments);
  void rates(const gpu::KernelRun& run);
  void counter(std::size_t command, std::string_view name, Time at, std::string_view value);
  void event(const std::string& members);

  const trace::Trace& trace_;
  const gpu::Options& options_;
  std::vector<trace::Device> gpus_ = trace_.devices_with_kernels();
  Time sm_cycle_{};
  TextSink out_;
  std::set<int> named_processes_;
  std::map<std::pair<int, std::string>, std::uint64_t> threads_;
  bool empty_ = true;
};

}  // namespace warpstack::output
