"""The Python package without a GPU. scripts/check_tracer.py runs it with PyTorch on one."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import warpstack
from warpstack import _caches, _engines, _fake_collectives, _layers, _owners, _probe, _tensors


class Storage:
    pass


class Cache:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def update(self, keys):
        self.layers[0].keys = keys


def tensor(address, shape=(4,), strides=(1,), on_gpu=True):
    storage = Storage()
    return SimpleNamespace(
        untyped_storage=lambda: storage,
        data_ptr=lambda: address,
        shape=shape,
        stride=lambda: strides,
        numel=lambda: min(shape),
        element_size=lambda: 2,
        is_cuda=on_gpu,
        is_sparse=False,
    )


def module(parameters=(), **children):
    """Like a torch.nn.Module with these parameters and children."""

    def named_modules(prefix="", **_):
        yield prefix, made
        for name, child in children.items():
            yield from child.named_modules(f"{prefix}.{name}".lstrip("."))

    made = SimpleNamespace(
        _modules=children,
        named_modules=named_modules,
        named_parameters=lambda recurse: dict(parameters).items(),
        named_buffers=lambda recurse: (),
    )
    return made


class Package(unittest.TestCase):
    def setUp(self):
        self.calls = []
        self.totals = (1, 0)
        for name in ("start", "name_range"):
            self.patch(name, lambda *arguments: self.calls.append(arguments))
        self.patch("release_range", lambda name, address, size: self.calls.append(("free", address)))
        self.patch("hold_back", lambda on: self.calls.append("hold" if on else "resume"))
        self.patch("stop", lambda: self.totals)

    def patch(self, name, replacement):
        patcher = mock.patch.object(_probe, name, replacement)
        patcher.start()
        self.addCleanup(patcher.stop)

    def test_a_tensor_is_named_from_its_first_byte_to_its_last(self):
        warpstack.name_tensor("x", {"view": tensor(64, (2, 3), (10, 1)), "host": tensor(8, (1,), (1,), on_gpu=False)})
        warpstack.name_tensor("empty", tensor(0, (0,), (1,)))
        self.assertEqual(self.calls, [("x.view", 64, 26), ("free", 64)])

    def test_a_caches_new_tensor_is_named_with_the_kernel_that_makes_it_and_the_old_one_freed_after(self):
        cache = Cache(layers=[SimpleNamespace(keys=tensor(64), values=tensor(128))])
        update = Cache.update
        with _caches.CacheNames(_tensors.TensorNames()) as caches:
            caches.add_among({"mask": None, "cache": cache})
            cache.update(tensor(256, (5,)))
            caches.add_among((cache,))
        first = [("kv_cache.0.keys", 64, 8), ("kv_cache.0.values", 128, 8)]
        self.assertEqual(self.calls, [*first, "hold", ("kv_cache.0.keys", 256, 10), "resume", ("free", 64)])
        self.assertIs(Cache.update, update)

    def test_every_kind_of_cache_has_its_state_named(self):
        quantized = SimpleNamespace(_data=tensor(1))
        quantized.__tensor_flatten__ = lambda: (["_data"], {})
        layer = SimpleNamespace(_quantized_keys=quantized, conv_states={0: tensor(2)}, length=3)
        both = Cache(
            self_attention_cache=Cache(layers=[layer]),
            cross_attention_cache=Cache(key_cache=[tensor(3)], value_cache=[None]),
        )
        legacy = ((tensor(4),),)
        with _caches.CacheNames(_tensors.TensorNames()) as caches:
            caches.add_among({"anything": both, "past_key_values": legacy})
        self.assertEqual(
            [name.removeprefix("kv_cache.") for name, *_ in self.calls],
            [
                "self_attention_cache.0.quantized_keys.data",
                "self_attention_cache.0.conv_states.0",
                "cross_attention_cache.0.keys",
                "0.0",
            ],
        )

    def test_the_probe_yields_to_a_profile_of_the_gpu_whichever_is_imported_first(self):
        profiler = "class profile:\n    def __init__(self, device): self.enabled, self.use_device = True, device"
        watch = "from warpstack._profiler import *; yield_to_profiler(lambda: print('yield'))"
        load = "from torch.autograd.profiler import profile"
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "torch/autograd").mkdir(parents=True)
            Path(folder, "torch/__init__.py").touch()
            Path(folder, "torch/autograd/profiler.py").write_text(profiler)
            for order in ((watch, load), (load, watch)):
                program = "\n".join([*order, "profile(None); print('cpu'); profile('cuda')"])
                variables = {**os.environ, "WARPSTACK_PROBE": "/nowhere"}
                output = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=folder, env=variables)
                self.assertEqual(output.split(), [b"cpu", b"yield"])

    def test_layers_are_chosen_by_glob_and_a_wrong_name_is_refused(self):
        model = SimpleNamespace(named_modules=lambda: [(name, None) for name in ("", "a", "a.mlp", "b.mlp", "c[0]")])
        self.assertEqual(list(_layers.choose_layers(model, ["*.mlp", "c[0]"])), ["a.mlp", "b.mlp", "c[0]"])
        self.assertEqual(len(_layers.choose_layers(model, None)), 4)
        with self.assertRaisesRegex(ValueError, "no module .* 'mpl'"), warpstack.trace("run.wst", model, ["mpl"]):
            pass
        self.assertEqual(self.calls, [])

    def test_a_compiled_models_tensors_have_their_usual_names_and_one_owner_or_none(self):
        self.patch("set_owner", lambda *arguments: self.calls.append(arguments))
        shared = {"table": tensor(64)}
        first = module(shared, mlp=module({"weight": tensor(128)}))
        model = module(_orig_mod=module({"bias": tensor(256)}, a=first, b=module(shared)))
        _tensors.TensorNames().add_model(model)
        self.assertEqual([name for name, *_ in self.calls], ["bias", "a.table", "a.mlp.weight"])
        self.calls.clear()
        _owners.announce_owners(model, {"a", "b"})()
        self.assertEqual(self.calls, [("", 256, 8), ("a", 128, 8), ("", 256, 0), ("", 128, 0)])

    def test_a_tensor_that_parts_of_one_layer_share_belongs_to_what_holds_both(self):
        self.patch("set_owner", lambda *arguments: self.calls.append(arguments))
        router = {"weight": tensor(64)}
        model = module(**{"0": module(mlp=module(gate=module(router), experts=module(router)))})
        _owners.announce_owners(model)
        self.assertEqual(self.calls, [("0.mlp", 64, 8)])

    def test_vllms_weights_and_cache_are_named_once_it_has_warmed_up(self):
        self.patch("set_owner", lambda *arguments: self.calls.append(arguments))
        attention = module()

        class Worker:
            def get_model(self):
                return module(attn=attention)

            def compile_or_warm_up_model(self):
                attention.kv_cache = tensor(64)
                return "times"

        _engines.follow_vllm(SimpleNamespace(Worker=Worker))
        self.assertEqual(Worker().compile_or_warm_up_model(), "times")
        self.assertEqual(self.calls, [("attn.kv_cache", 64, 8), ("attn", 64, 8)])

    def test_a_gather_is_a_message_to_the_root_which_receives_from_all(self):
        def messages(**arguments):
            transfers = _fake_collectives.OPERATORS["gather_"](SimpleNamespace(input_tensors=["x"], **arguments))
            return [(one.source, one.destination, one.root) for one in transfers]

        self.assertEqual(messages(output_tensors=[], root_rank=1), [("x", None, 1)])
        everything = [("x", None, 0), (None, "a", 0), (None, "b", 1)]
        self.assertEqual(messages(output_tensors=[["a", "b"]], root_rank=0), everything)

    def test_each_process_can_have_its_own_file(self):
        with warpstack.trace("{x}-{pid}.wst", kernels="gemm"):
            pass
        self.assertEqual(self.calls, [(f"{{x}}-{os.getpid()}.wst", ["gemm"], [], False)])

    def test_an_empty_or_incomplete_trace_is_an_error_but_does_not_hide_the_programs_own(self):
        for self.totals, message in (((0, 0), "no kernel"), ((3, 1), "incomplete")):
            with self.assertRaisesRegex(warpstack.TraceError, message), warpstack.trace("run.wst"):
                pass
        with self.assertRaises(KeyError), warpstack.trace("run.wst"):
            raise KeyError

    def test_importing_works_without_the_library_and_tracing_says_what_is_missing(self):
        program = "import warpstack; print('imported')\nwith warpstack.trace('run.wst'): pass"
        variables = {**os.environ, "WARPSTACK_PROBE": "/nowhere/probe.so"}
        outcome = subprocess.run([sys.executable, "-B", "-c", program], env=variables, capture_output=True, text=True)
        self.assertEqual(outcome.stdout, "imported\n")
        self.assertIn("TraceError: /nowhere/probe.so", outcome.stderr)
