"""Runs the `eqmir` command that came in the wheel."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from subprocess import PIPE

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
    printed, said = run_quietly(arguments, stdin)
    if said:
        warnings.warn(said, EqmirWarning, stacklevel=3)
    return printed


def run_quietly(
    arguments: Sequence[str], stdin: str | bytes, open_files: Sequence[int] = (), name: str = "eqmir"
) -> tuple[bytes, str]:
    """What the command prints, and what it says. If it fails, that is an exception."""
    program = COMMAND.with_name(name)
    data = stdin.encode() if isinstance(stdin, str) else stdin
    try:
        process = subprocess.Popen([program, *arguments], stdin=PIPE, stdout=PIPE, stderr=PIPE, pass_fds=open_files)
    except OSError as error:
        raise Error(f"cannot run {program}: {error.strerror}") from error
    with process:
        try:
            printed, errors = process.communicate(data)
        except BaseException:
            # After the SIGKILL of `subprocess.run`, the command could neither end llc nor remove its files.
            process.terminate()
            process.wait()
            raise
    said = errors.decode(errors="replace").strip()
    if process.returncode != 0:
        raise Error(said.removeprefix("error: ") or f"eqmir ended with status {process.returncode}")
    return printed, said


def main() -> None:
    os.execv(COMMAND, ["eqmir", *sys.argv[1:]])
