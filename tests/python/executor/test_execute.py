"""The `execute` block and its trace."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import warpstack
from support import ExecutorTest, cubin, python

WITHOUT_OTHER_PACKAGES = """
import sys
sys.modules.update(numpy=None, triton=None, torch=None)
import warpstack
with warpstack.execute() as gpu:
    kernels = gpu.load(sys.argv[1])
    print("before")
    kernels.greet[1, 1](7)
    kernels.count[1, 1](warpstack.Shape(1, "int32"))
    print("after")
"""

INTERRUPTED = """
import os, signal, sys, threading, time
import numpy, warpstack
signal.signal(signal.SIGINT, signal.default_int_handler)
started, total = numpy.zeros(1, "int32"), numpy.zeros(1, "int32")
def press_ctrl_c():
    while not started[0]:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=press_ctrl_c, daemon=True).start()
with warpstack.execute(sys.argv[2]) as gpu:
    kernels = gpu.load(sys.argv[1])
    kernels.count[1, 1](total)
    try:
        kernels.forever[1, 1](started)
    finally:
        kernels.count[1, 2](total)
        print(total[0])
"""


class Execute(ExecutorTest):
    def test_the_trace_has_the_kernels_their_layers_and_the_names_of_tensors(self):
        x, y = np.ones(4096, np.float32), np.ones(4096, np.float32)
        with warpstack.execute(self.trace, gpu="h200") as gpu:
            saxpy = gpu.load(cubin()).saxpy[16, 256]
            gpu.tensor(x[:1024], name="weights")
            with gpu.layer("first"):
                saxpy(4096, 1, x, y)
            saxpy(4096, 1, x, y)
        result = warpstack.simulate(self.trace, flash="nominal", place="weights")
        self.assertEqual([kernel["layer"] for kernel in result.kernels], ["first", ""])
        self.assertEqual(result.json["gpu"]["name"], gpu.name)
        self.assertEqual([(one["name"], one["bytes"]) for one in result.json["flash"]["placed"]], [("weights", 4096)])

    def test_kernels_that_are_not_chosen_still_run(self):
        total = np.zeros(1, np.int32)
        with warpstack.execute(self.trace, kernels="2") as gpu:
            kernels = gpu.load(cubin())
            for ctas in (1, 2, 4):
                kernels.count[ctas, 1](total)
        self.assertEqual([kernel["id"] for kernel in warpstack.simulate(self.trace).kernels], [2])
        self.assert_same(total, [7])

    def test_the_gpu_has_the_size_of_its_machine(self):
        with warpstack.execute(set={"gpc_sizes": [16, 18]}) as gpu:
            self.assertEqual(gpu.sms, 34)

    def test_a_block_that_runs_no_kernel_leaves_an_older_trace(self):
        self.trace.write_text("older")
        for options, cause in [({}, "no kernel"), ({"gpu": "h1000"}, "h1000"), ({"set": {"sm.clok": 1}}, "sm.clock")]:
            with self.assert_fails(cause), warpstack.execute(self.trace, **options):
                pass
        with self.assert_fails("cannot write"), warpstack.execute(self.folder / "absent/run.wst"):
            pass
        self.assertEqual([file.read_text() for file in self.folder.iterdir()], ["older"])

    def test_a_gpu_cannot_be_used_outside_its_block(self):
        x = np.zeros(1, np.int32)
        with warpstack.execute() as gpu:
            count, tensor = gpu.load(cubin()).count[1, 1], gpu.tensor(x)
            with self.assert_fails("another"), warpstack.execute():
                pass
            count(tensor)
        self.assertRaisesRegex(warpstack.ExecutionError, "only inside", tensor.data_ptr)
        with warpstack.execute(), self.assert_fails("has ended"):
            count(x)
        self.assert_same(x, [1])

    def test_threads_take_turns(self):
        self.open_gpu()
        total = np.zeros(1, np.int32)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: self.kernels.count[4, 32](total), range(20)))
        self.assert_same(total, [20 * 4 * 32])

    def test_ctrl_c_ends_a_kernel_and_keeps_the_others(self):
        command = python(INTERRUPTED, self.cubin_file(), self.trace)
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        self.assertEqual((done.stdout, done.stderr.splitlines()[-1]), ("3\n", "KeyboardInterrupt"))
        self.assertEqual([kernel["id"] for kernel in warpstack.simulate(self.trace, kernel="count*").kernels], [1, 3])

    def test_it_needs_no_other_package_and_prints_in_order(self):
        printed = subprocess.check_output(python(WITHOUT_OTHER_PACKAGES, self.cubin_file()), text=True)
        self.assertEqual(printed, "before\nkernel 7\nafter\n")

    def test_cubins_run_beside_a_triton_that_is_too_old(self):
        total = np.zeros(1, np.int32)
        self.enter(mock.patch.dict("sys.modules", triton=mock.Mock(__version__="3.2.0", __spec__=mock.Mock())))
        with self.assertWarnsRegex(UserWarning, "3.5 or later, and this is 3.2.0"), warpstack.execute() as gpu:
            gpu.load(cubin()).count[1, 1](total)
        self.assert_same(total, [1])

    def test_an_old_processor_is_refused(self):
        with (
            mock.patch("platform.machine", return_value="x86_64"),
            mock.patch.object(Path, "read_text", return_value="flags : sse2 avx f16c bmi1 bmi2 fma4"),
            self.assert_fails("this one lacks AVX2, FMA$"),
            warpstack.execute(),
        ):
            pass
