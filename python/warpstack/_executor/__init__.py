"""Runs kernels on the CPU, from Python. NumPy, PyTorch and Triton are all optional."""

from .gpu import Gpu, execute
from .library import ExecutionError
from .tensors import Shape, Tensor

__all__ = ["ExecutionError", "Gpu", "Shape", "Tensor", "execute"]
