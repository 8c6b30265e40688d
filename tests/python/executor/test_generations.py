"""Triton's matrix products, compiled for Ampere, Ada and Blackwell, executed and then simulated."""

import importlib.util
import unittest

import numpy as np
import warpstack
from support import ExecutorTest

if not all(map(importlib.util.find_spec, ["triton", "ml_dtypes"])):
    raise unittest.SkipTest("needs Triton and ml_dtypes")

import ml_dtypes
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

M, N, K = 256, 128, 256


@triton.jit
def product(a, b, c, depth, ROWS: tl.constexpr, N: tl.constexpr):
    rows, columns, steps = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, N), tl.arange(0, 64)
    sums = tl.zeros((ROWS, N), c.dtype.element_ty)
    for k in range(0, depth, 64):
        left, right = tl.load(a + rows * depth + k + steps), tl.load(b + (k + steps[:, None]) * N + columns)
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
    tl.store(c + rows * N + columns, sums)


@triton.jit
def product_of_tiles(a, b, c, depth, SPECIALISES: tl.constexpr):
    row = tl.program_id(0) * 128
    sums = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, depth, 64, warp_specialize=SPECIALISES):
        sums = tl.dot(a.load([row, k]), b.load([0, k]).T, sums)
    c.store([row, 0], sums)


@triton.jit
def scaled_product(
    a, a_scales, b, b_scales, c, depth, FORMAT: tl.constexpr, PER_BYTE: tl.constexpr, BLOCK: tl.constexpr
):
    rows, columns = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None], tl.arange(0, 128)[:, None]
    sums = tl.zeros((128, 128), tl.float32)
    for k in range(0, depth, 128):
        at, blocks = k // PER_BYTE + tl.arange(0, 128 // PER_BYTE), k // BLOCK + tl.arange(0, 128 // BLOCK)
        left, right = tl.load(a + rows * (depth // PER_BYTE) + at), tl.load(b + columns * (depth // PER_BYTE) + at)
        left_scales = tl.load(a_scales + rows * (depth // BLOCK) + blocks)
        right_scales = tl.load(b_scales + columns * (depth // BLOCK) + blocks)
        sums = tl.dot_scaled(left, left_scales, FORMAT, right.T, right_scales, FORMAT, sums)
    tl.store(c + rows * 128 + columns.T, sums)


class Generations(ExecutorTest):
    def whole_numbers(self, shape, kind):
        return self.random.integers(-4, 4, shape).astype(kind)

    def check_time(self, gpu):
        """The trace runs on its own machine by default, with every multiply-add counted once."""
        result = warpstack.simulate(self.trace)
        self.assertEqual(result.total["tensor_flops"], 2 * M * N * K)
        self.assertEqual(result.total["cycles"], warpstack.simulate(self.trace, gpu=gpu).total["cycles"])

    def check_product(self, gpu, kind, instruction, rows=128):
        a, b = self.whole_numbers((M, K), kind), self.whole_numbers((K, N), kind)
        c = np.zeros((M, N), np.int32 if kind == np.int8 else np.float32)
        traces = []
        for arrays in [(a, b, c), [warpstack.Shape(array.shape, array.dtype) for array in (a, b, c)]]:
            with warpstack.execute(self.trace, gpu, threads=1):
                kernel = product[(M // rows,)](*arrays, K, rows, N, num_stages=2)
            traces.append(self.trace.read_bytes())
        self.assertIn(instruction, kernel.asm["ptx"])
        self.assert_same(c, a.astype(np.float32) @ b.astype(np.float32))
        self.assertEqual(*traces)
        self.check_time(gpu)

    def check_tiles(self, gpu, specialises=False):
        a, b = self.whole_numbers((M, K), np.float16), self.whole_numbers((N, K), np.float16)
        c = np.zeros((M, N), np.float32)
        with warpstack.execute(self.trace, gpu):
            maps = [
                TensorDescriptor.from_tensor(x, box) for x, box in [(a, [128, 64]), (b, [128, 64]), (c, [128, 128])]
            ]
            product_of_tiles[(M // 128,)](*maps, K, specialises, num_stages=2)
        self.assert_same(c, a.astype(np.float32) @ b.T)
        self.check_time(gpu)

    def check_scaled(self, gpu, kind, scale_kind, block):
        a, b = (self.random.normal(0, 2, (rows, K)).astype(kind) for rows in (M, N))
        scales = [(2.0 ** self.random.integers(-2, 2, (rows, K // block))).astype(scale_kind) for rows in (M, N)]
        left, right = (x.astype(np.float64) * s.astype(np.float64).repeat(block, 1) for x, s in zip((a, b), scales))
        c = np.zeros((M, N), np.float32)
        is_narrow = kind == ml_dtypes.float4_e2m1fn
        if is_narrow:
            a, b = (x.view(np.uint8)[:, ::2] | x.view(np.uint8)[:, 1::2] << 4 for x in (a, b))
        if scale_kind == ml_dtypes.float8_e8m0fnu:
            scales = [x.view(np.uint8) for x in scales]
        with warpstack.execute(self.trace, gpu):
            how = ("e2m1", 2) if is_narrow else ("e4m3", 1)
            kernel = scaled_product[(M // 128,)](a, scales[0], b, scales[1], c, K, *how, block, num_stages=2)
        self.assertIn("block_scale", kernel.asm["ptx"])
        np.testing.assert_allclose(c, left @ right.T, atol=1e-3)
        self.check_time(gpu)

    def test_ampere_copies_asynchronously_and_multiplies_in_warps(self):
        self.check_product("a100", np.float16, "cp.async.cg")

    def test_ampere_reads_descriptors_without_tma(self):
        self.check_tiles("a100")

    def test_ada_multiplies_fp8(self):
        self.check_product("l40s", ml_dtypes.float8_e4m3fn, "f32.e4m3.e4m3.f32")

    def test_blackwell_multiplies_into_tensor_memory(self):
        self.check_product("b200", ml_dtypes.bfloat16, "kind::f16")
        self.check_product("b200", np.float32, "kind::tf32", rows=64)

    def test_blackwell_specialises_its_warps(self):
        self.check_tiles("b200", specialises=True)

    def test_blackwell_scales_blocks_of_fp4(self):
        for gpu in ["b200", "rtx5090"]:
            self.check_scaled(gpu, ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, 16)

    def test_a_machine_refuses_code_that_needs_a_unit_that_it_lacks(self):
        self.check_product("b200", ml_dtypes.bfloat16, "kind::f16")
        with self.assertRaisesRegex(warpstack.SimulationError, "instruction UTC.* h100 .* has no tensor memory"):
            warpstack.simulate(self.trace, gpu="h100")
