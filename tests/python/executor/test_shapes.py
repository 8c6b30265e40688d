"""Tensors that have only a shape."""

import numpy as np
import warpstack
from support import ExecutorTest, cubin
from warpstack import Shape


class Shapes(ExecutorTest):
    def test_the_trace_is_that_of_a_run_with_values(self):
        traces = []
        for make in [np.ones, Shape]:
            with warpstack.execute(self.trace, threads=1) as gpu:
                gpu.load(cubin()).saxpy[40, 256](10000, 2, make(10000, np.float32), make(10000, np.float32))
            traces.append(self.trace.read_bytes())
        self.assertEqual(*traces)

    def test_indices_with_values_reach_into_a_tensor_larger_than_the_host(self):
        self.open_gpu()
        self.kernels.strided_copy[1, 32](Shape((32, 2**35), "int32"), 2**35, Shape(32, "int32"))
        table, out = Shape(2**30, "float32"), Shape(2, "float32")
        self.kernels.gather[1, 2](np.int32([0, 2**30 - 1]), table, out)
        with self.assert_fails("out of bounds"):
            self.kernels.gather[1, 2](np.int32([0, 2**30]), table, out)

    def test_an_address_that_depends_on_missing_data_names_the_instruction(self):
        self.open_gpu()
        with self.assert_fails(r"kernel gather.*only a shape.*`LDG.*kernels\.cu:"):
            self.kernels.gather[1, 4](Shape(4, "int32"), np.ones(4, np.float32), Shape(4, "float32"))

    def test_a_missing_result_never_reaches_an_array(self):
        self.open_gpu()
        y = np.ones(4, np.float32)
        with self.assert_fails("give that tensor by its shape too"):
            self.kernels.saxpy[1, 4](4, 2, Shape(4, "float32"), y)
        self.assert_same(y, 1)

    def test_views_are_those_of_numpy(self):
        gpu, array, shape = self.enter(warpstack.execute()), np.zeros((5, 6, 7), np.int16), Shape((5, 6, 7), "int16")

        def layout(view, whole):
            view, whole = gpu.tensor(view), gpu.tensor(whole)
            return view.shape, view.stride(), view.is_contiguous(), view.data_ptr() - whole.data_ptr()

        for index in [np.s_[2], np.s_[-1, 1:], np.s_[::2, 3, 1:99], np.s_[:, ::-1]]:
            self.assertEqual(layout(shape[index], shape), layout(array[index], array))
            self.assertEqual(layout(shape.T[index], shape), layout(array.T[index], array))
        self.assertRaises(IndexError, shape.__getitem__, 5)

    def test_types_have_many_spellings_and_wrong_ones_are_refused(self):
        for spelling in ["float16", "fp16", np.float16, np.dtype("f2")]:
            self.assertEqual(repr(Shape([2, 3], spelling)), "Shape((2, 3), 'float16')")
        self.assertEqual([Shape(1, name).element_size() for name in ("bool", "bfloat16", "float8_e5m2")], [1, 2, 1])
        self.assertRaisesRegex(TypeError, "no element type 'float17'", Shape, 1, "float17")
        self.assertRaisesRegex(ValueError, "negative", Shape, (2, -1), "int8")
        self.assertRaises(TypeError, Shape, 1e9, "int8")
        with warpstack.execute():
            self.assertRaisesRegex(warpstack.ExecutionError, "no room", Shape(2**60, "int8").data_ptr)
