"""`ops.matmul` in bf16, beside cuBLAS and a Triton kernel that uses TMA."""

import torch
from harness import Comparison, benchmark

from tilewright import ops

from . import _triton_peers as triton_peers


def operand(rows, columns, order):
    """As in BLAS, "T" is the transpose of a stored matrix and "N" is the matrix itself."""
    if order == "T":
        return operand(columns, rows, "N").T
    return torch.randn(rows, columns, dtype=torch.bfloat16, device="cuda")


def compare(m, n, k, orders):
    a, b, c = operand(m, k, orders[0]), operand(k, n, orders[1]), operand(m, n, "N")
    return Comparison(
        {
            "ours": lambda: ops.matmul(a, b, out=c),
            "cublas": lambda: torch.matmul(a, b, out=c),
            "triton": triton_peers.matmul(a, b, c),
        },
        expected=a.double() @ b.double(),
        tolerance=1e-2,
        flops=2 * m * n * k,
    )


@benchmark(
    (4_096, 4_096, 4_096),
    (8_192, 8_192, 8_192),
    (4_096, 2_112, 7_168),
    (128, 7_168, 7_168),
    (4_097, 4_104, 4_104),
)
def shapes(m, n, k):
    return compare(m, n, k, "NT")


@benchmark(("NN",), ("TN",), ("TT",))
def orders(orders):
    return compare(4_096, 4_096, 4_096, orders)


@benchmark((1, 8_192, 8_192), (16, 8_192, 8_192), (4, 28_672, 4_096))
def mxfp4_weights(m, n, k):
    """The peer's weights are already in bfloat16."""
    x, packed = operand(m, k, "N"), torch.randint(256, (n, k // 2), device="cuda")
    exponents = torch.randint(-3, 2, (n, k // 32), device="cuda")
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device="cuda")
    numbers = torch.cat([magnitudes, -magnitudes])[torch.stack([packed & 15, packed >> 4], 2)]
    wide = (numbers.flatten(1) * 2.0 ** exponents.repeat_interleave(32, 1)).bfloat16().T
    b, scales = packed.byte().T, (exponents + 127).byte().view(torch.float8_e8m0fnu).T
    return Comparison(
        {"ours": lambda: ops.scaled_matmul(x, b, None, scales), "cublas": lambda: x @ wide},
        expected=x.double() @ wide.double(),
        tolerance=1e-2,
    )
