"""`warpstack.simulate`, with the program of this build in WARPSTACK_PROGRAM."""

import csv
import html
import importlib.util
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import warpstack

TRACE = Path(__file__).parents[1] / "fixtures/version-1.wst"
EXAMPLES = Path(__file__).parents[2] / "examples"
POLICY = EXAMPLES / "bip.cpp"


class Simulate(unittest.TestCase):
    def test_the_records_are_the_rows_of_the_csv(self):
        with tempfile.TemporaryDirectory() as folder:
            result = warpstack.simulate(TRACE, cold=True, timeline=False, csv=Path(folder, "a b.csv"))
            rows = list(csv.DictReader(Path(folder, "a b.csv").read_text().splitlines()))
        self.assertEqual([list(kernel) for kernel in result.kernels], [list(row) for row in rows])
        self.assertEqual([kernel["cycles"] for kernel in result.kernels], [int(row["cycles"]) for row in rows])
        self.assertEqual(result.total["stalls.issued"], result.json["total"]["stalls"]["issued"])
        self.assertTrue(result.json["options"]["cold"])

    def test_settings_of_every_type_reach_the_machine(self):
        changes = {"dram.latency": 333.5, "sm.scheduler": "round_robin", "gpc_sizes": [2, 4]}
        machine = warpstack.simulate(TRACE, gpu="h200", set=changes).json["gpu"]
        self.assertEqual(
            [machine["dram"]["latency"], machine["sm"]["scheduler"], machine["gpc_sizes"]], [*changes.values()]
        )

    def test_a_sampled_result_says_so(self):
        with self.assertWarnsRegex(UserWarning, "^sampled: "):
            result = warpstack.simulate(TRACE, sample=True, decode=2)
        self.assertEqual(result.total["sample.error"], 0)
        self.assertAlmostEqual(result.total["tokens.per_s"] * result.total["duration_ns"] / 1e9, 2)

    def test_a_plugin_gives_its_policy_and_its_counters(self):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XDG_CACHE_HOME=folder):
            changes = {"l1.replacement": "bip", "l1.bip.period": 1}
            result = warpstack.simulate(TRACE, set=changes, plugin=POLICY, dram_trace=Path(folder, "dram"))
            reads = Path(folder, "dram").read_text().count("LD ")
            Path(folder, "bad.cpp").write_text("int x = y;")
            with self.assertRaisesRegex(warpstack.SimulationError, "bad.cpp: does not compile:\n.*bad.cpp:1"):
                warpstack.simulate(TRACE, plugin=[POLICY, Path(folder, "bad.cpp")])
        # With that period it is LRU.
        self.assertEqual(result.total["cycles"], warpstack.simulate(TRACE).total["cycles"])
        self.assertGreater(result.total["policy_counters.l1.bip.kept"], 0)
        self.assertEqual(reads, result.total["dram_read_sectors"])

    def test_a_result_has_findings_and_shows_as_its_report(self):
        result = warpstack.simulate(EXAMPLES / "bank_conflicts", gains=True)
        self.assertEqual(
            [result.findings[0][key] for key in ("kind", "kernel", "replayed")], ["bank_conflicts", 1, True]
        )
        self.assertIn(html.escape(result.findings[0]["advice"]), result._repr_html_())
        with tempfile.TemporaryDirectory() as folder:
            page = warpstack.report(before=result, after=result, output=Path(folder, "page.html"))
            self.assertEqual(Path(folder, "page.html").read_text(), page.html)
        self.assertRegex(page.html, '"label": *"after"')

    def test_inspect_and_correlate_give_flat_records(self):
        (launch,) = warpstack.inspect(EXAMPLES / "atomics").kernels
        self.assertEqual(launch["warp_instructions"], 57_344)
        with self.assertWarns(UserWarning):
            (pair,) = warpstack.correlate(EXAMPLES / "atomics", measured=EXAMPLES / "h100.csv").pairs
        self.assertEqual(pair["measured.cycles"], 7906)

    def test_a_sweep_gives_its_rows_even_if_a_run_fails(self):
        with tempfile.TemporaryDirectory() as folder:
            study = Path(folder, "s.toml")
            study.write_text(f"trace = '{TRACE}'\nkernel = ['1-', 'nothing']\nset.sm.clock = [500, 1000]\n")
            with self.assertWarnsRegex(UserWarning, "2 of 4 runs gave no result"):
                swept = warpstack.sweep(study, Path(folder, "out"), jobs=1)
        slow, fast, failed, _ = swept.runs
        self.assertAlmostEqual(fast["speedup"], slow["duration_ns"] / fast["duration_ns"], 4)
        self.assertEqual([failed["state"], failed["speedup"]], ["failed", None])
        self.assertEqual([design["baseline"] for design in swept.speedups], [True, False])

    def test_flash_commands_take_their_options(self):
        replayed = warpstack.flash_replay(EXAMPLES / "requests.trace", set={"timing.read": 3000})
        self.assertEqual(replayed.json["profile"]["timing"]["read"], 3000)
        self.assertIn("<td>7</td>", warpstack.flash_bench(requests=7)._repr_html_())

    def test_errors_carry_the_cause(self):
        with self.assertRaisesRegex(warpstack.SimulationError, "^--set dram.clok=1: .*did you mean 'dram.clock'"):
            warpstack.simulate(TRACE, set={"dram.clok": 1})
        with self.assertRaisesRegex(warpstack.SimulationError, "-gone"):
            warpstack.simulate("-gone")
        with mock.patch.dict(os.environ, WARPSTACK_PROGRAM="/nowhere"):
            self.assertRaisesRegex(warpstack.SimulationError, "cannot run /nowhere", warpstack.simulate, TRACE)

    @unittest.skipUnless(importlib.util.find_spec("pandas"), "needs pandas")
    def test_pandas_loads_the_records_as_numbers(self):
        import numpy
        import pandas

        result = warpstack.simulate(TRACE, set={"l2.clock": numpy.float64(1500)})
        table = pandas.DataFrame(result.kernels)
        self.assertEqual(table["warp_instructions"].sum(), result.total["warp_instructions"])
        self.assertEqual(table["duration_ns"].dtype, float)
