"""The .mlir kernels in examples/, beside their Python twins, PyTorch and Triton."""

import demo
import torch
from harness import Comparison, benchmark, into

from . import _triton_peers as triton_peers


def contenders(name, torch_peer, *arguments):
    """Every example writes its last argument."""
    out = arguments[-1]
    return {
        "mlir": into(out, demo.load(name, "mlir"), *arguments),
        "python": into(out, demo.load(name, "py"), *arguments),
        "torch": torch_peer,
        "triton": getattr(triton_peers, name)(*arguments),
    }


@benchmark((1 << 28,))
def saxpy(length):
    x, start = torch.randn(2, length, device="cuda")
    y = torch.empty_like(x)
    return Comparison(
        contenders("saxpy", lambda: y.add_(x, alpha=0.5), 0.5, x, y),
        expected=0.5 * x.double() + start,
        tolerance=1e-6,
        bytes=3 * x.nbytes,
        reset=lambda: y.copy_(start),
    )


@benchmark((16_384, 16_384))
def transpose(rows, columns):
    x = torch.randn(rows, columns, device="cuda")
    y = x.new_empty(columns, rows)
    return Comparison(contenders("transpose", lambda: y.copy_(x.T), x, y), x.T, bytes=2 * x.nbytes)


@benchmark((65_536, 4_096))
def softmax(rows, columns):
    x = torch.randn(rows, columns, dtype=torch.bfloat16, device="cuda")
    return Comparison(
        contenders("softmax", lambda: torch.softmax(x, 1), x, torch.empty_like(x)),
        expected=torch.softmax(x.double(), 1),
        tolerance=1e-2,
        bytes=2 * x.nbytes,
    )


@benchmark((65_536, 4_096))
def row_cumsum(rows, columns):
    x = torch.randn(rows, columns, device="cuda")
    y = torch.empty_like(x)
    return Comparison(
        contenders("row_cumsum", lambda: torch.cumsum(x, 1, out=y), x, y),
        expected=torch.cumsum(x.double(), 1),
        tolerance=1e-4,
        bytes=2 * x.nbytes,
    )


@benchmark((4_096,))
def matmul(size):
    a, b, c = torch.randn(3, size, size, dtype=torch.bfloat16, device="cuda")
    return Comparison(
        contenders("matmul", lambda: torch.matmul(a, b, out=c), a, b, c),
        expected=a.double() @ b.double(),
        tolerance=1e-2,
        flops=2 * size**3,
    )
