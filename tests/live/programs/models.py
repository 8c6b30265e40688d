"""Usage: models.py CASE [KEY=VALUE]...

PyTorch programs for scripts/check_live.py. Each prints lines of JSON.
"""

import collections
import ctypes
import fcntl
import itertools
import json
import multiprocessing
import os
import sys
import time

import warpstack.live

INSTANT = {
    "timing.read": 0,
    "timing.ready": 0,
    "command.read": 0,
    "channel.rate": 1e9,
    "queue.bandwidth_cap": 1e9,
    "front_end.latency": 0,
}
# Each profile with front_end.staggered. Without that, a few nanoseconds between SMs decide the time on `nominal`.
FLASHES_AGAINST_SIM = (("nominal", False), ("nominal", True), ("ocp-grade2", False))
STARTED = time.monotonic()


def say(**members):
    print(json.dumps({"at_s": round(time.monotonic() - STARTED, 1), **members}), flush=True)


def import_torch(lock=fcntl.LOCK_EX):
    """Importing takes long and needs no GPU, so the wait for this program's turn comes after it."""
    import torch
    import torch.nn.attention

    fcntl.flock(os.open("gpu.lock", os.O_CREAT | os.O_RDWR), lock)
    return torch


class KernelTimes:
    """Sums the GPU's time by kernel, from CUPTI's activity records. PyTorch's profiler cannot run beside warpstack."""

    CONCURRENT_KERNEL, START, END, NAME = 10, 16, 24, 104

    def __init__(self):
        self.cupti = ctypes.CDLL(os.environ.get("WARPSTACK_CUPTI", "libcupti.so.13"))
        self.times, self.buffers = collections.Counter(), []
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        self.callbacks = (
            ctypes.CFUNCTYPE(None, ctypes.POINTER(pointer), ctypes.POINTER(size), ctypes.POINTER(size))(self.lend),
            ctypes.CFUNCTYPE(None, pointer, ctypes.c_uint32, pointer, size, size)(self.read),
        )
        self.cupti.cuptiActivityRegisterCallbacks(*self.callbacks)

    def lend(self, address, size, most_records):
        self.buffers.append((ctypes.c_uint64 * (1 << 20))())
        address[0], size[0], most_records[0] = ctypes.addressof(self.buffers[-1]), 8 << 20, 0

    def read(self, context, stream, address, size, used):
        record = ctypes.c_void_p()
        while (
            self.cupti.cuptiActivityGetNextRecord(ctypes.c_void_p(address), ctypes.c_size_t(used), ctypes.byref(record))
            == 0
        ):
            start, end = (ctypes.c_uint64.from_address(record.value + at).value for at in (self.START, self.END))
            self.times[ctypes.c_char_p.from_address(record.value + self.NAME).value.decode()[:100]] += end - start

    def of(self, work):
        """What `work` returns, and its kernels' nanoseconds."""
        import torch

        torch.cuda.synchronize()
        self.times = collections.Counter()
        self.cupti.cuptiActivityEnable(self.CONCURRENT_KERNEL)
        result = work()
        torch.cuda.synchronize()
        self.cupti.cuptiActivityFlushAll(1)
        self.cupti.cuptiActivityDisable(self.CONCURRENT_KERNEL)
        return result, self.times


def new_llama(layers, vocabulary=128256, hidden=2048, inner=8192, heads=32, kv_heads=8):
    """With 16 layers, it has the shape of Llama 3.2 1B, and an output layer of its own."""
    import torch
    from torch import nn
    from torch.nn import functional

    size = hidden // heads

    def linear(inputs, outputs):
        return nn.Linear(inputs, outputs, bias=False)

    def rotated(x, turns):
        return x * turns[0] + torch.cat((-x[..., size // 2 :], x[..., : size // 2]), -1) * turns[1]

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.norms = nn.ModuleList(nn.RMSNorm(hidden) for _ in range(2))
            self.attention = nn.ModuleList(linear(hidden, n * size) for n in (heads, kv_heads, kv_heads, heads))
            self.mlp = nn.ModuleList([linear(hidden, inner), linear(hidden, inner), linear(inner, hidden)])

        def forward(self, x, turns, cache):
            y = self.norms[0](x)
            q, k, v = (part(y).view(1, x.shape[1], -1, size).transpose(1, 2) for part in self.attention[:3])
            cache[:] = [torch.cat(pair, 2) for pair in zip(cache, (rotated(k, turns), v))] or [rotated(k, turns), v]
            with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
                y = functional.scaled_dot_product_attention(
                    rotated(q, turns), *cache, is_causal=x.shape[1] > 1, enable_gqa=True
                )
            x = x + self.attention[3](y.transpose(1, 2).flatten(2))
            y = self.norms[1](x)
            return x + self.mlp[2](functional.silu(self.mlp[0](y)) * self.mlp[1](y))

    class Llama(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = nn.Embedding(vocabulary, hidden)
            self.layers = nn.ModuleList(Layer() for _ in range(layers))
            self.norm, self.head = nn.RMSNorm(hidden), linear(hidden, vocabulary)
            rates = 5e5 ** -(torch.arange(size // 2, dtype=torch.float32) * 2 / size)
            angles = (torch.arange(1024, dtype=torch.float32)[:, None] * rates).repeat(1, 2)
            self.turns = torch.stack((angles.cos(), angles.sin())).bfloat16()
            self.prompt = torch.randint(vocabulary, (1, 128))

        @torch.no_grad()
        def generate(self, count):
            tokens, position, caches, made = self.prompt, 0, [[] for _ in self.layers], []
            for _ in range(count):
                x = self.embedding(tokens)
                for layer, cache in zip(self.layers, caches):
                    x = layer(x, self.turns[:, position : position + tokens.shape[1]], cache)
                position += tokens.shape[1]
                tokens = self.head(self.norm(x[:, -1:])).argmax(-1)
                made.append(tokens)
            return [token.item() for token in made]

    torch.manual_seed(0)
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        return Llama()


def compare(name, work, place, weight_bytes, profiles):
    """Times `work` natively, and then with its weights in each flash."""
    timer = KernelTimes()
    work()
    expected, native = timer.of(work)
    say(name=name, flash="none", native_ns=native.total(), kernels=dict(native))
    for flash, options in profiles.items():
        with warpstack.live.start(timeout=2, **options):
            place()
            work()
            before = warpstack.live.report()
            result, times = timer.of(work)
            report = warpstack.live.report()
        say(
            name=name,
            flash=flash,
            same=result == expected,
            native_ns=native.total(),
            live_ns=times.total(),
            weight_bytes=weight_bytes,
            read_bytes=report["read_bytes"] - before["read_bytes"],
            kernels={kernel: [native[kernel], ns] for kernel, ns in times.most_common()},
            report=report,
        )


def llama(layers="16", hidden="2048", inner="8192", tokens="8"):
    import_torch()
    model, count = new_llama(int(layers), hidden=int(hidden), inner=int(inner)), int(tokens)
    say(name="llama", parameters=sum(weight.numel() for weight in model.parameters()))
    # Every token reads all weights but the embedding.
    weight_bytes = count * sum(weight.nbytes for name, weight in model.named_parameters() if "embedding" not in name)
    profiles = {"instant": {"overrides": INSTANT}, "nominal": {}, "ocp-grade2": {"profile": "ocp-grade2"}}
    compare("llama", lambda: model.generate(count), lambda: warpstack.live.place(model), weight_bytes, profiles)


def offloaded(file="weights.bin"):
    torch = import_torch(fcntl.LOCK_SH)
    model = new_llama(8, vocabulary=8192)
    weight = torch.nn.Parameter(torch.randn(14336, 4096, device="cuda"), requires_grad=False)
    inputs = [torch.randn(rows, 4096, device="cuda") for rows in (1, 64, 512)]
    # The second is one matrix, which each of three kernels of cuBLAS reads as a whole.
    for name, target, weight_bytes, work in (
        ("a Llama", model, sum(one.nbytes for one in model.parameters()), lambda: model.generate(4)),
        (
            "GEMMs",
            [weight],
            weight.nbytes,
            lambda: [(x @ weight.T).cpu().view(torch.uint8).numpy().tobytes() for x in inputs],
        ),
    ):
        expected = work()
        with warpstack.live.start(overrides={"front_end.cache": weight_bytes // 4 // 2**20}):
            warpstack.live.offload(target, file)
            os.remove(file)
            say(name=name, same=work() == expected, weight_bytes=weight_bytes, report=warpstack.live.report())


def against_sim():
    """Decode GEMMs and a decode step on weights that have not been read, traced and run live, for `sim --flash`."""
    torch = import_torch()
    timer = KernelTimes()

    def measure(name, work, weights, buffers=(None,)):
        work()
        with warpstack.trace(f"{name}.wst"):
            for number, weight in enumerate(weights):
                warpstack.name_tensor(f"weights.{number}", weight)
            work()
        # This empties L2.
        torch.zeros(1 << 28, dtype=torch.uint8, device="cuda").sum()
        native = timer.of(work)[1].total()
        for (profile, staggered), buffer in itertools.product(FLASHES_AGAINST_SIM, buffers):
            overrides = {"front_end.staggered": staggered} | ({} if buffer is None else {"front_end.buffer": buffer})
            with warpstack.live.start(profile, overrides=overrides, mode="lines"):
                warpstack.live.place(weights)
                work()
                warpstack.live.flush()
                say(name=name, native_ns=native, report=warpstack.live.report())

    for rows, columns, buffers in ((8192, 2048, (None,)), (14336, 4096, (None, 128))):
        weight = torch.randn(rows, columns, device="cuda", dtype=torch.bfloat16)
        x = torch.randn(1, columns, device="cuda", dtype=torch.bfloat16)
        measure(f"gemm_{rows}x{columns}", lambda x=x, weight=weight: x @ weight.T, [weight], buffers)
    model = new_llama(1, vocabulary=8192)
    model.prompt = model.prompt[:, :1]
    measure("decode_step", lambda: model.generate(1), [weight.data for weight in model.parameters()])


def attention():
    """cuDNN's attention, whose warps trade registers, with its keys and values in flash."""
    torch = import_torch()
    # They are larger than the filter, so the timed run reads them again.
    q, k, v = (torch.randn(8, 32, length, 128, device="cuda", dtype=torch.bfloat16) for length in (128, 4096, 4096))

    def work():
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION):
            out = torch.nn.functional.scaled_dot_product_attention(q, k, v)
        return hash(out.cpu().view(torch.int16).numpy().tobytes())

    compare("attention", work, lambda: warpstack.live.place([k, v]), k.nbytes + v.nbytes, {"nominal": {}})


def libraries():
    """The tracer's PyTorch cases, each with all its inputs in flash."""
    sys.path.append(os.path.join(os.path.dirname(__file__), "../../instrument/programs"))
    torch = import_torch(fcntl.LOCK_SH)
    from torch_cases import CASES, ORDER_DEPENDENT

    for name, make in CASES.items():
        function, *inputs = make()
        expected = function(*(tensor.clone() for tensor in inputs))
        with warpstack.live.start(timeout=2):
            warpstack.live.place(inputs)
            result = function(*inputs)
            torch.cuda.synchronize()
            report = warpstack.live.report()
        same = (
            torch.allclose(result, expected, 1e-4, 1e-2) if name in ORDER_DEPENDENT else torch.equal(result, expected)
        )
        say(name=name, same=same, input_bytes=sum(tensor.nbytes for tensor in inputs), report=report)


def experts_in_worker():
    from experts import experts_times

    torch = import_torch()
    torch.manual_seed(0)
    experts, tokens, hidden, inner = 32, 16, 2048, 4096
    weights = torch.randn(experts, inner, hidden, device="cuda", dtype=torch.bfloat16)
    x = torch.randn(experts * tokens, hidden, device="cuda", dtype=torch.bfloat16)
    chosen = torch.randperm(experts, device="cuda", dtype=torch.int32)
    out = torch.empty(experts * tokens, inner, device="cuda", dtype=torch.bfloat16)
    zeros = torch.zeros_like(out)

    def launch():
        experts_times[(experts, inner // 64)](x, weights, chosen, out, hidden, inner, tokens, 64, 128, num_stages=4)

    launch()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()

    def work():
        out.copy_(zeros)
        graph.replay()
        return hash(out.cpu().view(torch.int16).numpy().tobytes())

    profiles = {"instant": {"overrides": INSTANT}, "nominal": {}}
    compare("experts", work, lambda: warpstack.live.place(weights), weights.nbytes, profiles)


def experts():
    worker = multiprocessing.get_context("spawn").Process(target=experts_in_worker)
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)


if __name__ == "__main__":
    cases = (llama, offloaded, against_sim, attention, libraries, experts)
    case = {function.__name__: function for function in cases}[sys.argv[1]]
    case(**dict(word.split("=", 1) for word in sys.argv[2:]))
