#!/usr/bin/env python3
"""Compares `warpstack llm` with the times of vLLM that scripts/measure_vllm.py has written. It needs no GPU.

Usage: check_llm.py [FOLDER]

Without a folder, it takes the measurements in studies/llm/vllm. It exits with status 1 if an error is over 10%.
"""

import json
import sys
from pathlib import Path

import warpstack

TOLERANCE = 0.1


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "studies/llm/vllm"
    errors = []
    print("| Model | Step | Batch | Context | vLLM (ms) | `llm` (ms) | Error | Clocks (MHz) |")
    for file in sorted(folder.glob("*.json")):
        measured = json.loads(file.read_text())
        machine = "h200" if "H200" in measured["card"] else "h100"
        for point in measured["steps"]:
            design = {key: point[key] for key in ("step", "batch", "context")}
            ours = warpstack.llm(file.stem, machine, **design).total
            errors.append(ours["step_ns"] / point["step_ns"] - 1)
            times = [f"{one['step_ns'] / 1e6:,.2f}" for one in (point, ours)]
            clocks = f"{point['megahertz']} and {ours['sm_mhz']:.0f}"
            cells = [f"`{file.stem}`", *map(str, design.values()), *times, f"{errors[-1]:+.1%}", clocks]
            print("|", " | ".join(cells), "|", flush=True)
    sys.exit(1 if not errors or max(map(abs, errors)) > TOLERANCE else 0)


if __name__ == "__main__":
    main()
