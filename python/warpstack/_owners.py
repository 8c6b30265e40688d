"""Tells the probe which layer owns each tensor of a model. That is all it has to go by in compiled code."""

import collections
import functools
from collections.abc import Callable, Container
from typing import Any

from . import _probe
from ._tensors import extent_of, modules_of, tensors_in, tensors_of_modules, when_freed

# It is kept in the model, since the probe has a copy of this package besides the program's.
_MARK = "_warpstack_knows_owners"


def _innermost(layers: Container[str] | None, module: str) -> str:
    while module and layers is not None and module not in layers:
        module = module.rpartition(".")[0]
    return module


def _attributes_of(model: Any) -> dict[str, Any]:
    return vars(next(modules_of(model))[1])


def is_announced(model: Any) -> bool:
    return _MARK in _attributes_of(model)


def announce_owners(model: Any, layers: Container[str] | None = None, prefix: str = "") -> Callable[[], None]:
    """All modules count as layers unless some are given. Returns a function that takes it back."""
    _attributes_of(model)[_MARK] = True
    owners = collections.defaultdict(set)
    tensors = {}
    for module, _, value in tensors_of_modules(model, prefix, remove_duplicate=False):
        for _, tensor in tensors_in(value):
            if extent := extent_of(tensor):
                owners[extent].add(_innermost(layers, module))
                tensors[extent] = tensor
    # What layers share, such as a table of rotations, tells nothing.
    extents = [extent for extent, names in owners.items() if len(names) == 1]
    finalizers = []
    for address, size in extents:
        _probe.set_owner(owners[address, size].pop(), address, size)
        finalizers.append(when_freed(tensors[address, size], functools.partial(_probe.set_owner, "", address, 0)))

    def take_back() -> None:
        for finalizer in finalizers:
            finalizer()

    return take_back
