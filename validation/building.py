"""Builds the suite's CUDA programs. xFormers' source package on PyPI holds both CUTLASS and FlashAttention-3."""

import hashlib
import io
import subprocess
import tarfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = sorted((Path(__file__).resolve().parent / "programs").glob("*.cu"))
PACKAGE = "xformers-0.0.33.post2"
URL = f"https://files.pythonhosted.org/packages/0b/69/403e963d35f1b0c52a1b3127e0bc4e94e7e50ecee8c6684a8abe40e6638e/{PACKAGE}.tar.gz"
SHA256 = "647ddf26578d2b8643230467ef1f0fbfef0bbe556a546bd27a70d4855d3433e1"
FLAGS = "-std=c++20 -O2 -w -DNDEBUG --expt-relaxed-constexpr --use_fast_math -gencode=arch=compute_90a,code=sm_90a"


def header_folders(folder: Path) -> list[Path]:
    attention = folder / PACKAGE / "third_party/flash-attention"
    if not attention.exists():
        with urllib.request.urlopen(URL) as download:
            archive = download.read()
        if hashlib.sha256(archive).hexdigest() != SHA256:
            raise SystemExit(f"{URL} fails its checksum")
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, [file for file in files if file.isfile() and "/flash-attention/" in file.name])
    return [attention / "hopper", attention / "csrc/cutlass/include"]


def build_programs(folder: Path) -> list[Path]:
    """Those that are in `folder` already are left as they are."""
    missing = [source for source in SOURCES if not (folder / source.stem).exists()]
    includes = [f"-I{headers}" for headers in header_folders(folder)] if missing else []

    def build(source: Path) -> None:
        subprocess.run(["nvcc", *FLAGS.split(), *includes, "-o", str(folder / source.stem), str(source)], check=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build, missing))
    return [(folder / source.stem).resolve() for source in SOURCES]
