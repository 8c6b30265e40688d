"""`warpstack llm` on a small GPU, on which a small model is large enough to be sampled."""

import csv
import importlib.util
import json
import os
import random
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import warpstack

CONFIG = dict(model_type="llama", hidden_size=1024, intermediate_size=2048, num_hidden_layers=8, vocab_size=1024)
CONFIG |= dict(num_attention_heads=16, num_key_value_heads=2)
LAYER_BYTES = 2 * 1024 * (1280 + 1024 + 3 * 2048)
GPU = {"gpc_sizes": [4, 4], "launch.loose_sms": 0, "l2.slices": 8, "dram.channels": 8}
HBM_BYTES_PER_NS = 8 * 64 / 8 * 2 * 2.619
FLASH = {"flash.geometry.channels": 1, "flash.front_end.stack_buffer": 2}
FLASH_BYTES_PER_NS = 96
SLACK = 1.03


@unittest.skipUnless(importlib.util.find_spec("triton"), "needs Triton")
class Llm(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "config.json").write_text(json.dumps(CONFIG))

    def ask(self, changes: Any = None, **options: Any) -> dict[str, Any]:
        return warpstack.llm(self.folder, set=GPU | (changes or {}), **{"context": 256, **options}).total

    def ask_with_flash(self, changes: Any = None, **options: Any) -> dict[str, Any]:
        return self.ask(FLASH | (changes or {}), flash="ocp-grade2", **{"place": "*_proj.weight", **options})

    def test_a_step_is_never_quicker_than_its_memory(self) -> None:
        for answer, rate in ((self.ask(), HBM_BYTES_PER_NS), (self.ask_with_flash(), FLASH_BYTES_PER_NS)):
            least = 8 * LAYER_BYTES / rate
            self.assertTrue(least <= answer["step_ns"] < 2 * least, (least, answer["step_ns"]))

    def test_a_better_flash_never_slows_a_step(self) -> None:
        base = self.ask_with_flash()["step_ns"]
        for key, value in (("geometry.stacks", 2), ("front_end.stack_buffer", 16), ("timing.read", 2000)):
            self.assertLess(self.ask_with_flash({f"flash.{key}": value})["step_ns"], SLACK * base, key)

    def test_a_larger_batch_never_shortens_a_step(self) -> None:
        times = [self.ask(batch=batch)["step_ns"] for batch in (1, 4, 5, 16)]
        for smaller, larger in zip(times, times[1:]):
            self.assertLess(smaller, SLACK * larger)

    def test_the_same_holds_for_designs_drawn_at_random(self) -> None:
        for seed in range(3):
            draw = random.Random(seed)
            step = dict(batch=draw.randint(1, 24), context=draw.randint(16, 400))
            design = {
                "flash.geometry.stacks": draw.randint(1, 3),
                "flash.front_end.stack_buffer": draw.randint(1, 8),
                "flash.timing.read": draw.randint(2000, 16000),
            }
            with self.subTest(seed=seed, step=step, design=design):
                base = self.ask_with_flash(design, **step)["step_ns"]
                self.assertGreater(base, 8 * LAYER_BYTES / FLASH_BYTES_PER_NS / design["flash.geometry.stacks"])
                for key, value in design.items():
                    better = value // 2 if key.endswith("read") else value + draw.randint(1, 3)
                    self.assertLess(self.ask_with_flash(design | {key: better}, **step)["step_ns"], SLACK * base, key)
                step["batch"] += draw.randint(1, 16)
                self.assertLess(base, SLACK * self.ask_with_flash(design, **step)["step_ns"], step)

    def test_the_step_agrees_with_a_full_simulation_of_its_layers(self) -> None:
        trace = self.folder / "layer.wst"
        answer = self.ask_with_flash(layer_trace=trace)
        changes = GPU | FLASH | {"flash.front_end.prefetcher": "tensor_order"}
        options = dict(repeat=8, flash="ocp-grade2", place="*_proj.weight", skip_baseline=True)
        whole = warpstack.simulate(trace, "h100", changes, **options).total
        self.assertAlmostEqual(answer["step_ns"] / whole["duration_ns"], 1, delta=0.05)

    def test_other_generations_run_their_own_code(self) -> None:
        for gpu, bytes_per_ns in (("a100", 2039), ("b200", 7672)):
            answer = warpstack.llm(self.folder, gpu, context=256, only="mlp.gate_up_proj")
            self.assertEqual(answer.total["checked"], "compared with published times")
            self.assertEqual(answer.json["warnings"], [])
            self.assertGreater(answer.total["step_ns"], 8 * 2 * 1024 * 4096 / bytes_per_ns)
        with self.assertRaisesRegex(warpstack.SimulationError, "has no FP8"):
            warpstack.llm(self.folder, "a100", weights="fp8")

    def test_the_largest_batch_fills_the_memory(self) -> None:
        small = {"dram.stack_capacity": 0.0305, "dram.reserved": 0}
        answer = self.ask(small, batch="max")
        self.assertEqual(answer["batch_limit"], "capacity")
        with self.assertRaisesRegex(warpstack.SimulationError, "short"):
            self.ask(small, batch=answer["batch"] + 1)

    def test_a_kv_cache_in_flash_is_written_and_wears_it(self) -> None:
        answer = self.ask_with_flash(place="*.kv_cache")
        token_bytes = 8 * 2 * 2 * 64 * 2
        self.assertAlmostEqual(answer["flash.written_bytes_per_s"] / answer["tokens_per_s"], token_bytes, delta=1)
        self.assertLess(answer["flash.lifetime_years"], answer["flash.write_lifetime_years"])

    def test_a_sweep_gives_the_same_answers_and_a_page(self) -> None:
        changes = "".join(f"set.{key} = {json.dumps([value])}\n" for key, value in GPU.items())
        study = f'model = "config.json"\ncontext = 256\nbatch = [1, 4, 65536]\nset.dram.stack_capacity = 1\n{changes}'
        (self.folder / "s.toml").write_text(study)
        command = [os.environ["WARPSTACK_PROGRAM"], "sweep", "s.toml", "--cache", "runs"]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        rows = list(csv.DictReader((self.folder / "s.sweep/results.csv").read_text().splitlines()))
        self.assertEqual([row["state"] for row in rows], ["done", "done", "failed"])
        self.assertAlmostEqual(float(rows[1]["step_ns"]), self.ask(batch=4)["step_ns"], delta=1)
        self.assertIn("short", rows[2]["error"])

        if not (browser := shutil.which("chromium-headless-shell")):
            self.skipTest("needs chromium-headless-shell")
        page, reader = self.folder / "s.sweep/report.html", Path(__file__).parents[2] / "long/page_reader.js"
        page.write_text(f"{page.read_text()}<script>{reader.read_text()}</script>")
        options = ["--no-sandbox", "--disable-gpu", "--user-data-dir=profile", "--virtual-time-budget=60000"]
        options.append("--window-size=1280,900")
        command = [browser, *options, "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", page.as_uri()]
        shown = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True).stdout
        seen = json.loads(shown.split("SEEN")[1])
        self.assertEqual(seen["problems"], [])
        self.assertRegex(seen["sections"], "^Speed; Memory; Power and wear; .*; Designs without a result$")
