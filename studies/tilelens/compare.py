"""Usage: python compare.py study.sweep/results.csv

Prints each design's slowdown against HBM, with its read amplification in brackets, beside the figures of TileLens.
"""

import csv
import statistics
import sys
from pathlib import Path

# The slowdown over all kernels and over those of the experts, from published reading notes on both versions.
PUBLISHED = {
    "row-major": ("1.61", "3.3 (3.9)"),
    "column-major": ("6.49", "11.2 (10.1)"),
    "tiled with prefetch": ("1.01, later 1.10", ""),
    "tiled with prefetch, 20 µs": ("2.8 to 4.6", ""),
}


def main(results: str) -> None:
    with open(results, encoding="utf-8", newline="") as file:
        runs = list(csv.DictReader(file))
    in_hbm = {run["trace"]: float(run["duration_ns"]) for run in runs if run["label.design"] == "HBM"}

    def mean_of(design: str, *kernels: str) -> str:
        own = [run for run in runs if run["label.design"] == design and Path(run["trace"]).name.startswith(kernels)]
        slowdown = statistics.geometric_mean(float(run["duration_ns"]) / in_hbm[run["trace"]] for run in own)
        amplification = statistics.geometric_mean(float(run["flash.read_amplification"]) for run in own)
        return f"{slowdown:.2f} ({amplification:.1f})" if len(kernels) == 1 else f"{slowdown:.2f}"

    print("| Design | All kernels | TileLens | Experts | TileLens | FFN |\n|---|--:|--:|--:|--:|--:|")
    for design in dict.fromkeys(run["label.design"] for run in runs if run["label.design"] != "HBM"):
        of_all, of_experts = PUBLISHED.get(design, ("", ""))
        cells = [design, mean_of(design, "moe", "ffn"), of_all, mean_of(design, "moe"), of_experts]
        print("|", " | ".join(cells), "|", mean_of(design, "ffn"), "|")
    print("\nThe FFN at batch 16, row-major with many reads in flight:", mean_of("row-major", "deep"))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
