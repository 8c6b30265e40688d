#!/usr/bin/env python3
"""Checks the executor on the code of Ampere, Ada and Blackwell. It needs nvcc, and no GPU.

The programs of tests/executor/programs are compiled for each generation. PTX defines their results, so each must equal
what an H200 gave. With --cutlass, five of CUTLASS's GEMMs for Blackwell are also compared with plain loops. All of it
takes about 15 minutes on one core.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "tests/executor/programs"
MACHINES = {
    80: ["--gpu", "a100"],
    86: ["--gpu", "l40s", "--set", "architecture=86"],
    89: ["--gpu", "l40s"],
    100: ["--gpu", "b200"],
    120: ["--gpu", "rtx5090"],
}
# The first generation of each. `divergence` is missing, since it prints an order that only Hopper promises.
SUITE = {"arithmetic": 80, "memory": 80, "matrices": 80, "async": 90}

NVFP4 = "nv_float4_t<float_e2m1_t>"
GEMM_MACROS = ["A", "B", "ROWS", "COLUMNS", "DEPTH", "CLUSTER_ROWS", "CLUSTER_COLUMNS"]
GEMMS = [
    (100, ["half_t", "half_t", 256, 128, 64, 2, 2]),
    (100, [NVFP4, NVFP4, 256, 128, 256, 2, 1]),
    (100, ["mx_float6_t<float_e3m2_t>", "mx_float4_t<float_e2m1_t>", 128, 128, 256, 1, 1]),
    (120, [NVFP4, NVFP4, 128, 128, 128, 1, 1]),
    (120, ["float_e3m2_t", "float_e2m1_t", 128, 128, 128, 1, 1]),
]


def execute(warpstack: str, architecture: int, program: str, flags: str = "") -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [warpstack, "execute", *MACHINES[architecture], "-o", f"{folder}/run.wst"]
        return subprocess.run(
            [*command, "--", str(PROGRAMS / f"{program}.cu")],
            env={**os.environ, "NVCC_APPEND_FLAGS": flags},
            capture_output=True,
            text=True,
            check=False,
        )


def results_in(output: str) -> dict[str, str]:
    """A line is `NAME | HASH`, or `NAME ~ ABSOLUTE RELATIVE VALUE...` where PTX allows an error."""
    return dict(re.findall(r"^(.* [|~]) (.*)$", output, re.MULTILINE))


def agree(name: str, ours: str, card: str) -> bool:
    if name.endswith("|"):
        return ours == card
    absolute, relative, *theirs = map(float, card.split())
    return all(
        a == b or (math.isnan(a) and math.isnan(b)) or abs(a - b) <= absolute + relative * abs(b)
        for a, b in zip(map(float, ours.split()[2:]), theirs)
    )


def check_program(warpstack: str, architecture: int, program: str) -> bool:
    done = execute(warpstack, architecture, program)
    card = results_in((ROOT / f"tests/executor/card/{program}.txt").read_text())
    ours = results_in(done.stdout)
    wrong = [name for name, value in ours.items() if name not in card or not agree(name, value, card[name])]
    print(f"sm_{architecture} {program}: {len(ours) - len(wrong)} of {len(ours)} agree", *wrong, sep="\n  ", flush=True)
    if done.returncode != 0:
        print(done.stderr)
    return done.returncode == 0 and bool(ours) and not wrong


def check_gemm(warpstack: str, cutlass: Path, architecture: int, choices: list[object]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".h") as macros:
        macros.writelines(f"#define GEMM_{name} {value}\n" for name, value in zip(GEMM_MACROS, choices))
        macros.flush()
        folders = f"-I{cutlass}/include -I{cutlass}/tools/util/include"
        flags = f"-w --expt-relaxed-constexpr -DNDEBUG {folders} -include {macros.name}"
        done = execute(warpstack, architecture, "cutlass_gemm", flags)
    print(f"sm_{architecture} CUTLASS", *choices, end=": ")
    print((done.stdout + (done.stderr if done.returncode != 0 else "")).strip(), flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--warpstack", default=str(ROOT / "build/bin/warpstack"), help="the program to check")
    parser.add_argument("--cutlass", type=Path, help="a copy of CUTLASS 4")
    parser.add_argument("--sm", type=int, action="append", choices=MACHINES, help="only this generation")
    parser.add_argument("--program", action="append", choices=[*SUITE, "cutlass"], help="only this program")
    arguments = parser.parse_args()
    architectures = arguments.sm or list(MACHINES)
    programs = arguments.program or [*SUITE, "cutlass"]
    passed = [
        check_program(arguments.warpstack, architecture, program)
        for architecture in architectures
        for program, since in SUITE.items()
        if program in programs and architecture >= since
    ]
    if arguments.cutlass and "cutlass" in programs:
        passed += [
            check_gemm(arguments.warpstack, arguments.cutlass.resolve(), architecture, choices)
            for architecture, choices in GEMMS
            if architecture in architectures
        ]
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
