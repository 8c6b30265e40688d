"""Tells the probe which layer owns each tensor of a model. That is all it has to go by in compiled code."""

import collections
import functools
import os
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


def _owner_among(users: set[str]) -> str | None:
    """A tensor that is shared beyond one numbered layer, as a table of rotations is, tells nothing."""
    common = list(os.path.commonprefix([name.split(".") for name in users]))
    return ".".join(common) if len(users) == 1 or any(part.isdigit() for part in common) else None


def _attributes_of(model: Any) -> Any:
    return vars(next(modules_of(model))[1])


def is_announced(model: Any) -> bool:
    return _MARK in _attributes_of(model)


def announce_owners(model: Any, layers: Container[str] | None = None, prefix: str = "") -> Callable[[], None]:
    """All modules count as layers unless some are given. Returns a function that takes it back."""
    _attributes_of(model)[_MARK] = True
    users = collections.defaultdict(set)
    tensors = {}
    for module, _, value in tensors_of_modules(model, prefix, remove_duplicate=False):
        for _, tensor in tensors_in(value):
            if extent := extent_of(tensor):
                users[extent].add(_innermost(layers, module))
                tensors[extent] = tensor
    finalizers = []
    for (address, size), names in users.items():
        if (owner := _owner_among(names)) is not None:
            _probe.set_owner(_innermost(layers, owner), address, size)
            forget = functools.partial(_probe.set_owner, "", address, 0)
            finalizers.append(when_freed(tensors[address, size], forget))

    def take_back() -> None:
        for finalizer in finalizers:
            finalizer()

    return take_back
