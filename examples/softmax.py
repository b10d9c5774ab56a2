"""Compiles a Triton kernel for gfx942, with no GPU, and prints its assembly. Try it with EQMIR_TRITON=1."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def softmax(source, result, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    place = tl.program_id(0) * columns + column
    row = tl.load(source + place, mask=column < columns, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(result + place, weights / tl.sum(weights, axis=0), mask=column < columns)


def build(target: GPUTarget = GPUTarget("hip", "gfx942", 64), **options: object) -> triton.compiler.CompiledKernel:
    signature = {"source": "*fp16", "result": "*fp16", "columns": "i32", "BLOCK": "constexpr"}
    return triton.compile(triton.compiler.ASTSource(softmax, signature, {"BLOCK": 1024}), target, options)


if __name__ == "__main__":
    print(build().asm["amdgcn"])
