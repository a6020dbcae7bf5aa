"""Products with more to them than `a @ b`: fp8 with scales, attention, and grids of blocks."""

import torch
from harness import Comparison, benchmark
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from tilewright import ops


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda").to(dtype)


SHAPES = (4_096, 4_096, 4_096), (8_192, 8_192, 8_192), (4_096, 2_112, 7_168), (128, 7_168, 7_168)


@benchmark(*((scales, *shape) for scales in ("rows", "blocks") for shape in SHAPES))
def fp8(scales, m, n, k):
    """Block scales repeat the peer's row and column scales, so that both give one result."""
    a, b = normal(m, k, dtype=torch.float8_e4m3fn), normal(n, k, dtype=torch.float8_e4m3fn).T
    rows, blocks = (torch.rand(shape, device="cuda") + 1 for shape in ((m, 1), (1, -(-n // 128))))
    columns = blocks.repeat_interleave(128, 1)[:, :n].contiguous()
    by_block = rows.T.repeat(k // 128, 1).T, blocks.repeat(k // 128, 1)
    given = (rows, columns) if scales == "rows" else by_block
    return Comparison(
        {
            "ours": lambda: ops.scaled_matmul(a, b, *given),
            "torch": lambda: torch._scaled_mm(a, b, rows, columns, out_dtype=torch.bfloat16),
        },
        expected=a.double() @ b.double() * rows * columns,
        tolerance=1e-2,
        flops=2 * m * n * k,
    )


@benchmark(("full",), ("causal",))
def attention(mask):
    shape, causal = (4, 16, 4_096, 128), mask == "causal"
    q, k, v = (normal(*shape) for _ in range(3))

    def peer(backend, q, k, v):
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v, is_causal=causal)

    return Comparison(
        {
            "ours": lambda: ops.attention(q, k, v, causal),
            "cudnn": lambda: peer(SDPBackend.CUDNN_ATTENTION, q, k, v),
            "flash": lambda: peer(SDPBackend.FLASH_ATTENTION, q, k, v),
        },
        expected=peer(SDPBackend.MATH, q.float(), k.float(), v.float()),
        tolerance=0.1,
        flops=4 * q.numel() * shape[2] // (2 if causal else 1),
    )


@benchmark()
def qkv():
    x, weights = normal(8_192, 4_096), [normal(n, 4_096).T for n in (4_096, 1_024, 1_024)]
    return Comparison(
        {
            "ours": lambda: ops.tiled_matmul([[x]], [weights])[0],
            "cublas": lambda: [x @ w for w in weights],
        },
        expected=[x.double() @ w.double() for w in weights],
        tolerance=1e-2,
        flops=2 * x.numel() * sum(w.shape[1] for w in weights),
    )
