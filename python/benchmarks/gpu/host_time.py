"""Time on the host: of a warm launch, and of a first call, which compiles."""

import itertools
import os
import tempfile

import torch
import triton
import triton.language as tl
from harness import Comparison, benchmark

import tilewright as tw


@tw.kernel
def add(x, y, out, SALT: tw.Const = 0):
    tw.require(x.shape[0] > -1 - SALT, "each salt makes another kernel")
    for i in tw.grid(tw.cdiv(out.shape[0], 1024)):
        part = tw.span(i * 1024, 1024)
        out[part] = x[part] + y[part]


@triton.jit
def triton_add(x, y, out, length, SALT: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    live = at < length
    tl.store(out + at, tl.load(x + at, live) + tl.load(y + at, live), live)


@tw.kernel
def matmul(a, b, c, SALT: tw.Const):
    tw.require(a.shape[0] > -1 - SALT, "each salt makes another kernel")
    for i, j in tw.grid(tw.cdiv(c.shape[0], 128), tw.cdiv(c.shape[1], 128)):
        m, n = tw.span(i * 128, 128), tw.span(j * 128, 128)
        total = tw.zeros((128, 128), tw.float32)
        for k0 in range(0, a.shape[1], 64):
            k = tw.span(k0, 64)
            total = tw.dot(a[m, k], b[k, n], total)
        c[m, n] = total


@triton.jit
def triton_matmul(a, b, c, rows, columns, depth, SALT: tl.constexpr):
    m = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    n = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    total = tl.zeros((128, 128), tl.float32)
    for k0 in range(0, depth, 64):
        k = k0 + tl.arange(0, 64)
        left = tl.load(a + m * depth + k[None, :], (m < rows) & (k[None, :] < depth), 0.0)
        right = tl.load(b + k[:, None] * columns + n, (k[:, None] < depth) & (n < columns), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + m * columns + n, total.to(tl.bfloat16), (m < rows) & (n < columns))


@benchmark((4_096,))
def warm_launch(length):
    x, y, out = torch.randn(3, length, device="cuda")

    def ours():
        add(x, y, out)
        return out

    def in_triton():
        triton_add[((length + 1023) // 1024,)](x, y, out, length, 0)
        return out

    contenders = {"ours": ours, "torch": lambda: torch.add(x, y, out=out), "triton": in_triton}
    # Few enough calls that the GPU's queue never fills.
    return Comparison(contenders, x + y, host_calls=500, host_rounds=41)


def cold(out, expected, tolerance, **launches):
    """Each call of a contender passes a new constant, so it compiles, into an empty cache."""
    cache, salts = tempfile.TemporaryDirectory(), itertools.count(1)

    def contender(launch):
        def call():
            os.environ["TILEWRIGHT_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = cache.name
            launch(next(salts))
            return out

        return call

    contenders = {name: contender(launch) for name, launch in launches.items()}
    return Comparison(contenders, expected, tolerance, host_calls=1, host_rounds=5)


@benchmark((1 << 20,))
def compile_add(length):
    x, y, out = torch.randn(3, length, device="cuda")
    return cold(
        out,
        x + y,
        0,
        ours=lambda salt: add(x, y, out, salt),
        triton=lambda salt: triton_add[(length // 1024,)](x, y, out, length, salt),
    )


@benchmark((4_096,))
def compile_matmul(size):
    a, b, c = torch.randn(3, size, size, dtype=torch.bfloat16, device="cuda")
    grid = size // 128, size // 128
    return cold(
        c,
        a.double() @ b.double(),
        1e-2,
        ours=lambda salt: matmul(a, b, c, salt),
        triton=lambda salt: triton_matmul[grid](a, b, c, size, size, size, salt),
    )
