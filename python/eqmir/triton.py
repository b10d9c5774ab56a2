"""Switches eqmir on for the AMD back end of Triton 3.6.

Triton has its own LLVM, which cannot load the plugin. So each kernel's IR also goes through
`eqmir compile --best`, and that assembly takes the place of Triton's if it models better.
"""

import hashlib
import importlib
import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ._command import COMMAND, EqmirWarning, Error, StrPath, each, run

__all__ = ["disable", "enable"]

BACK_END = "triton.backends.amd.compiler"

# Each object of Triton's, the name of the attribute that ours stands in for, and its own value.
_replaced: list[tuple[Any, str, Any]] = []


def enable(*, rules: StrPath | Iterable[StrPath] = (), check: bool = False) -> None:
    """Compiles later kernels with eqmir. One that fails keeps Triton's code, with an `EqmirWarning`.

    Args:
        rules: Files or folders of your own rules.
        check: Run each function before and after it is rewritten.

    Raises:
        Error: Triton 3.6 or LLVM 22 is missing, or a rule is bad. Nothing has then changed.
    """
    compiler = _compiler()
    rule_flags = each("--rules", [Path(flag.removeprefix("=")).absolute() for flag in each("", rules)])
    flags = rule_flags + (["--check"] if check else [])
    # A fault that every kernel would meet must not leave Triton's code in the cache under our key.
    run(["compile", "-", "-S", "--mcpu=gfx942", *flags], "define void @f() { ret void }")
    command = hashlib.sha256(COMMAND.read_bytes()).hexdigest()
    disable()
    their_key = compiler.HIPBackend.hash

    def key(backend: Any) -> str:
        return f"{their_key(backend)}-eqmir-{command}-{_fingerprint(rule_flags)}"

    _replace(compiler.HIPBackend, "hash", key)
    _replace(compiler, "llvm", _Llvm(compiler, flags))


def disable() -> None:
    """Leaves later kernels to Triton."""
    while _replaced:
        setattr(*_replaced.pop())


def _replace(owner: Any, name: str, value: Any) -> None:
    _replaced.append((owner, name, getattr(owner, name)))
    setattr(owner, name, value)


def _compiler() -> Any:
    try:
        version = importlib.import_module("triton").__version__
        if version.split(".")[:2] != ["3", "6"]:
            raise Error(f"this is Triton {version}, and eqmir needs Triton 3.6")
        return importlib.import_module(BACK_END)
    except ImportError as error:
        raise Error(f"cannot load Triton's AMD back end: {error}") from error


def _fingerprint(rule_flags: list[str]) -> str:
    """Follows the plugin and the rule files as they are now, which is how the next kernel will find them."""
    try:
        return run(["fingerprint", *rule_flags]).decode()
    except Error:
        # The kernel will meet the same fault, and say so.
        return "unusable"


def _llvm_switches() -> list[str] | None:
    """The flags that DISABLE_LLVM_OPT lists for Triton's LLVM, or None if it switches off all optimization."""
    value = os.environ.get("DISABLE_LLVM_OPT", "")
    if value.lower() in ("1", "true", "on"):
        return None
    if value.lower() in ("0", "false", "off"):
        return []
    return [f"-{name}" for name in value.split(",") if name]


class _Llvm:
    """Stands in for Triton's LLVM within its AMD back end, which thus dumps, assembles and caches the code that won."""

    def __init__(self, compiler: Any, flags: list[str]) -> None:
        self._compiler = compiler
        self._llvm = compiler.llvm
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        return getattr(self._llvm, name)

    def translate_to_asm(
        self, ir: str, triple: str, cpu: str, features: str, flags: Sequence[str], fuses: bool, is_object: bool
    ) -> Any:
        theirs = self._llvm.translate_to_asm(ir, triple, cpu, features, flags, fuses, is_object)
        switches = _llvm_switches()
        if is_object or switches is None:
            return theirs
        # llc is set up as Triton sets up its own LLVM.
        target = [f"--mcpu={cpu}", *each("--mattr", features or ())]
        llc_flags = ["-trap-unreachable", *switches, *(f"-{flag}" for flag in flags)]
        if fuses:
            llc_flags.append("-fp-contract=fast")
        try:
            best = _better(ir, theirs, [*target, *self._flags, "--", *llc_flags])
            if best != theirs:
                self._check_assembles(best, cpu)
            return best
        except (Error, OSError) as error:
            kernels = ", ".join(re.findall(r"define amdgpu_kernel void @(\w+)", ir))
            warnings.warn(f"{kernels} keeps Triton's code: {error}", EqmirWarning, stacklevel=2)
            return theirs

    def _check_assembles(self, assembly: str, cpu: str) -> None:
        """Triton's assembler is not that of LLVM 22. On bad input it prints why, and gives no bytes."""
        features = "+xnack" if self._compiler.knobs.compilation.enable_asan else ""
        if not self._compiler.amd.assemble_amdgcn(assembly, cpu, features):
            raise Error("Triton's assembler rejects ours")


def _better(ir: str, theirs: str, arguments: list[str]) -> str:
    """Our assembly or Triton's."""
    # A file without a name cannot be left behind.
    with tempfile.TemporaryFile() as file:
        file.write(theirs.encode())
        file.flush()
        rival = f"--against=/dev/fd/{file.fileno()}"
        return run(["compile", "-", "-S", "--best", rival, *arguments], ir, [file.fileno()]).decode()
