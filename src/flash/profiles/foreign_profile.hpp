#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/parameters.hpp"

namespace warpstack::flash {

/// Another simulator's description of a device, on its way to our parameters. It keeps track of which of the file's
/// fields were used, so that the rest can be named.
class ForeignProfile {
 public:
  explicit ForeignProfile(std::string file) : file_(std::move(file)) {}

  /// `offset` is where the field stands in `text`, the whole file.
  void add_field(const std::string& name, std::string value, std::string_view text, std::size_t offset);
  /// Gives the field the other simulator's default, unless the file has it.
  void add_default(const std::string& name, std::string value);
  void add_note(std::string note) { notes_.push_back(std::move(note)); }

  [[nodiscard]] bool has(std::string_view field) const { return find(field) != fields_.end(); }
  /// These mark the field as used, and throw `InputError` if it is missing or not what they return.
  const std::string& text(std::string_view field);
  double number(std::string_view field, Range range);
  std::int64_t count(std::string_view field);
  /// Marks the field as used if it has a value for which our model does the same.
  bool accept(std::string_view field, const std::vector<std::string_view>& same_as_ours);
  [[noreturn]] void refuse(std::string_view field, std::string_view reason);

  /// Gives one of our parameters a value that comes from `field`.
  void set(const std::string& key, ParameterValue value, std::string_view field);
  void copy_number(const std::string& key, std::string_view field, double factor = 1);
  /// Sets `timing.KIND` and `timing.KIND_extra` from one field for each kind of page.
  void copy_latencies(const std::string& kind, const std::vector<std::string>& fields);
  /// Reads an order such as CWDP: channel, chip (way), die, plane. Chips and dies are both banks to us.
  void copy_striping(std::string_view field, std::int64_t chips, std::int64_t dies);

  [[nodiscard]] std::vector<std::string> warnings() const;

  GivenValues values;
  /// See `Profile::time_scale`.
  std::optional<double> time_scale;

 private:
  struct Field {
    std::string name;
    std::string value;
    std::string place;
    bool used = false;
    bool is_default = false;
  };

  [[nodiscard]] std::vector<Field>::const_iterator find(std::string_view field) const;
  Field& use(std::string_view field);

  std::string file_;
  std::vector<Field> fields_;
  std::vector<std::string> notes_;
};

/// `FILE:LINE` of an offset in the file's text.
std::string place_in(std::string_view file, std::string_view text, std::size_t offset);

/// Both take each field at its physical meaning, and throw `InputError`.
ForeignProfile read_hbfsim_profile(const std::string& text, const std::string& file);
ForeignProfile read_mqsim_device(const std::string& text, const std::string& file);

}  // namespace warpstack::flash
