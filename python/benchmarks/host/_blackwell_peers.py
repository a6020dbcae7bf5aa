"""Triton kernels for sm_100, with TMA. The matmul has specialised warps."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    i, j = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for step in tl.range(tl.cdiv(k, BK), warp_specialize=True):
        total = tl.dot(a.load([i, step * BK]), b.load([step * BK, j]), total)
    c.store([i, j], total.to(tl.bfloat16))


@triton.jit
def attention(q, k, v, out, length, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    first, head = tl.program_id(0) * BM, tl.program_id(1) * length
    queries, acc = q.load([head + first, 0]), tl.zeros((BM, D), tl.float32)
    top, total = tl.full((BM,), -float("inf"), tl.float32), tl.zeros((BM,), tl.float32)
    for start in range(0, length, BN):
        scores = tl.dot(queries, k.load([head + start, 0]).T)
        new_top = tl.maximum(top, tl.max(scores, 1) * scale)
        weights, decay = tl.exp2(scores * scale - new_top[:, None]), tl.exp2(top - new_top)
        total, top = total * decay + tl.sum(weights, 1), new_top
        acc = tl.dot(weights.to(tl.bfloat16), v.load([head + start, 0]), acc * decay[:, None])
    out.store([head + first, 0], (acc / total[:, None]).to(tl.bfloat16))


def build(kernel, blocks, constants, **options):
    """The kernel whose first arguments describe blocks of bf16 with these shapes."""
    kinds = [f"tensordesc<bf16[{rows},{columns}]>" for rows, columns in blocks]
    signature = {name: "fp32" if name == "scale" else "i32" for name in kernel.arg_names}
    signature |= dict(zip(kernel.arg_names, kinds, strict=False))
    signature |= dict.fromkeys(constants, "constexpr")
    source = ASTSource(kernel, signature, constants)
    return triton.compile(source, target=GPUTarget("cuda", 100, 32), options=options)
