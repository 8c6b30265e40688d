"""Checks the links of the README and the manual, and runs their commands as a reader would.

Each page gets an empty folder with `examples` and `studies` in it, where its `sh` and `python` blocks run in order. A `text` block
that directly follows one is its standard output, in which `...` stands for anything. A comment on the line above a
block changes what is done with it:

    <!-- not run: REASON -->   The block is only checked for its syntax, and for options that warpstack does not have.
    <!-- file: NAME -->        The block is saved as NAME. If `examples` has a file of that name, they must be equal.
"""

import argparse
import ast
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = ["*.md", "docs/**/*.md", "examples/*.md", "src/**/*.md"]
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
# Any other language is refused, so that a block of commands cannot go unchecked by being called `bash`.
OTHER_LANGUAGES = {"text", "toml", "cpp", "cuda", "csv"}
BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>not run|file): (?P<argument>[^\n]+) -->\n)?```(?P<language>\w*)\n(?P<text>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


class Mistake(Exception):
    """Something that is wrong with a block."""


@dataclass
class Block:
    line: int
    mark: str | None
    argument: str | None
    language: str
    text: str
    output: str | None


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    return [Block(text.count("\n", 0, match.start()) + 1, **match.groupdict()) for match in BLOCK.finditer(text)]


def prose_of(page: Path) -> str:
    return BLOCK.sub("", page.read_text())


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them. MkDocs checks its own."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


def matches(shown: str, printed: str) -> bool:
    def trimmed(text: str) -> str:
        return re.sub(r" +$", "", text, flags=re.MULTILINE)

    pattern = ".*".join(map(re.escape, re.split(r"^\.\.\.\n|\.\.\.", trimmed(shown), flags=re.MULTILINE)))
    return re.fullmatch(pattern, trimmed(printed), re.DOTALL) is not None


class Reader:
    """Follows one page in a folder of its own."""

    def __init__(self, program: Path, folder: Path, cache: Path) -> None:
        self.folder = folder
        for name in ("examples", "studies"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "scripts").mkdir()
        (folder / "scripts/run").symlink_to(program)
        self.environment = os.environ | {
            "PATH": f"{program.parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "python"),
            "WARPSTACK_PROGRAM": str(program),
            "XDG_CACHE_HOME": str(cache),
        }

    def follow(self, block: Block) -> None:
        if block.language not in INTERPRETERS.keys() | OTHER_LANGUAGES:
            raise Mistake(f"the language '{block.language}' is not one of those that the manual uses")
        if block.mark == "file":
            self.save(str(block.argument), block.text)
        elif block.mark == "not run":
            self.proofread(block)
        elif block.language in INTERPRETERS:
            printed = self.run([*INTERPRETERS[block.language], block.text])
            if block.output is not None and not matches(block.output, printed):
                raise Mistake(f"the page shows\n{block.output}but the output is\n{printed}")

    def save(self, name: str, text: str) -> None:
        example = ROOT / "examples" / name
        if example.exists() and example.read_text() != text:
            raise Mistake(f"this differs from examples/{name}")
        (self.folder / name).write_text(text)

    def proofread(self, block: Block) -> None:
        if block.language == "python":
            ast.parse(block.text)
            return
        self.run(["bash", "-nc", block.text])
        for command, rest in re.findall(r"(?:warpstack|scripts/run)((?: [a-z][a-z-]*(?= ))+)(.*)", block.text):
            known = re.findall(r"--?[a-z][a-z-]*", self.run(["warpstack", *command.split(), "--help"]))
            for word in shlex.split(rest.partition(" -- ")[0], comments=True):
                if re.match(r"--?[a-z]", word) and word not in known:
                    raise Mistake(f"warpstack{command} has no option {word}")

    def run(self, command: list[str]) -> str:
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise Mistake(f"exit status {done.returncode}\n{done.stderr}")
        return done.stdout


def mistakes_in(page: Path, program: Path, scratch: Path) -> list[str]:
    name = os.path.relpath(page)
    found = [f"{name}: the link {link} leads nowhere" for link in broken_links(page)]
    reader = Reader(program, Path(tempfile.mkdtemp(dir=scratch)), scratch / "cache")
    for block in blocks_of(page):
        try:
            reader.follow(block)
        except (Mistake, SyntaxError) as mistake:
            found.append(f"{name}:{block.line}: {mistake}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the warpstack to run")
    parser.add_argument("pages", type=Path, nargs="*", help="by default, all")
    arguments = parser.parse_args()
    pages = arguments.pages or [page for pattern in PAGES for page in sorted(ROOT.glob(pattern))]

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        by_page = pool.map(lambda page: mistakes_in(page, arguments.program.resolve(), Path(scratch)), pages)
        mistakes = [mistake for found in by_page for mistake in found]
    for mistake in mistakes:
        print(mistake, file=sys.stderr)
    blocks = [block for page in pages for block in blocks_of(page) if block.language in INTERPRETERS]
    ran = sum(block.mark is None for block in blocks)
    print(f"{len(pages)} pages, {ran} of {len(blocks)} blocks of commands run, {len(mistakes)} mistakes")
    return 1 if mistakes else 0


if __name__ == "__main__":
    sys.exit(main())
