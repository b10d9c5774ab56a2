"""Checks eqmir on a real GPU: runs a Triton program's kernels with and without it, and compares results and times."""

import argparse
import importlib
import runpy
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import triton as hook

__all__ = ["Measurement", "run"]


@dataclass(frozen=True)
class Measurement:
    """The first launch of one compiled kernel. Times are medians, in milliseconds."""
    kernel: str
    results: str
    """`same`, `DIFFERENT`, or `unsteady` if two runs of Triton's own code differ, as with atomic sums."""
    time_without: float
    time_with: float
    model: str
    """What `metadata.eqmir` says."""

    def __str__(self) -> str:
        times = f"{self.time_without:.4f} -> {self.time_with:.4f} ms, measured {self.time_with / self.time_without:.3f}"
        return f"{self.kernel}: results {self.results}; {times}; it {self.model}"


def run(program: Callable[[], object]) -> list[Measurement]:
    """Calls `program`, and measures each kernel at its first launch. The program goes on with Triton's own results.

    Only tensors that are arguments of the launch are saved and compared. eqmir is off afterwards.
    """
    kernel_type = importlib.import_module("triton").JITFunction
    launch = kernel_type.run
    found: dict[str, Measurement] = {}

    def measuring(kernel: Any, *arguments: Any, grid: Any, warmup: bool, **named: Any) -> Any:
        theirs = launch(kernel, *arguments, grid=grid, warmup=True, **named)
        if not warmup and theirs.hash not in found:
            tensors = [each for each in (*arguments, *named.values()) if hasattr(each, "data_ptr") and hasattr(each, "clone")]
            found[theirs.hash] = _measure(kernel, lambda: launch(kernel, *arguments, grid=grid, warmup=False, **named), tensors)
        return launch(kernel, *arguments, grid=grid, warmup=warmup, **named)

    hook.enable()
    hook.disable()
    kernel_type.run = measuring
    try:
        program()
    finally:
        kernel_type.run = launch
    return list(found.values())


def _measure(kernel: Any, launch: Callable[[], Any], tensors: list[Any]) -> Measurement:
    """Leaves the tensors as they were."""
    inputs = [tensor.clone() for tensor in tensors]

    def restore() -> None:
        for tensor, saved in zip(tensors, inputs):
            tensor.data.copy_(saved)

    def results() -> list[Any]:
        launch()
        written = [tensor.clone() for tensor in tensors]
        restore()
        return written

    def time() -> float:
        benchmark = importlib.import_module("triton").runtime.driver.active.get_benchmarker()
        median, *_ = benchmark(launch, quantiles=(0.5, 0.2, 0.8))
        restore()
        return float(median)

    expected = results()
    is_steady = _are_same(expected, results())
    time_without = time()
    # Triton keeps what it has compiled for a kernel, whatever the key of its cache on disk.
    compiled = kernel.device_caches
    kernel.device_caches = defaultdict(kernel.create_binder)
    hook.enable()
    try:
        verdict = "same" if _are_same(expected, results()) else "DIFFERENT" if is_steady else "unsteady"
        metadata = launch().metadata
        return Measurement(metadata.name, verdict, time_without, time(), metadata.eqmir)
    finally:
        hook.disable()
        kernel.device_caches = compiled


def _are_same(first: list[Any], second: list[Any]) -> bool:
    """A NaN is the same as any other."""
    return all(((a == b) | (a != a) & (b != b)).all() for a, b in zip(first, second))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="a Python file that launches Triton kernels")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="its own arguments")
    given = parser.parse_args()
    if not Path(given.program).is_file():
        parser.error(f"no such file: {given.program}")
    sys.argv = [given.program, *given.arguments]
    sys.path.insert(0, str(Path(given.program).resolve().parent))

    def program() -> None:
        try:
            runpy.run_path(given.program, run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise

    found = run(program)
    print("\n".join(map(str, found)) or "The program launched no kernel.")
    sys.exit(not found or any(each.results == "DIFFERENT" for each in found))
