"""Has Triton's own launches go to the executor, and leaves Triton as it was afterwards."""

import contextlib
import copy
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor as GluonDescriptor
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from .context import Context
from .triton_arguments import for_triton
from .triton_driver import Driver

Method = Callable[..., Any]


def _taking_arrays(original: Method) -> Method:
    def method(*arguments: Any, **keywords: Any) -> Any:
        return original(*map(for_triton, arguments), **{key: for_triton(value) for key, value in keywords.items()})

    return method


def _without_timing(original: Method) -> Method:
    """The autotuner takes the first configuration that fits. Its caches stay as they are, for a real GPU."""

    def run(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        if len(tuner.configs) == 1:
            return original(tuner, *arguments, **keywords)
        trial = copy.copy(tuner)
        trial.nargs = dict(zip(tuner.arg_names, arguments))
        configurations = trial.prune_configs(keywords)
        for configuration in configurations:
            trial.configs = [configuration]
            try:
                kernel = original(trial, *arguments, **keywords)
                break
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                if configuration is configurations[-1]:
                    raise
        tuner.best_config = configuration
        if len(configurations) > 1:
            choice = f"{tuner.base_fn.__name__} runs with its first configuration that fits: {configuration}"
            warnings.warn(f"nothing can be timed for autotuning, so {choice}", stacklevel=3)
        return kernel

    return run


@contextlib.contextmanager
def _replaced(holder: Any, name: str, value: Any) -> Iterator[None]:
    before = vars(holder)[name]
    setattr(holder, name, value)
    try:
        yield
    finally:
        setattr(holder, name, before)


@contextlib.contextmanager
def redirect_launches(context: Context) -> Iterator[None]:
    changes = [
        # Asking for the active driver, to put it back later, would fail with no GPU.
        (driver, "_active", Driver(context)),
        (JITFunction, "run", _taking_arrays(JITFunction.run)),
        (Autotuner, "run", _without_timing(Autotuner.run)),
    ]
    for descriptor in (TensorDescriptor, GluonDescriptor):
        changes.append((descriptor, "__init__", _taking_arrays(descriptor.__init__)))
        changes.append((descriptor, "from_tensor", staticmethod(_taking_arrays(descriptor.from_tensor))))
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(_replaced(*change))
        yield
