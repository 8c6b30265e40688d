#include <memory>

#include "base/error.hpp"
#include "base/process.hpp"
#include "cli/commands.hpp"

namespace warpstack::cli {
namespace {

void copy_examples(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  const fs::path installed = own_program().parent_path().parent_path() / "share/warpstack/examples";
  std::error_code error;
  if (!fs::is_directory(installed, error)) throw Failure("{}: is missing from this installation", installed.string());
  if (!fs::create_directory(folder, error)) {
    throw InputError("{}: {}; choose another folder with -o", folder.string(),
                     error ? error.message() : "exists already");
  }
  // The copies are for editing, even if the installation is read-only.
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(installed)) {
    const fs::path copy = folder / entry.path().lexically_relative(installed);
    entry.is_directory() ? fs::create_directory(copy) : fs::copy_file(entry, copy);
    fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
  }
}

}  // namespace

void add_examples(Command& program) {
  const auto folder = std::make_shared<std::string>("examples");
  program
      .subcommand("examples", "Copy the traces and files that the examples in the help and the manual use",
                  {"warpstack examples -o my-examples"})
      .option("-o,--output", "FOLDER", *folder, "A new folder")
      .runs([folder] { copy_examples(*folder); });
}

}  // namespace warpstack::cli
