"""Switches eqmir on for the AMD back end of Triton 3.6 and later.

Triton has its own LLVM, which cannot load the plugin. So each kernel's IR also goes through
`eqmir compile`, and that assembly takes the place of Triton's if it models better.
A compiled kernel's `metadata.eqmir` says what happened to it.
"""

import hashlib
import importlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import _assembler
from ._command import COMMAND, Error, StrPath, each, run
from ._kernels import KernelCompiler, Request

__all__ = ["disable", "enable"]

BACK_END = "triton.backends.amd.compiler"
OLDEST = (3, 6)

# Each object of Triton's, the name of the attribute that ours stands in for, and its own value.
_replaced: list[tuple[Any, str, Any]] = []
# What became of the kernel that this thread is compiling.
_current = threading.local()


def enable(*, rules: StrPath | Iterable[StrPath] = (), check: bool = False, best: bool = False, log: bool = False) -> None:
    """Compiles later kernels with eqmir. One that fails keeps Triton's code, with an `EqmirWarning`.

    Args:
        rules: Files or folders of your own rules.
        check: Run each function before and after it is rewritten.
        best: Compile each kernel in several ways, and keep the best. That takes about three times as long.
        log: Print a line to standard error for each kernel that is compiled.

    Raises:
        Error: Triton is missing or too old, or a rule is bad. Nothing has then changed.
    """
    compiler = _back_end()
    rule_flags = each("--rules", [Path(flag.removeprefix("=")).absolute() for flag in each("", rules)])
    flags = rule_flags + (["--check"] if check else [])
    # A fault that every kernel would meet must not leave Triton's code in the cache under our key.
    run(["compile", "-", "-S", "--mcpu=gfx942", *_llvm_flags(), *flags], "define void @f() { ret void }")
    command = hashlib.sha256(COMMAND.read_bytes()).hexdigest()
    disable()
    their_key = compiler.HIPBackend.hash

    def key(backend: Any) -> str:
        return f"{their_key(backend)}-eqmir-{command}-{best}-{os.environ.get('EQMIR_LLC')}-{_fingerprint(rule_flags)}"

    _replace(compiler.HIPBackend, "hash", key)
    _replace(compiler.HIPBackend, "make_amdgcn", staticmethod(_recording(compiler.HIPBackend.make_amdgcn, log)))
    has_library = hasattr(compiler, "compile_amdgpu")
    assembles = not has_library and "EQMIR_LLC" not in os.environ
    ours = KernelCompiler(compiler, [*_llvm_flags(), *flags, "--best" if best else "--if-faster"], assembles)
    if has_library:
        _replace(compiler, "compile_amdgpu", _after_library(compiler.compile_amdgpu, ours))
    else:
        amd = SimpleNamespace(**vars(compiler.amd))
        amd.assemble_amdgcn = _assembler.before(amd.assemble_amdgcn)
        _replace(compiler, "amd", amd)
        llvm = SimpleNamespace(**vars(compiler.llvm))
        llvm.translate_to_asm = _after_llvm(llvm.translate_to_asm, ours)
        _replace(compiler, "llvm", llvm)


def disable() -> None:
    """Leaves later kernels to Triton."""
    while _replaced:
        setattr(*_replaced.pop())


def _replace(owner: Any, name: str, value: Any) -> None:
    _replaced.append((owner, name, vars(owner)[name]))
    setattr(owner, name, value)


def _back_end() -> Any:
    try:
        version = importlib.import_module("triton").__version__
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
            raise Error(f"this is Triton {version}, and eqmir needs Triton 3.6 or later")
        compiler = importlib.import_module(BACK_END)
    except ImportError as error:
        raise Error(f"cannot load Triton's AMD back end: {error}") from error
    has_generator = hasattr(compiler, "compile_amdgpu") or hasattr(compiler.llvm, "translate_to_asm")
    if not (has_generator and hasattr(compiler.HIPBackend, "make_amdgcn")):
        raise Error(f"Triton {version} makes its code in a way that this eqmir does not know")
    return compiler


def _llvm_flags() -> list[str]:
    """Whatever else is installed, a kernel gets the code generator of the wheel."""
    return [] if "EQMIR_LLC" in os.environ else ["--llvm=23"]


def _fingerprint(rule_flags: list[str]) -> str:
    """Follows the code generator and the rule files as they are now, which is how the next kernel will find them."""
    try:
        return run(["fingerprint", *rule_flags]).decode()
    except Error:
        # The kernel will meet the same fault, and say so.
        return "unusable"


def _recording(stage: Callable[[str, dict[str, Any], Any], str], log: bool) -> Callable[[str, dict[str, Any], Any], str]:
    """Triton's stage from IR to assembly, which also puts our outcome among what Triton caches."""

    def make_amdgcn(ir: str, metadata: dict[str, Any], options: Any) -> str:
        _current.outcome = "keeps Triton's code: it was not compiled in the usual way"
        assembly = stage(ir, metadata, options)
        metadata["eqmir"] = _current.outcome
        if log:
            print(f"eqmir: {metadata['name']} on {options.arch} {_current.outcome}", file=sys.stderr)
        return assembly

    return make_amdgcn


def _after_library(theirs: Callable[..., str], ours: KernelCompiler) -> Callable[..., str]:
    """From Triton 3.9 on, a library of its own makes the code."""

    def compile_amdgpu(ir: str, triple: str, cpu: str, features: str, *more: Any, **named: Any) -> str:
        assembly = theirs(ir, triple, cpu, features, *more, **named)
        request = Request(ir, cpu, features, named.get("flags", ()), named.get("enable_fp_fusion", False))
        assembly, _current.outcome = ours.better(request, assembly)
        return assembly

    return compile_amdgpu


def _after_llvm(theirs: Callable[..., Any], ours: KernelCompiler) -> Callable[..., Any]:
    def translate_to_asm(ir: str, triple: str, cpu: str, features: str, flags: list[str], fuses: bool, *more: Any) -> Any:
        code = theirs(ir, triple, cpu, features, flags, fuses, *more)
        if isinstance(code, str):
            code, _current.outcome = ours.better(Request(ir, cpu, features, flags, fuses), code)
        return code

    return translate_to_asm
