"""Finds the KV caches of Hugging Face models, and names their tensors."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _probe
from ._tensors import TensorNames, is_compiling, tensors_in

# Under these names a cache may be plain tuples.
CACHE_ARGUMENTS = ("past_key_values", "past_key_value")
PARTS_OF_ENCODER_DECODER = ("self_attention_cache", "cross_attention_cache")


def is_cache(value: Any) -> bool:
    """Models pass a cache under many names, so it is known by its attributes."""
    attributes = getattr(value, "__dict__", {})
    return hasattr(value, "update") and any(
        name in attributes for name in ("layers", "key_cache", *PARTS_OF_ENCODER_DECODER)
    )


def _plain(value: Any) -> Any:
    """A quantized tensor only wraps the tensors that hold its data."""
    if hasattr(value, "__tensor_flatten__"):
        return {name.lstrip("_"): _plain(getattr(value, name)) for name in value.__tensor_flatten__()[0]}
    return value


def contents_of(cache: Any) -> Any:
    """A cache as nested lists and dictionaries, whichever attributes its kind of layer keeps its state in."""
    if not is_cache(cache):
        return cache
    if hasattr(cache, "self_attention_cache"):
        return {part: contents_of(getattr(cache, part)) for part in PARTS_OF_ENCODER_DECODER}
    if hasattr(cache, "layers"):
        return [{name.lstrip("_"): _plain(value) for name, value in vars(layer).items()} for layer in cache.layers]
    return [{"keys": keys, "values": values} for keys, values in zip(cache.key_cache, cache.value_cache)]


class CacheNames(contextlib.ExitStack):
    """While it is open, each cache that it has been shown has its new tensors named from the kernel that makes them."""

    def __init__(self, names: TensorNames) -> None:
        super().__init__()
        self._names = names
        self._watched: set[type] = set()
        # From the id of a part of an encoder-decoder cache to its name.
        self._parts: dict[int, str] = {}
        self._updating = False

    def add_among(self, values: Any) -> None:
        """Takes a module's arguments or its output."""
        for cache in self._caches_among(values):
            self._names.add("kv_cache", contents_of(cache))
            for part in PARTS_OF_ENCODER_DECODER:
                if hasattr(cache, part):
                    self._parts[id(getattr(cache, part))] = f"kv_cache.{part}"
                    self._watch(type(getattr(cache, part)))
            if is_cache(cache):
                self._watch(type(cache))

    def _caches_among(self, values: Any) -> Iterator[Any]:
        if isinstance(values, Mapping):
            yield from (value for key, value in values.items() if key in CACHE_ARGUMENTS or is_cache(value))
        elif isinstance(values, tuple):
            yield from filter(is_cache, values)

    def _watch(self, kind: type) -> None:
        if kind in self._watched:
            return
        self._watched.add(kind)
        for name in dir(kind):
            if name.startswith("update") and callable(update := getattr(kind, name)):
                if name in vars(kind):
                    self.callback(setattr, kind, name, update)
                else:
                    self.callback(delattr, kind, name)
                setattr(kind, name, self._naming(update))

    def _naming(self, update: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(update)
        def update_and_name(cache: Any, *arguments: Any, **keywords: Any) -> Any:
            if self._updating or is_compiling():
                return update(cache, *arguments, **keywords)
            # A new tensor must not take the memory of an old one while both have their names.
            old = list(tensors_in(contents_of(cache)))
            self._updating = True
            _probe.hold_back(True)
            try:
                result = update(cache, *arguments, **keywords)
                self._names.add(self._parts.get(id(cache), "kv_cache"), contents_of(cache))
                return result
            finally:
                self._updating = False
                _probe.hold_back(False)
                old.clear()

        return update_and_name
