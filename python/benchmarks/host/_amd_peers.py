"""Triton kernels for gfx942, with the masks that ours have and every promise of alignment."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    i = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    j = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        steps = start + tl.arange(0, BK)
        left = tl.load(a + i * k + steps[None, :], (i < m) & (steps[None, :] < k), 0)
        right = tl.load(b + steps[:, None] * n + j, (steps[:, None] < k) & (j < n), 0)
        total = tl.dot(left, right, total)
    tl.store(c + i * n + j, total.to(tl.bfloat16), (i < m) & (j < n))


@triton.jit
def softmax(x, y, columns, SIZE: tl.constexpr):
    j = tl.arange(0, SIZE)
    at = tl.program_id(0) * columns + j
    values = tl.load(x + at, j < columns, -float("inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values, 0))
    tl.store(y + at, weights * (1 / tl.sum(weights, 0)), j < columns)


def build(kernel, arrays, warps, constants):
    """The assembly and the LDS bytes of a kernel whose first `arrays` arguments are bf16."""
    signature, facts = {}, {}
    for position, name in enumerate(kernel.arg_names):
        if name in constants:
            signature[name] = "constexpr"
            continue
        signature[name] = "*bf16" if position < arrays else "i32"
        facts[position,] = [["tt.divisibility", 16]]
        if position < arrays:
            facts[position,].append(["tt.pointer_range", 32])
    compiled = triton.compile(
        ASTSource(kernel, signature, constants, facts),
        target=GPUTarget("hip", "gfx942", 64),
        options={"num_warps": warps},
    )
    return compiled.asm["amdgcn"], compiled.metadata.shared
