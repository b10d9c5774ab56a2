"""A Triton program with a driver that needs no GPU. Its argument says whose code goes wrong: none, ours or both."""

import itertools
import sys
from types import SimpleNamespace

import triton
from softmax import softmax
from triton.backends.compiler import GPUTarget

noise = itertools.count()
# Triton 3.6 imports torch before it asks a tensor for its size.
sys.modules["torch"] = SimpleNamespace(Tensor=type(None))


class Truths(list):
    def __or__(self, other):
        return Truths(a or b for a, b in zip(self, other))

    def __and__(self, other):
        return Truths(a and b for a, b in zip(self, other))

    def all(self):
        return all(self)


class Tensor:
    dtype = triton.language.float16

    def __init__(self, values):
        self.values = list(values)
        self.data = self

    def data_ptr(self):
        return 1024

    def ptr_range(self):
        return 1024

    def clone(self):
        return Tensor(self.values)

    def copy_(self, other):
        self.values[:] = other.values

    def __eq__(self, other):
        return Truths(a == b for a, b in zip(self.values, other.values))

    def __ne__(self, other):
        return Truths(a != b for a, b in zip(self.values, other.values))


class Driver:
    """A launch adds 1 to the first value of its first tensor, and sets the second."""
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 65536},
        load_binary=lambda *_: (1, 1, 0, 0, 1024), unload_module=lambda module: None)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("hip", "gfx942", 64)

    def launcher_cls(self, source, metadata):
        def launch(*arguments):
            self.is_ours = hasattr(metadata, "eqmir")
            values = next(each for each in arguments if isinstance(each, Tensor)).values
            values[0] += 1
            values[1] = {"none": 0, "ours": self.is_ours, "both": next(noise)}[sys.argv[1]]
        return launch

    def get_benchmarker(self):
        def benchmark(launch, quantiles):
            launch()
            return [1.5 if self.is_ours else 2.0] * len(quantiles)
        return benchmark


triton.runtime.driver.set_active(Driver())
tensors = [Tensor([0, 0, float("nan")]) for _ in range(2)]
for _ in range(2):
    softmax[(1,)](*tensors, 1000, BLOCK=1024)
print("two launches counted" if tensors[0].values[0] == 2 else tensors[0].values)
