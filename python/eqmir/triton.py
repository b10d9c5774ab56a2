"""Switches eqmir on for the AMD back end of Triton 3.6.

Triton has its own LLVM, which cannot load the plugin. So each kernel's IR also goes through
`eqmir compile --best`, and that assembly takes the place of Triton's if it models better.
"""

import hashlib
import importlib
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ._command import COMMAND, EqmirWarning, Error, StrPath, each, run

__all__ = ["disable", "enable"]

BACK_END = "triton.backends.amd.compiler"

# The methods of Triton's back end that ours stand in for.
_replaced: dict[str, Any] = {}


def enable(*, rules: StrPath | Iterable[StrPath] = (), check: bool = False) -> None:
    """Compiles later kernels with eqmir. One that fails keeps Triton's code, with an `EqmirWarning`.

    Args:
        rules: Files or folders of your own rules.
        check: Run each function before and after it is rewritten.

    Raises:
        Error: Triton 3.6 or LLVM 22 is missing, or a rule is bad. Nothing has then changed.
    """
    backend = _backend()
    paths = [Path(flag.removeprefix("=")).resolve() for flag in each("", rules)]
    flags = each("--rules", paths) + (["--check"] if check else [])
    # A fault that every kernel would meet must not leave Triton's code in the cache under our key.
    run(["compile", "-", "-S", "--mcpu=gfx942", *flags], "define void @f() { ret void }")
    build = hashlib.sha256(run(["--version"]) + COMMAND.read_bytes()).hexdigest()
    disable()
    _replaced.update({name: vars(backend)[name] for name in ("make_amdgcn", "hash")})
    theirs, their_key = backend.make_amdgcn, backend.hash

    def make_amdgcn(ir: str, metadata: dict[str, Any], options: Any) -> str:
        assembly: str = theirs(ir, metadata, options)
        try:
            return _better(ir, assembly, options, flags)
        except (Error, OSError) as error:
            warnings.warn(f"{metadata['name']} keeps Triton's code: {error}", EqmirWarning, stacklevel=2)
            return assembly

    backend.make_amdgcn = staticmethod(make_amdgcn)
    backend.hash = lambda self: f"{their_key(self)}-eqmir-{build}-{_digest(paths)}"


def disable() -> None:
    """Leaves later kernels to Triton."""
    while _replaced:
        setattr(_backend(), *_replaced.popitem())


def _backend() -> Any:
    try:
        version = importlib.import_module("triton").__version__
        if version.split(".")[:2] != ["3", "6"]:
            raise Error(f"this is Triton {version}, and eqmir needs Triton 3.6")
        return importlib.import_module(BACK_END).HIPBackend
    except ImportError as error:
        raise Error(f"cannot load Triton's AMD back end: {error}") from error


def _digest(paths: Iterable[Path]) -> str:
    files = [file for path in paths for file in (sorted(path.glob("*.rules")) if path.is_dir() else [path])]
    return hashlib.sha256(repr([file.read_bytes() for file in files if file.is_file()]).encode()).hexdigest()


def _better(ir: str, theirs: str, options: Any, flags: list[str]) -> str:
    """Our assembly or Triton's. llc is set up as Triton sets up its own LLVM."""
    features = ["-real-true16"] if options.arch.startswith("gfx11") else []
    llc_flags = ["-trap-unreachable", *(["-fp-contract=fast"] if options.enable_fp_fusion else [])]
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".s") as file:
        file.write(theirs)
        file.flush()
        target = [f"--mcpu={options.arch}", *each("--mattr", features)]
        return run(["compile", "-", "-S", "--best", "--against", file.name, *target, *flags, "--", *llc_flags], ir).decode()
