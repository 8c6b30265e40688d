"""The types of a tensor's elements, whichever library names them."""

import dataclasses
import re
import sys
from typing import Any

_NAMES = [
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"),
]
_TRITON_NAMES = {
    **{"int1": "bool", "fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"},
    **{"fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2"},
}


def _name_of(kind: Any) -> str:
    if isinstance(kind, type) and "numpy" in sys.modules:
        kind = sys.modules["numpy"].dtype(kind)
    name = str(kind).removeprefix("torch.")
    return _TRITON_NAMES.get(name, name)


@dataclasses.dataclass(frozen=True, eq=False)
class DType:
    """It equals the same type of NumPy, PyTorch or Triton, and has what Triton asks of PyTorch's."""

    name: str
    itemsize: int

    @staticmethod
    def of(kind: Any) -> "DType":
        name = _name_of(kind)
        if name in _NAMES:
            bits = re.search(r"\d+", name)
            return DType(name, int(bits[0]) // 8 if bits else 1)
        if getattr(kind, "hasobject", False):
            raise TypeError("a kernel cannot work on Python objects")
        if not getattr(kind, "isnative", True):
            raise TypeError(f"the type {name} is big-endian and a GPU is not; convert the array with astype")
        # Such as complex numbers and records, which a CUDA kernel can take.
        if isinstance(size := getattr(kind, "itemsize", None), int):
            return DType(name, size)
        raise TypeError(f"there is no element type '{name}'; the types are {', '.join(_NAMES)}")

    @property
    def is_floating_point(self) -> bool:
        return self.name.startswith(("float", "bfloat"))

    def __eq__(self, other: object) -> bool:
        return self.name == _name_of(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name
