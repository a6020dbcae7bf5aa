"""Our code for sm_100a beside Triton's for the same tile, as ours/Triton's. It needs no GPU.

The time is the simulator's, which checks the result. The point is in the notes: the registers that
the SASS names, shared memory with as many stages, and the instructions that all warps together run
in one round of the main loop. A case fails unless that loop works on tensor memory.
"""

import math

import demo
import numpy as np
from harness import Comparison, benchmark, into

import tilewright as tw

WARPS = 8


@tw.kernel
def _attention(q, k, v, out, scale, BM: tw.Const, BN: tw.Const, D: tw.Const):
    for head, i in tw.grid(len(q), tw.cdiv(q.shape[1], BM)):
        m, d = tw.span(i * BM, BM), tw.span(0, D)
        queries, acc = q[head, m, d], tw.zeros((BM, D), tw.float32)
        top, total = tw.full((BM,), -math.inf, tw.float32), tw.zeros((BM,), tw.float32)
        for start in range(0, k.shape[1], BN):
            n = tw.span(start, BN)
            scores = tw.dot(queries, k[head, n, d].T)
            new_top = tw.maximum(top, tw.max(scores, 1) * scale)
            weights = tw.exp2(tw.fma(scores, scale, -new_top[:, None]), approx=True)
            decay = tw.exp2(top - new_top, approx=True)
            total, top = total * decay + tw.sum(weights, 1), new_top
            acc = tw.dot(weights.astype(v.dtype), v[head, n, d], acc * decay[:, None])
        out[head, m, d] = acc / total[:, None]


def count_instructions(binary):
    """All warps run a loop that loads from tensor memory, and one warp runs any other."""
    return sum(
        len(most) + (WARPS - 1) * len(fewest) * any(name.startswith("LDTM") for name in fewest)
        for fewest, most in binary.loops
    )


def compare(kernel, arguments, expected, peer, blocks, needed, stages, **constants):
    from . import _blackwell_peers, _sass

    options = {"num_warps": WARPS, "num_stages": stages}
    kernel = kernel.options(target="sm_100a", **options)
    built = _blackwell_peers.build(getattr(_blackwell_peers, peer), blocks, constants, **options)
    ours, theirs = (
        _sass.assemble(ptx, "|".join(needed))
        for ptx in (kernel.compile(*arguments, **constants).text("asm"), built.asm["ptx"])
    )
    names = {name.partition(".")[0] for loop in ours.loops for name in loop.most}
    if missing := set(needed) - names:
        raise AssertionError(f"the main loop has no {', '.join(sorted(missing))}")
    shared = kernel.explain(*arguments, **constants).shared_bytes
    return Comparison(
        {"ours": into(arguments[len(blocks) - 1], kernel, *arguments, **constants)},
        expected,
        tolerance=2e-2,
        host_calls=1,
        host_rounds=1,
        notes={
            "registers": f"{ours.registers}/{theirs.registers}",
            "shared": f"{shared}/{built.metadata.shared}",
            "instructions": f"{count_instructions(ours)}/{count_instructions(theirs)}",
        },
    )


@benchmark((128, 256, 64, 4), (128, 128, 64, 6))
def matmul(bm, bn, bk, stages):
    arguments, expected = demo.matmul(256, 256, 256)
    blocks, needed = [(bm, bk), (bk, bn), (bm, bn)], ["UTCHMMA", "UTCBAR", "UTMALDG"]
    kernel, tile = demo.load("matmul", "py"), {"BM": bm, "BN": bn, "BK": bk}
    return compare(kernel, arguments, expected, "matmul", blocks, needed, stages, **tile)


@benchmark((128, 128, 128, 2), (128, 128, 64, 4))
def attention(bm, bn, dim, stages):
    q, k, v, out = np.random.default_rng(0).normal(size=(4, 1, 384, dim)).astype(tw.bfloat16)
    weights = np.exp2(0.1 * q.astype("f4") @ k.astype("f4").swapaxes(1, 2))
    expected = weights / weights.sum(2, keepdims=True) @ v.astype("f4")
    blocks = [(bm, dim), (bn, dim), (bn, dim), (bm, dim)]
    needed, tile = ["UTCHMMA", "UTMALDG", "LDTM", "STTM"], {"BM": bm, "BN": bn, "D": dim}
    arguments = q, k, v, out, np.float32(0.1)
    return compare(_attention, arguments, expected, "attention", blocks, needed, stages, **tile)
