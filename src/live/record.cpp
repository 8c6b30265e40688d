#include "live/record.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <system_error>

#include "base/error.hpp"

namespace warpstack::live {

static_assert(std::is_trivially_copyable_v<Record>);

bool Record::was_used() const {
  return was_used_earlier ||
         counts[Counter::filter_misses] + counts[Counter::page_reads] + counts[Counter::page_writes] > 0;
}

void Record::note_uncovered(std::string_view kernel) {
  Note wanted;
  wanted.set(kernel);
  for (Note& note : uncovered) {
    if (note.text().empty()) note = wanted;
    if (note.text() == wanted.text()) return;
  }
}

void Record::merge(const Record& other) {
  counts += other.counts;
  flash_counts += other.flash_counts;
  was_used_earlier |= other.was_used_earlier;
  if (other.thermal && (!thermal || other.thermal->peak_celsius > thermal->peak_celsius)) thermal = other.thermal;
  if (other.agreement && (!agreement || other.agreement->worst_error > agreement->worst_error)) {
    agreement = other.agreement;
  }
  if (error.text().empty()) error = other.error;
  if (!choice) choice = other.choice;
  if (other.choice && other.choice != choice && error.text().empty()) {
    error.set(
        "the program's processes chose different flashes, which one report cannot describe; give --profile, --mode and "
        "--time-scale");
  }
  for (const Note& note : other.uncovered) note_uncovered(note.text());
}

Record& record_in(const std::filesystem::path& folder) {
  std::string name = folder / "record-XXXXXX";
  const int file = ::mkostemp(name.data(), O_CLOEXEC);
  // Space is taken now, since a full disk would later end the program with a signal.
  const int error = file < 0 ? errno : ::posix_fallocate(file, 0, sizeof(Record));
  void* memory = error != 0 ? MAP_FAILED : ::mmap(nullptr, sizeof(Record), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  const int cause = error != 0 ? error : errno;
  if (file >= 0) ::close(file);
  if (memory == MAP_FAILED) throw Failure("cannot write {}: {}", name, std::generic_category().message(cause));
  return *new (memory) Record;
}

Record read_records(const std::filesystem::path& folder) {
  Record sum;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with("record-")) continue;
    Record one;
    if (!std::ifstream(entry.path(), std::ios::binary).read(reinterpret_cast<char*>(&one), sizeof one)) {
      one = {};
      one.error.set("a process could not write its results");
    }
    sum.merge(one);
  }
  return sum;
}

}  // namespace warpstack::live
