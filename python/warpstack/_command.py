"""Runs the program `warpstack`."""

import json
import os
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ._installation import PROGRAM, find_installed

PathLike = str | os.PathLike[str]
Option = bool | float | PathLike | Sequence[float | PathLike] | None
Record = dict[str, Any]


class SimulationError(RuntimeError):
    """The input was refused, or the run failed. The message is that of the command line."""


def _spelled(value: Any) -> str:
    # NumPy's numbers and arrays have it.
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(_spelled, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def settings_of(changes: Mapping[str, Any] | None) -> list[str]:
    """The values for `--set`."""
    return [f"{key}={_spelled(value)}" for key, value in (changes or {}).items()]


def _arguments(option: str, value: Any) -> list[str]:
    flag = "--" + option.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    values = value if isinstance(value, (list, tuple)) else [value]
    return [f"{flag}={os.fspath(one) if isinstance(one, os.PathLike) else one}" for one in values]


def run_command(words: Sequence[str], options: Mapping[str, Any], failure: type[Exception]) -> tuple[bytes, str]:
    """Returns its standard output and its messages, or raises `failure` with the cause."""
    program = os.environ.get("WARPSTACK_PROGRAM") or find_installed(PROGRAM)
    if not program:
        raise failure("cannot find warpstack: put it on the PATH, or name it in WARPSTACK_PROGRAM")
    command = [str(program), *words]
    for option, value in options.items():
        command += _arguments(option, value)
    try:
        outcome = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise failure(f"cannot run {program}: {error.strerror}") from None
    messages = outcome.stderr.decode(errors="replace")
    if outcome.returncode != 0:
        cause = messages.rpartition("warpstack: error: ")[2].strip()
        raise failure(cause or f"warpstack ended with status {outcome.returncode}")
    return outcome.stdout, messages


def output_of(words: Sequence[str], options: Mapping[str, Any]) -> bytes:
    """Runs a command for a public function, whose caller gets the command's warnings as Python's."""
    output, messages = run_command(words, options, SimulationError)
    for line in messages.splitlines():
        if line.startswith("warpstack: "):
            warnings.warn(line.removeprefix("warpstack: warning: "), stacklevel=4)
        else:
            print(line)
    return output


def json_of(words: Sequence[str], options: Mapping[str, Any]) -> Record:
    whole: Record = json.loads(output_of([*words, "--json=-"], options))
    return whole


def flat(nested: Mapping[str, Any], prefix: str = "") -> Record:
    """Joins nested keys with a dot, and leaves lists out."""
    record: Record = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            record |= flat(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            record[prefix + key] = value
    return record
