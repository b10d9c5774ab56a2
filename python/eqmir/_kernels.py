"""Compiles one of Triton's kernels, and chooses between our assembly and Triton's."""

import os
import re
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _assembler
from ._command import EqmirWarning, Error, each, run_quietly

# Each assembler insists on its own spelling of the target.
TARGET_LINES = (re.compile(r"^\t\.amdgcn_target .*$", re.M), re.compile(r"^amdhsa\.target: .*$", re.M))
MEAN = re.compile(r"^([\d.]+)  of the cycles", re.M)
UNKNOWN_GPU = "eqmir leaves this GPU to LLVM"


@dataclass(frozen=True)
class Request:
    """What Triton has asked of its own LLVM."""
    ir: str
    cpu: str
    features: str
    flags: Sequence[str]
    fuses: bool


class KernelCompiler:
    def __init__(self, back_end: Any, flags: list[str], assembles: bool) -> None:
        """`assembles` says whether our code is for our own assembler."""
        self._back_end = back_end
        self._assembles = assembles
        self._flags = flags
        self._unknown_gpus: set[str] = set()

    def better(self, request: Request, theirs: str) -> tuple[str, str]:
        """The assembly to use, and what to tell the user of it."""
        switches = _llvm_switches()
        if switches is None:
            return theirs, "keeps Triton's code: DISABLE_LLVM_OPT is set"
        unknown = f"keeps Triton's code: eqmir does not know {request.cpu}"
        if request.cpu in self._unknown_gpus:
            return theirs, unknown
        try:
            return self._compile(request, switches, theirs)
        except (Error, OSError) as error:
            if UNKNOWN_GPU in str(error) or "is not a recognized processor" in str(error):
                self._unknown_gpus.add(request.cpu)
                warnings.warn(f"eqmir does not know {request.cpu}, so its kernels keep Triton's code", EqmirWarning, stacklevel=2)
                return theirs, unknown
            kernels = ", ".join(re.findall(r"define amdgpu_kernel void @(\w+)", request.ir))
            warnings.warn(f"{kernels} keeps Triton's code: {error}", EqmirWarning, stacklevel=2)
            return theirs, f"keeps Triton's code: {error}"

    def _compile(self, request: Request, switches: list[str], theirs: str) -> tuple[str, str]:
        # Our LLVM is set up as Triton sets up its own.
        llc_flags = ["-trap-unreachable", *switches, *(f"-{flag}" for flag in request.flags)]
        if request.fuses:
            llc_flags.append("-fp-contract=fast")
        target = [f"--mcpu={request.cpu}", *each("--mattr", request.features or ())]
        best, said = _against(request.ir, theirs, [*target, *self._flags, "--", *llc_flags])
        for warning in re.findall(r"^warning: (.*)", said, re.M):
            warnings.warn(warning, EqmirWarning, stacklevel=2)
        if best == theirs:
            return theirs, "keeps Triton's code: ours is modelled as no faster"
        for line in TARGET_LINES:
            if own := line.search(theirs):
                best = line.sub(own[0].replace("\\", r"\\"), best)
        if self._assembles:
            best = _assembler.marked(best, request.features)
        self._check_assembles(best, request)
        return best, f"takes {''.join(MEAN.findall(said))} of the modelled time of Triton's code"

    def _check_assembles(self, assembly: str, request: Request) -> None:
        """Triton would otherwise fail later. On bad input its assembler gives no bytes, or from 3.9 on raises."""
        back_end = self._back_end
        assemble = getattr(back_end, "assemble_amdgcn", None) or back_end.amd.assemble_amdgcn
        features = ["" if self._assembles else request.features, "+xnack" if back_end.knobs.compilation.enable_asan else ""]
        try:
            if not assemble(assembly, request.cpu, ",".join(filter(None, features))):
                raise Error("the assembler rejects ours")
        except RuntimeError as error:
            raise Error(f"the assembler rejects ours: {error}") from error


def _llvm_switches() -> list[str] | None:
    """The flags that DISABLE_LLVM_OPT lists for Triton's LLVM, or None if it switches off all optimization."""
    value = os.environ.get("DISABLE_LLVM_OPT", "")
    if value.lower() in ("1", "true", "on"):
        return None
    if value.lower() in ("0", "false", "off"):
        return []
    return [f"-{name}" for name in value.split(",") if name]


def _against(ir: str, theirs: str, arguments: list[str]) -> tuple[str, str]:
    """Our assembly or Triton's, and what the command said."""
    # A file without a name cannot be left behind.
    with tempfile.TemporaryFile() as file:
        file.write(theirs.encode())
        file.flush()
        command = ["compile", "-", "-S", "-o", "-", "--compare", f"--against=/dev/fd/{file.fileno()}", *arguments]
        printed, said = run_quietly(command, ir, [file.fileno()])
    return printed.decode(), said
