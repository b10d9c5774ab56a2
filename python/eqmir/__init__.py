"""Compile LLVM IR with eqmir, an e-graph optimizer for LLVM Machine IR."""

from collections.abc import Iterable
from typing import Literal, overload

from . import measure, triton
from ._command import EqmirWarning, Error, StrPath, each, run

__all__ = ["EqmirWarning", "Error", "compile", "measure", "triton"]

_OUTPUT_FLAGS = {"assembly": ["-S"], "object": ["-c"], "code-object": []}


@overload
def compile(
    ir: str | bytes, *, output: Literal["assembly"] = ..., cpu: str | None = ..., triple: str | None = ...,
    features: Iterable[str] = ..., best: bool = ..., check: bool = ..., rules: StrPath | Iterable[StrPath] = ...,
    disable: Iterable[str] = ..., llc_flags: Iterable[str] = ...,
) -> str: ...


@overload
def compile(
    ir: str | bytes, *, output: Literal["object", "code-object"], cpu: str | None = ..., triple: str | None = ...,
    features: Iterable[str] = ..., best: bool = ..., check: bool = ..., rules: StrPath | Iterable[StrPath] = ...,
    disable: Iterable[str] = ..., llc_flags: Iterable[str] = ...,
) -> bytes: ...


def compile(
    ir: str | bytes, *, output: str = "assembly", cpu: str | None = None, triple: str | None = None,
    features: Iterable[str] = (), best: bool = False, check: bool = False, rules: StrPath | Iterable[StrPath] = (),
    disable: Iterable[str] = (), llc_flags: Iterable[str] = (),
) -> str | bytes:
    """Compiles a module, as `eqmir compile` does.

    Args:
        ir: LLVM IR as text, or bitcode.
        output: "assembly" gives text. "object" and "code-object", which a GPU runtime can load, give bytes.
        cpu: Such as "gfx942". By default, what the module says.
        triple: By default, what the module or a GPU's name says.
        features: Such as ["+wavefrontsize64"].
        best: Compile in several ways, and keep the best for each kernel. None is worse than with stock LLVM.
        check: Run each function before and after it is rewritten. A difference is an error.
        rules: Files or folders of your own rules.
        disable: Rules or sets to switch off.
        llc_flags: More flags for llc.

    Raises:
        Error: The module, an option or a rule is bad.
    """
    if output not in _OUTPUT_FLAGS:
        raise Error(f"output is {output!r}, and must be one of {', '.join(_OUTPUT_FLAGS)}")
    arguments = [
        "compile", "-", "-o", "-", *_OUTPUT_FLAGS[output],
        *each("--mcpu", cpu or ()), *each("--mtriple", triple or ()), *each("--mattr", features),
        *each("--rules", rules), *each("--disable", disable),
        *(["--best"] if best else []), *(["--check"] if check else []),
        "--", *([llc_flags] if isinstance(llc_flags, str) else llc_flags),
    ]
    result = run(arguments, ir)
    return result.decode() if output == "assembly" else result
