#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sweep/study_file.hpp"

namespace warpstack::sweep {

/// One run of `sim`.
struct Job {
  /// A digest of all that decides the result: the program, the traces' bytes, every parameter's value and the options.
  /// Paths and threads are no part of it.
  std::string key;
  /// For `sim`, with absolute paths.
  std::vector<std::string> arguments;
  /// The `stamp_of` each file that went into the key.
  std::vector<std::string> stamps;
};

/// A file's size, time of change and path.
std::string stamp_of(const std::filesystem::path& path);
/// The path in a stamp.
std::filesystem::path path_in(const std::string& stamp);

/// A job for each of the study's points. Points that come to the same run get the same key. Throws `InputError` if a
/// file is missing or a setting is refused.
std::vector<Job> plan_jobs(const Study& study, const std::filesystem::path& program);

}  // namespace warpstack::sweep
