"""Builds the command and the plugin into the wheel, or takes them from the folder $EQMIR_BINARIES."""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Binaries(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        source = Path(self.root).parent
        built = os.environ.get("EQMIR_BINARIES")
        if not built:
            cargo = ["cargo", "build", "--release", "--locked", "--workspace", "--target-dir", "target"]
            subprocess.run(cargo, cwd=source, check=True)
        folder = Path(built).resolve() if built else source / "target/release"
        for name in ("eqmir", "libeqmir_llvm.so"):
            build_data["force_include"][str(folder / name)] = f"eqmir/bin/{name}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
