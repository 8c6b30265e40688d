#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <exception>
#include <memory>
#include <new>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "run/plugins/build.hpp"
#include "trace/malformed.hpp"

namespace warpstack::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_bad_input = 2;

/// Asks for the first part of the heap to be backed by huge pages, where the system has them. A simulation touches tens
/// of megabytes at random, which small pages make a fifth slower.
void prefer_huge_pages() {
#if defined(__GLIBC__) && defined(MADV_HUGEPAGE) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // Under `ulimit -v`, even untouched pages count.
  if (rlimit addresses{}; getrlimit(RLIMIT_AS, &addresses) != 0 || addresses.rlim_cur != RLIM_INFINITY) return;
  // Untouched pages take no memory. The padding makes the heap grow by this much at once and keep it.
  constexpr int padding = 128 * mib;
  constexpr int largest_from_heap = 4 * mib;
  if (mallopt(M_TOP_PAD, padding) == 0 || mallopt(M_MMAP_THRESHOLD, largest_from_heap) == 0) return;
  char* const old_end = static_cast<char*>(sbrk(0));
  const auto growth = std::make_unique_for_overwrite<volatile char[]>(largest_from_heap / 2);  // NOLINT(*-c-arrays)
  growth[0] = 0;
  madvise(old_end, static_cast<char*>(sbrk(0)) - old_end, MADV_HUGEPAGE);
#endif
}

void add_commands(Command& program) {
  for (const auto add :
       {add_sim,     add_llm,     add_collective, add_accel_sim, add_trace,    add_execute,  add_rewrite,   add_convert,
        add_inspect, add_profile, add_correlate,  add_report,    add_sweep,    add_machines, add_policies,  add_plugin,
        add_tune,    add_flash,   add_live,       add_reference, add_examples, add_doctor,   add_completion})
    add(program);
}

int exit_status_of_run(int argc, const char* const* argv) {
  try {
    guard_standard_streams();
    prefer_huge_pages();
    run_command_line(argc, argv, add_commands);
    flush_standard_output();
    return 0;
  } catch (const run::CompileError& error) {
    print_message("error", error.what());
    return exit_bad_input;
  } catch (const InputError& error) {
    print_message("error", trace::printable(error.what()));
    return exit_bad_input;
  } catch (const std::bad_alloc&) {
    print_message("error", "out of memory");
  } catch (const std::exception& error) {
    print_message("error", error.what());
  }
  return exit_failure;
}

}  // namespace
}  // namespace warpstack::cli

int main(int argc, char** argv) { return warpstack::cli::exit_status_of_run(argc, argv); }
