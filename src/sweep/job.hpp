#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "run/plugins/plugin.hpp"
#include "sweep/study_file.hpp"

namespace warpstack::sweep {

/// One run of `sim` or `llm`.
struct Job {
  /// A digest of all that decides the result: the program, the plug-ins that it uses, the traces' bytes, every
  /// parameter's value and the options. Paths and threads are no part of it.
  std::string key;
  /// For `sim`, or for `llm` if that word is the first. The paths to its inputs are absolute.
  std::vector<std::string> arguments;
  /// The `stamp_of` each file that went into the key.
  std::vector<std::string> stamps;
};

/// A file's size, time of change and path.
std::string stamp_of(const std::filesystem::path& path);
/// The path in a stamp.
std::filesystem::path path_in(const std::string& stamp);

/// Where a cache keeps a built plug-in, so that its runs need no compiler and are safe from edits.
std::filesystem::path copy_in(const std::filesystem::path& cache, const run::Plugin& plugin);

/// A job for each of the study's points. Points that come to the same run get the same key. Throws `InputError` if a
/// file is missing or a setting is refused. Each job loads the `copy_in` the cache of every loaded plug-in.
std::vector<Job> plan_jobs(const Study& study, const std::filesystem::path& program,
                           const std::filesystem::path& cache);

}  // namespace warpstack::sweep
