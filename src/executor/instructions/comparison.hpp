#pragma once

#include "executor/form.hpp"

namespace warpstack::executor {

/// The modifiers of an instruction such as `FSETP.GEU.AND`: which outcomes make it true, and how that joins a
/// predicate.
class Comparison {
 public:
  explicit Comparison(Form& form)
      // A name's position has a bit for each of less, equal, greater and unordered.
      : outcomes_(form.take_one_of({"F", "LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU", "EQU", "LEU", "GTU",
                                    "NEU", "GEU", "T"})
                      .value_or(0)),
        join_(static_cast<Join>(form.require_one_of({"AND", "OR", "XOR"}))) {}

  template <class Value>
  [[nodiscard]] HWY_INLINE LaneMask of(const Lanes<Value>& a, const Lanes<Value>& b) const {
    const LaneMask less = where_less(a, b);
    const LaneMask equal = where_equal(a, b);
    const LaneMask more = std::is_integral_v<Value> ? ~(less | equal) : where_less(b, a);
    const auto wanted = [&](int bit) { return 0 - static_cast<LaneMask>(outcomes_ >> bit & 1); };
    return (less & wanted(0)) | (equal & wanted(1)) | (more & wanted(2)) | (~(less | equal | more) & wanted(3));
  }
  [[nodiscard]] LaneMask joined(LaneMask outcome, LaneMask other) const {
    return join_ == Join::both ? outcome & other : (join_ == Join::either ? outcome | other : outcome ^ other);
  }

 private:
  enum class Join : std::uint8_t { both, either, one };

  int outcomes_;
  Join join_;
};

}  // namespace warpstack::executor
