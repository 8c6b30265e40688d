"""Hooks into PyTorch that tell the probe which layer and phase each kernel belongs to."""

import contextlib
import fnmatch
import importlib
from collections.abc import Sequence
from typing import Any

from . import _probe
from ._caches import CacheNames
from ._owners import announce_owners
from ._probe import Phase
from ._tensors import TensorNames, is_compiling, modules_of, tensors_in


def choose_layers(model: Any, patterns: Sequence[str] | None) -> dict[str, Any]:
    """The modules whose names match any of the globs, or all modules."""
    modules = {name: module for name, module in modules_of(model) if name}
    if patterns is None:
        return modules
    chosen = set()
    for pattern in patterns:
        matches = [pattern] if pattern in modules else fnmatch.filter(modules, pattern)
        if not matches:
            raise ValueError(f"no module of the model is named {pattern!r}; see model.named_modules()")
        chosen.update(matches)
    return {name: module for name, module in modules.items() if name in chosen}


class LayerHooks(contextlib.ExitStack):
    """While it is entered, a kernel's layer is the innermost chosen module that is running.

    The backward pass runs no modules. So each node of the autograd graph is marked with the layer that made it, which
    unlike PyTorch's backward hooks for modules adds nothing to the graph.

    Compiled code runs no hooks, and gets none compiled into it. There the probe goes by the owners of the tensors.
    """

    def __init__(self, model: Any, layers: Sequence[str] | None, only_layers: bool) -> None:
        super().__init__()
        self._model = model
        self._layers = choose_layers(model, layers)
        self._only_layers = only_layers
        self._names = TensorNames()
        self._caches = CacheNames(self._names)
        self._running = [""]
        self._phases = [Phase.UNKNOWN]
        self._hooked = False

    def __enter__(self) -> "LayerHooks":
        try:
            self._hook()
        except BaseException:
            self.close()
            raise
        return self

    def _hook(self) -> None:
        self._names.add_model(self._model)
        self.callback(announce_owners(self._model, self._layers))
        self._hooked = True
        self._announce()
        self.callback(self._unhooked)
        self.enter_context(self._caches)
        for name, module in {"": self._model, **self._layers}.items():
            self._hook_module(name, module)

        optimizer = importlib.import_module("torch.optim.optimizer")
        self.enter_context(optimizer.register_optimizer_step_pre_hook(lambda *_: self._begin("", Phase.OPTIMIZER)))
        self.enter_context(optimizer.register_optimizer_step_post_hook(lambda *_: self._end()))
        for name in ("backward", "grad"):
            self._wrap_backward(importlib.import_module("torch.autograd"), name)

    def _unhooked(self) -> None:
        self._hooked = False
        _probe.set_layer("", Phase.UNKNOWN)
        if self._only_layers:
            _probe.pause(False)

    def _hook_module(self, name: str, module: Any) -> None:
        def before(_: Any, arguments: Any, keywords: Any) -> None:
            if is_compiling():
                return
            self._mark_graph((arguments, keywords))
            # Checkpointing runs modules again during the backward pass.
            self._begin(name, Phase.BACKWARD if self._phases[-1] == Phase.BACKWARD else Phase.FORWARD)
            self._caches.add_among(arguments)
            self._caches.add_among(keywords)

        def after(_: Any, arguments: Any, keywords: Any, output: Any) -> None:
            if is_compiling():
                return
            self._mark_graph(output)
            for values in (arguments, keywords, output):
                self._caches.add_among(values)
            self._end()

        self.enter_context(module.register_forward_pre_hook(before, with_kwargs=True, prepend=True))
        self.enter_context(module.register_forward_hook(after, with_kwargs=True, always_call=True))

    def _wrap_backward(self, autograd: Any, name: str) -> None:
        original = getattr(autograd, name)

        def in_backward_phase(*arguments: Any, **keywords: Any) -> Any:
            self._begin("", Phase.BACKWARD)
            try:
                return original(*arguments, **keywords)
            finally:
                self._end()

        setattr(autograd, name, in_backward_phase)
        self.callback(setattr, autograd, name, original)

    def _mark_graph(self, values: Any) -> None:
        """Gives the running layer the unmarked nodes that the values came from."""
        layer = self._running[-1]
        nodes = [tensor.grad_fn for _, tensor in tensors_in(values)]
        while nodes:
            node = nodes.pop()
            if node is None or node.metadata.get("warpstack") is self:
                continue
            node.metadata["warpstack"] = self
            if layer:
                node.register_prehook(lambda _: self._switch_to(layer))
                node.register_hook(lambda *_: self._switch_to(""))
            nodes.extend(earlier for earlier, _ in node.next_functions)

    def _begin(self, layer: str, phase: Phase) -> None:
        self._running.append(layer)
        self._phases.append(phase)
        self._announce()

    def _end(self) -> None:
        if len(self._running) > 1:
            self._running.pop()
            self._phases.pop()
        self._announce()

    def _switch_to(self, layer: str) -> None:
        # The graph's hooks cannot be removed, and it may outlive us.
        if self._hooked:
            self._running[-1] = layer
            self._announce()

    def _announce(self) -> None:
        _probe.set_layer(self._running[-1], self._phases[-1])
        if self._only_layers:
            _probe.pause(not self._running[-1])
