"""Runs the `eqmir` command that came in the wheel."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

COMMAND = Path(__file__).parent / "bin/eqmir"

StrPath = str | os.PathLike[str]


class Error(Exception):
    """eqmir or LLVM could not do what was asked. The message says why."""


class EqmirWarning(UserWarning):
    """Something that eqmir or LLVM said of a compilation that went on."""


def each(flag: str, values: StrPath | Iterable[StrPath]) -> list[str]:
    """The flag once for each value. A lone string or path is one value."""
    listed = [values] if isinstance(values, (str, os.PathLike)) else values
    return [f"{flag}={os.fspath(value)}" for value in listed]


def run(arguments: Sequence[str], stdin: str | bytes = b"") -> bytes:
    """What the command prints. What it says on standard error becomes an exception or a warning."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    try:
        done = subprocess.run([COMMAND, *arguments], input=data, capture_output=True)
    except OSError as error:
        raise Error(f"cannot run {COMMAND}: {error.strerror}") from error
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise Error(said.removeprefix("error: ") or f"eqmir ended with status {done.returncode}")
    if said:
        warnings.warn(said, EqmirWarning, stacklevel=3)
    return done.stdout


def main() -> None:
    os.execv(COMMAND, ["eqmir", *sys.argv[1:]])
