"""Time on the host of the same Triton kernels on both back ends: warm launches, and first calls."""

import torch
import triton
import triton.language as tl
from harness import Comparison, benchmark, into

from . import host_time
from ._replay import BACK_ENDS
from .host_time import triton_add, triton_matmul


@benchmark((4_096,))
def warm_launch(length):
    x, y, out = (torch.randn(length, device="cuda") for _ in range(3))
    contenders, kept = {}, []
    for name, back_end in BACK_ENDS.items():
        kernel = triton.jit(triton_add.fn)
        contenders[name] = into(out, kernel[(length // 1024,)], x, y, out, length, 0)
        with back_end():
            contenders[name]()
            cache, *_ = kernel.device_caches[torch.cuda.current_device()]
            kept.append((cache, dict(cache)))
    # A change of back end has emptied them.
    for cache, kernels in kept:
        cache.update(kernels)
    return Comparison(contenders, x + y, host_calls=500, host_rounds=41)


@triton.jit
def add(x, y, out, length, SALT: tl.constexpr):
    triton_add(x, y, out, length - SALT + tl.minimum(length, SALT), 0)


@triton.jit
def matmul(a, b, c, size, SALT: tl.constexpr):
    triton_matmul(a, b, c, size - SALT + tl.minimum(size, SALT), size, size, 0)


def cold(out, expected, tolerance, launch):
    """The salts are in the arithmetic, since Tilewright's cache goes by the IR."""
    comparison = host_time.cold(out, expected, tolerance, ours=launch, triton=launch)
    comparison.surroundings = BACK_ENDS
    return comparison


@benchmark((1 << 20,))
def compile_add(length):
    x, y, out = (torch.randn(length, device="cuda") for _ in range(3))
    return cold(out, x + y, 0, lambda salt: add[(length // 1024,)](x, y, out, length, salt))


@benchmark((4_096,))
def compile_matmul(size):
    a, b, c = (torch.randn(size, size, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    launch = matmul[size // 128, size // 128]
    return cold(c, a.double() @ b.double(), 1e-2, lambda salt: launch(a, b, c, size, salt))
