"""Loading machine code, and the arguments of its kernels."""

import struct

import numpy as np
import warpstack
from support import ExecutorTest, cubin


class Cubins(ExecutorTest):
    def setUp(self):
        super().setUp()
        self.open_gpu()

    def test_a_kernel_from_a_file_changes_its_array(self):
        x, y = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
        self.gpu.load(self.cubin_file()).saxpy[4, 256](999, 2, x, y)
        self.assert_same(y, [*(1 + 2 * x[:999]), 1])

    def test_a_file_that_cannot_run_is_refused_with_its_name(self):
        file = self.folder / "bad.cubin"
        with self.assert_fails("bad.cubin: cannot read: No such file"):
            self.gpu.load(file)
        for content, cause in [
            (b"", "no kernel .* -arch=sm_90a"),
            (b"// PTX\n" * 9, "not a cubin"),
            (cubin()[:999], ""),
        ]:
            file.write_bytes(content)
            with self.assert_fails(f"bad.cubin: .*{cause}"):
                self.gpu.load(file)

    def test_kernels_are_found_by_the_names_in_their_source(self):
        for name in ["fill<short>", "tools::fill<short>", "_ZN5tools4fillIsEEvPT_S1_"]:
            out = np.zeros(2, np.int16)
            self.kernels[name][1, 2](out, -3)
            self.assert_same(out, [-3, -3])
        with self.assertRaisesRegex(AttributeError, "several kernels are called fill; .*fill<double>"):
            self.kernels.fill
        with self.assertRaisesRegex(KeyError, r"no kernel is called saxby; .*saxpy\(int"):
            self.kernels["saxby"]

    def test_scalars_and_structures_take_the_sizes_of_their_parameters(self):
        record = np.array((0.5, -7), [("scale", "f4"), ("shift", "i4")])[()]
        for affine in [record, struct.pack("fi", 0.5, -7)]:
            out = np.zeros(6)
            self.kernels.scalars[1, 1](65, 0.1, affine, 1.5, -(2**40), out)
            self.assert_same(out, [65, 0.1, 0.5, -7, 1.5, -(2**40)])

    def test_a_mangled_name_gives_numbers_their_types(self):
        out = np.zeros(1)
        for value in [3, np.int64(4), np.float32(5)]:
            self.kernels["fill<double>"][1, 1](out, value)
            self.assert_same(out, [value])

    def test_wrong_arguments_are_refused_before_the_launch(self):
        x = np.ones(4, np.float32)
        for arguments, error, cause in [
            ((4, 1.0, x), TypeError, "takes 4 arguments, and got 3"),
            ((4.0, 1.0, x, x), TypeError, "argument 1 of saxpy.*float 4.0"),
            ((2**32, 1.0, x, x), OverflowError, "argument 1 .* does not fit in 4 bytes"),
            ((4, x, x, x), TypeError, "argument 2 .* takes a number, and got a tensor"),
            ((4, 1.0, np.ones(4), x), TypeError, "argument 3 .* tensor of float32, and got one of float64"),
            ((4, 1.0, [1.0], x), TypeError, "argument 3 .* got list"),
            ((4, 1.0, x.astype(">f4"), x), TypeError, "big-endian"),
            ((4, 1.0, x.astype(object), x), TypeError, "Python objects"),
        ]:
            self.assertRaisesRegex(error, cause, self.kernels.saxpy[1, 4], *arguments)
        self.assertRaisesRegex(TypeError, "takes 4 bytes, and got 8", self.kernels.fill_through[1, 1], x, np.int64(1))
        self.assert_same(x, 1)

    def test_a_launch_that_no_gpu_takes_is_refused(self):
        total = np.zeros(1, np.int32)
        with self.assert_fails("count cannot be launched: no GPU takes a block of 2048"):
            self.kernels.count[1, 2048](total)
        with self.assert_fails("must run at once"):
            self.kernels.count[10**6, 32](total, cooperative=True)
        with self.assertRaisesRegex(ValueError, "no GPU takes a grid of -1"):
            self.kernels.count[-1, 1]
        self.assertRaisesRegex(TypeError, "needs a grid and a block", self.kernels.count, total)
        self.kernels.count[(2, 3), (4, 5, 2)](total)
        self.assert_same(total, [240])

    def test_a_launch_has_shared_memory_and_clusters(self):
        data, ranks = np.arange(64, dtype=np.int32), np.zeros(8, np.uint32)
        self.kernels.reverse[1, 64, data.nbytes](data)
        self.assert_same(data, np.arange(64)[::-1])
        with self.assert_fails("shared memory"):
            self.kernels.reverse[1, 64](data)
        self.kernels.cluster_ranks[8, 1](ranks, cluster=4)
        self.assert_same(ranks, [0, 1, 2, 3] * 2)

    def test_variables_can_be_read_and_written(self):
        out = np.zeros(4, np.float32)
        self.kernels.write_variable("weights", np.float32([5, 6, 7, 8]))
        self.kernels.weigh[1, 4](out)
        self.assert_same(out, [5, 6, 7, 8])
        self.assertEqual(self.kernels.read_variable("launches"), struct.pack("i", 1))
        self.assertRaisesRegex(
            TypeError, "takes 16 bytes, and got 32", self.kernels.write_variable, "weights", np.ones(4)
        )
        with self.assert_fails("no variable weight"):
            self.kernels.read_variable("weight")

    def test_a_tensor_map_clips_a_tile_to_its_view(self):
        whole, expected = np.zeros((6, 32), np.int32), np.zeros((6, 32), np.int32)
        self.kernels.store_tile[1, 32](self.gpu.tensor_map(whole[:4, :12], (4, 8)), 8, 2)
        expected[2:4, 8:12] = np.arange(32).reshape(4, 8)[:2, :4]
        self.assert_same(whole, expected)
        self.assertRaisesRegex(ValueError, "last axis", self.gpu.tensor_map, whole.T, (4, 4))
        self.assertRaisesRegex(warpstack.ExecutionError, "multiple of 16", self.gpu.tensor_map, whole[:, 1:], (4, 8))
