"""Triton's launches inside the `execute` block."""

import importlib.util
import runpy
import unittest
from pathlib import Path

import numpy as np
import warpstack
from support import ExecutorTest

if not all(map(importlib.util.find_spec, ["triton", "ml_dtypes"])):
    raise unittest.SkipTest("needs Triton and ml_dtypes")

import ml_dtypes
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def scale(x, out, factor, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n).to(tl.float32) * factor, at < n)


@triton.jit
def scalars(out, pair, nothing, flag, wide, half: tl.float16, brain: tl.bfloat16, double: tl.float64):
    tl.static_assert(nothing is None)
    values = (tl.load(pair[0]), pair[1], flag, wide, half, brain, double)
    for n in tl.static_range(7):
        tl.store(out + n, values[n].to(tl.float64))


@triton.jit
def multiply(a, b, c, K: tl.constexpr):
    """The maps of A and B are made on the host, and that of C here."""
    row = tl.program_id(0) * 64
    sums = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 32):
        sums = tl.dot(a.load([row, k]), b.load([k, 0]), sums)
    tl.make_tensor_descriptor(c, [100, 64], [64, 1], [64, 64]).store([row, 0], sums)


@triton.jit
def square(x, SIDE: tl.constexpr):
    at = x + tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    tl.store(at, tl.dot(tl.load(at), tl.load(at + SIDE * SIDE)))


@triton.autotune(
    [triton.Config({"STEP": step}) for step in (9, 1, 2, 3)],
    [],
    prune_configs_by={"early_config_prune": lambda all, _, **__: all[1:]},
)
@triton.jit
def tuned(total, STEP: tl.constexpr):
    tl.static_assert(STEP != 1)
    tl.atomic_add(total, STEP)


class Triton(ExecutorTest):
    def test_a_launch_works_on_arrays_of_each_type(self):
        with warpstack.execute():
            for kind in [np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]:
                x, out = self.random.normal(size=1000).astype(kind), np.zeros(1000, np.float32)
                scale[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](
                    x, out, np.float32(2), n=np.int64(999), BLOCK=512
                )
                self.assert_same(out, [*(2 * x[:999].astype(np.float32)), 0])

    def test_kernels_are_specialised_on_alignment(self):
        x, out = np.arange(1025, dtype=np.float32), np.zeros(1024, np.float32)
        with warpstack.execute():
            for view, has_wide_loads in [(x[:-1], True), (x[1:], False)]:
                kernel = scale[(2,)](view, out, 1.0, 1024, BLOCK=512)
                self.assertEqual("ld.global.v4" in kernel.asm["ptx"], has_wide_loads)
                self.assert_same(out, view)

    def test_a_compiled_kernel_serves_later_blocks_and_no_other_place(self):
        x, before = np.ones(1024, np.float32), triton.JITFunction.run
        with warpstack.execute():
            kernel = scale.warmup(x, x, 2.0, 1024, BLOCK=512, grid=(1,))
            scale[(0,)](x, x, 2.0, 1024, BLOCK=512)
        for _ in range(2):
            with warpstack.execute():
                launch = kernel[(2, 1, 1)]
                launch(x, x, 2.0, 1024, 512)
        self.assertRaisesRegex(warpstack.ExecutionError, "only inside", launch, x, x, 2.0, 1024, 512, stream=0)
        self.assert_same(x, 4)
        self.assertIs(triton.JITFunction.run, before)

    def test_scalars_and_tuples_arrive(self):
        out = np.zeros(7)
        with warpstack.execute():
            scalars[(1,)](out, (np.int8([-5]), -6), None, True, 2**40, 0.1, 0.1, 0.1)
        self.assert_same(out, [-5, -6, 1, 2**40, float(np.float16(0.1)), float(ml_dtypes.bfloat16(0.1)), 0.1])

    def test_programs_of_several_ctas_are_clusters(self):
        x = np.ones(1024, np.float32)
        with warpstack.execute(self.trace):
            scale[(2,)](x, x, 3.0, 1024, BLOCK=512, num_ctas=2)
        self.assert_same(x, 3)
        self.assertEqual(warpstack.simulate(self.trace).kernels[0]["ctas"], 4)

    def test_descriptors_work_with_values_and_by_shape(self):
        a, b = (self.random.integers(-4, 4, shape).astype(np.float16) for shape in [(100, 96), (96, 64)])
        arrays, traces = [a, b, np.zeros((100, 64), np.float32)], []
        for left, right, out in [arrays, [warpstack.Shape(array.shape, array.dtype) for array in arrays]]:
            with warpstack.execute(self.trace, threads=1):
                maps = (
                    TensorDescriptor.from_tensor(left, [64, 32]),
                    TensorDescriptor(right, [96, 64], [64, 1], [32, 64]),
                )
                multiply[(2,)](*maps, out, 96)
            traces.append(self.trace.read_bytes())
        self.assert_same(arrays[2], a.astype(np.float32) @ b)
        self.assertEqual(*traces)

    def test_a_kernel_with_much_shared_memory_gets_the_largest_carveout_as_on_a_card(self):
        with warpstack.execute(self.trace):
            square[(1,)](warpstack.Shape((256, 128), "float16"), 128, num_warps=8)
        self.assertEqual(warpstack.simulate(self.trace).kernels[0]["shared_carveout_bytes"], 228 * 1024)

    def test_autotuning_runs_the_first_configuration_that_fits_once(self):
        total = np.zeros(1, np.int32)
        with warpstack.execute():
            with self.assertWarnsRegex(UserWarning, "tuned runs with .* STEP: 2") as caught:
                tuned[(1,)](total)
            with self.assert_fails("nothing can be timed"):
                triton.testing.do_bench(lambda: None)
        self.assertEqual((total[0], tuned.best_config.kwargs, tuned.cache), (2, {"STEP": 2}, {}))
        self.assertEqual(caught.filename, __file__)

    def test_the_example_checks_its_kernel_and_records_every_byte_of_its_weight(self):
        example = runpy.run_path(str(Path(__file__).parents[3] / "examples/matvec.py"))
        example["check"](8, 2048)
        example["record"](self.trace, 64, 2048)
        self.assertGreaterEqual(
            32 * warpstack.simulate(self.trace, cold=True).total["dram_read_sectors"], 64 * 2048 * 2
        )
