"""Runs the program `warpstack`."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from ._installation import PROGRAM, find_installed

PathLike = str | os.PathLike[str]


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
