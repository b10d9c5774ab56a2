"""Builds the command, the code generator and the plugin into the wheel, or takes them from the folder $EQMIR_BINARIES."""

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NAMES = ("eqmir", "eqmir-llc", "libeqmir_llvm.so")
# The first manylinux whose libstdc++ has each of these versions of its symbols.
FIRST_WITH_GLIBCXX = {26: 31, 28: 31, 29: 34, 30: 35, 32: 39, 33: 39}


def least_glibc(binary: Path) -> int:
    """The minor version of the oldest manylinux that has all that the binary needs."""
    needs = subprocess.run(["objdump", "-p", binary], check=True, capture_output=True, text=True).stdout
    for_library = [FIRST_WITH_GLIBCXX.get(int(each), 28) for each in re.findall(r"GLIBCXX_3\.4\.(\d+)", needs)]
    return max([28, *for_library, *map(int, re.findall(r"GLIBC_2\.(\d+)", needs))])


class Binaries(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        source = Path(self.root).parent
        built = os.environ.get("EQMIR_BINARIES")
        if not built:
            cargo = ["cargo", "build", "--release", "--locked", "--workspace", "--target-dir", "target"]
            subprocess.run([*cargo, "--features", "eqmir-codegen/static-llvm"], cwd=source, check=True)
        folder = Path(built).resolve() if built else source / "target/release"
        for name in NAMES:
            build_data["force_include"][str(folder / name)] = f"eqmir/bin/{name}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_2_{max(least_glibc(folder / name) for name in NAMES)}_{platform.machine()}"
