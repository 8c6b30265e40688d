"""Reads a kernel's plain name and the types of its parameters from its demangled name."""

import re

_ELEMENTS = {
    **{"float": "float32", "double": "float64", "__half": "float16", "__nv_bfloat16": "bfloat16", "bool": "bool"},
    **{"__nv_fp8_e4m3": "float8_e4m3fn", "__nv_fp8_e5m2": "float8_e5m2"},
    **{
        prefix + word: f"{prefix[:1]}int{bits}"
        for prefix in ("", "unsigned ")
        for word, bits in {"short": 16, "int": 32, "long": 64, "long long": 64}.items()
    },
}


def _outside_brackets(text: str) -> str:
    """The text with whatever is in brackets blotted out, so that positions stay as they are."""
    depth, outside = 0, ""
    for letter in text:
        depth -= letter in ">)"
        outside += letter if depth == 0 else "_"
        depth += letter in "<("
    return outside


def names_in(signature: str) -> set[str]:
    """For `void tools::scale<float>(float*)`, these are `scale` and `scale<float>`, with and without `tools::`."""
    outside = _outside_brackets(signature)
    end = outside.rfind("(") if outside.endswith(")") else len(outside)
    starts = {outside.rfind(" ", 0, end) + 1, max(outside.rfind(separator, 0, end) for separator in " :") + 1}
    ends = {end, outside.rfind("<", 0, end) if outside[:end].endswith(">") else end}
    return {signature[start:stop] for start in starts for stop in ends}


def parameter_types(signature: str, count: int) -> list[str | None]:
    """Each is None if the name does not tell, as with `extern "C"`."""
    inside = signature[_outside_brackets(signature).rfind("(") + 1 : -1] if signature.endswith(")") else ""
    parts = re.finditer(r"[^,]+", _outside_brackets(inside))
    types = [re.sub(r"\b(const|volatile|restrict)\b", "", inside[part.start() : part.end()]) for part in parts]
    return [re.sub(r"\s+(?=\*)", "", one).strip() for one in types] if len(types) == count else [None] * count


def element_type(cpp_type: str | None) -> str | None:
    """Its name as a `DType`, if it is a number. Characters have none, since they may stand for any bytes."""
    return _ELEMENTS.get(cpp_type or "")
