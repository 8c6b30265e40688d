"""What the tests of `warpstack.execute` share. They take the program of this build from WARPSTACK_PROGRAM."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import warpstack


@functools.cache
def cubin():
    nvcc = os.environ.get("WARPSTACK_NVCC") or shutil.which("nvcc")
    if not nvcc:
        raise unittest.SkipTest("needs nvcc")
    with tempfile.TemporaryDirectory() as folder:
        file, source = Path(folder, "kernels.cubin"), Path(__file__).with_name("kernels.cu")
        subprocess.run([nvcc, "-arch=sm_90a", "--cubin", "-lineinfo", "-o", file, source], check=True)
        return file.read_bytes()


def python(program, *arguments):
    """The command that runs a program in a process of its own."""
    return [sys.executable, "-B", "-c", program, *map(str, arguments)]


class ExecutorTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enter(tempfile.TemporaryDirectory()))
        self.trace = self.folder / "run.wst"
        self.random = np.random.default_rng(1)

    def enter(self, block):
        entered = block.__enter__()
        self.addCleanup(block.__exit__, None, None, None)
        return entered

    def open_gpu(self):
        """For the rest of the test, with no trace."""
        self.gpu = self.enter(warpstack.execute())
        self.kernels = self.gpu.load(cubin())

    def cubin_file(self):
        file = self.folder / "kernels.cubin"
        file.write_bytes(cubin())
        return file

    def assert_same(self, actual, expected):
        np.testing.assert_array_equal(actual, expected)

    def assert_fails(self, pattern):
        return self.assertRaisesRegex(warpstack.ExecutionError, pattern)
