"""Calls `eqmir.triton.enable` once Triton has been imported. Python loads this at its start if EQMIR_TRITON is set."""

import importlib.util
import os
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import EqmirWarning, Error, triton


def start() -> None:
    try:
        rules = [path for path in os.environ.get("EQMIR_RULES", "").split(os.pathsep) if path]
        words = os.environ["EQMIR_TRITON"].split(",")
        triton.enable(rules=rules, best="best" in words, log="log" in words)
    except Error as error:
        warnings.warn(f"EQMIR_TRITON has no effect: {error}", EqmirWarning, stacklevel=2)


class Finder:
    """Finds nothing itself, but adds `start` to the loading of Triton."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "triton":
            return None
        # A program may only ask whether Triton is there, so this stays until it is loaded.
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_start(module: ModuleType) -> None:
                load(module)
                start()

            setattr(spec.loader, "exec_module", load_and_start)
        return spec


sys.meta_path.insert(0, Finder())
