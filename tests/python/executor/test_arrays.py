"""How arrays become the GPU's memory."""

import weakref

import numpy as np
from support import ExecutorTest


class Arrays(ExecutorTest):
    def setUp(self):
        super().setUp()
        self.open_gpu()

    def address(self, array):
        return self.gpu.tensor(array).data_ptr()

    def test_an_array_and_its_views_keep_one_aligned_place(self):
        x = np.zeros((8, 8), np.int32)
        late = self.address(x[4:, 1:])
        self.kernels.count[1, 1](x)
        self.assertEqual(self.address(x) % 512, 0)
        self.assertEqual(late, self.address(x) + 4 * 33)
        window = np.lib.stride_tricks.sliding_window_view(x[1], 2)
        self.assertEqual(
            [self.address(one) for one in (window, np.asarray(memoryview(x[1])))], [self.address(x) + 32] * 2
        )

    def test_overlapping_views_alias_as_on_the_host(self):
        x = np.arange(40, dtype=np.int32)
        self.kernels.strided_copy[1, 32](x[:32], 1, x[8:])
        self.assert_same(x, [*range(8), *range(32)])

    def test_arrays_over_one_buffer_share_its_place(self):
        buffer = bytearray(64)
        whole, part = np.frombuffer(buffer, np.int32), np.frombuffer(buffer, np.int32, offset=16)
        first = self.address(whole)
        self.assertEqual(self.address(part), first + 16)
        del whole
        self.kernels.count[1, 3](part)
        self.assertEqual((buffer[16], self.address(part)), (3, first + 16))

    def test_a_buffer_that_is_not_aligned_on_the_host_is_on_the_gpu(self):
        x = np.frombuffer(bytearray(257), np.int32, offset=1)
        self.kernels.strided_copy[1, 64](np.arange(64, dtype=np.int32), 1, x)
        self.kernels.count[2, 32](x)
        self.assert_same(x, [64, *range(1, 64)])

    def test_a_view_that_is_not_contiguous_is_not_copied(self):
        x, out = np.arange(64, dtype=np.int32).reshape(8, 8), np.zeros(8, np.int32)
        for view in [x[:, 3], x[::-1, 2], x.T[5], np.broadcast_to(x[1, 1:2], 8)]:
            self.kernels.strided_copy[1, 8](view, self.gpu.tensor(view).stride(0), out)
            self.assert_same(out, view)

    def test_an_access_outside_an_array_names_its_place_and_the_gpu_goes_on(self):
        x = np.zeros(31, np.int32)
        with self.assert_fails(r"(?s)strided_copy.*out of bounds.*kernels\.cu"):
            self.kernels.strided_copy[1, 32](x, 0, x)
        with self.assert_fails("out of bounds"):
            self.kernels.count[1, 1](x[:0])
        self.kernels.count[1, 5](x)
        self.assertEqual(x[0], 5)

    def test_an_array_that_is_read_only_can_be_read_and_not_written(self):
        file = self.folder / "data"
        np.arange(32, dtype=np.int32).tofile(file)
        mapped, out = np.memmap(file, np.int32, "r"), np.zeros(32, np.int32)
        self.kernels.strided_copy[1, 32](mapped, 1, out)
        frozen = out.view()
        frozen.flags.writeable = False
        for array in [mapped, frozen]:
            with self.assert_fails("read-only"):
                self.kernels.strided_copy[1, 32](array, 0, array)
            with self.assert_fails("read-only"):
                self.kernels.count[1, 1](array)
            with self.assert_fails("read-only"):
                self.kernels.store_tile[1, 32](self.gpu.tensor_map(array.reshape(4, 8), (4, 8)), 0, 1)
            self.assert_same(array, range(32))
        self.kernels.strided_copy[1, 32](frozen[7:], 0, out)
        self.assert_same(out, 7)

    def test_a_table_of_pointers_leads_to_arrays_until_they_are_freed(self):
        arrays = [np.zeros(4, np.int32) for _ in range(2)]
        table = np.array([self.address(array) for array in arrays])
        self.kernels.fill_through[2, 4](table, 9)
        self.assert_same(arrays, 9)
        freed = weakref.ref(arrays.pop())
        self.assertIsNone(freed())
        with self.assert_fails("out of bounds"):
            self.kernels.fill_through[2, 4](table, 9)

    def test_a_new_array_never_takes_the_place_of_a_freed_one(self):
        self.assertEqual(len({self.address(np.zeros(4)) for _ in range(20)}), 20)
