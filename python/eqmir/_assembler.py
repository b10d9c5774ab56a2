"""Assembles our code for a Triton whose own LLVM is older than ours, and rejects some of what that writes."""

import functools
import re
from collections.abc import Callable

from ._command import run_quietly

# Starts the assembly that is ours to assemble. The features that it was compiled with follow.
MARK = "; Made by eqmir, with the features:"


def marked(assembly: str, features: str) -> str:
    # Without this line, the target is what the assembler is told.
    assembly = re.sub(r"^\t\.amdgcn_target .*\n", "", assembly, flags=re.M)
    return f"{MARK}{features}\n{assembly}"


def before(theirs: Callable[[str, str, str], bytes]) -> Callable[[str, str, str], bytes]:
    """Triton's assembler, but for marked code."""

    def assemble_amdgcn(assembly: str, cpu: str, features: str) -> bytes:
        return (_assemble if assembly.startswith(MARK) else theirs)(assembly, cpu, features)

    return assemble_amdgcn


@functools.lru_cache(maxsize=1)
def _assemble(assembly: str, cpu: str, features: str) -> bytes:
    own_features = assembly.partition("\n")[0].removeprefix(MARK)
    target = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", f"-mattr={own_features}", f"-mattr={features}"]
    return run_quietly(["-assemble", "-filetype=obj", *target], assembly, name="eqmir-llc")[0]
