"""PyTorch's tensors on the CPU, and its meta tensors."""

import importlib.util
import unittest

import numpy as np
from support import ExecutorTest

if not importlib.util.find_spec("torch"):
    raise unittest.SkipTest("needs PyTorch")

import torch


class Torch(ExecutorTest):
    def setUp(self):
        super().setUp()
        self.open_gpu()

    def test_a_kernel_works_on_views_of_a_tensor(self):
        x, y = torch.arange(8.0, requires_grad=True), torch.ones(2, 4)
        self.kernels.saxpy[1, 4](4, 2, x[4:], y[1])
        self.assertEqual(y.tolist(), [[1] * 4, [9, 11, 13, 15]])

    def test_memory_that_numpy_shares_has_one_address(self):
        tensor, array = torch.zeros(8), np.zeros(8)
        for whole, part in [(tensor, tensor[2:].numpy()), (array, torch.from_numpy(array[1:]))]:
            self.assertEqual(self.gpu.tensor(whole).data_ptr() + 8, self.gpu.tensor(part).data_ptr())

    def test_a_tensor_that_was_resized_is_found_again(self):
        total = torch.zeros(1, dtype=torch.int32)
        table = np.array([self.gpu.tensor(total).data_ptr()])
        total.resize_(2**20)
        with self.assert_fails("out of bounds"):
            self.kernels.fill_through[1, 1](table, 9)
        self.kernels.count[1, 3](total)
        self.assertEqual(total[0], 3)

    def test_a_meta_tensor_has_only_a_shape(self):
        x = torch.empty(2**36, device="meta")
        self.assertEqual(self.gpu.tensor(x[4:]).data_ptr(), self.gpu.tensor(x).data_ptr() + 16)
        self.kernels.saxpy[1, 4](4, 2, x[-4:], x)
        with self.assert_fails("by its shape too"):
            self.kernels.saxpy[1, 4](4, 2, x, torch.ones(4))
