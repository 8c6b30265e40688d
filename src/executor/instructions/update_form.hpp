#pragma once

#include "executor/form.hpp"
#include "executor/updates.hpp"

namespace warpstack::executor {

/// Takes the modifier that says what an atomic does, such as `.ADD`.
inline std::optional<Update::Kind> take_update_kind(Form& form) {
  const std::optional<int> named =
      form.take_one_of({"ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH", "CAS"});
  return named ? std::optional(static_cast<Update::Kind>(*named)) : std::nullopt;
}

/// Takes the modifiers that give its type, such as `.F32x2.FTZ.RN`.
inline Update take_update(Form& form, Update::Kind kind) {
  using enum Update::Type;
  constexpr std::array<std::pair<Update::Type, int>, 18> types{{{u32, 1},
                                                                {s32, 1},
                                                                {u64, 1},
                                                                {u64, 1},
                                                                {s64, 1},
                                                                {b128, 1},
                                                                {f64, 1},
                                                                {f32, 1},
                                                                {f32, 2},
                                                                {f32, 4},
                                                                {half, 1},
                                                                {half, 2},
                                                                {half, 4},
                                                                {half, 8},
                                                                {bfloat, 1},
                                                                {bfloat, 2},
                                                                {bfloat, 4},
                                                                {bfloat, 8}}};
  const auto [type, elements] =
      types.at(form.take_one_of({"32", "S32", "64", "U64", "S64", "128", "F64", "F32", "F32x2", "F32x4", "F16", "F16x2",
                                 "F16x4", "F16x8", "BF16", "BF16x2", "BF16x4", "BF16x8"})
                   .value_or(0));
  form.allow({"RN"});
  const Update update(kind, type == f32 && form.take("FTZ") ? f32_flushed : type, elements);
  if (update.combine == nullptr) throw UnknownForm("its type");
  return update;
}

}  // namespace warpstack::executor
