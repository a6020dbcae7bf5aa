"""The operations on many shapes of real models, beside the vendor's libraries.

Each benchmark is one kind of work, and gets a geometric mean. `SWEEP_SEED` draws other shapes.
"""

import contextlib
from functools import partial

import torch
from harness import Comparison, benchmark, fastest
from torch.nn import functional
from torch.nn.attention import SDPBackend

from tilewright import ops

from . import _shapes as shapes
from ._inputs import DEVICE, attend, attend_exactly, normal


def multiply(a, weight, tolerance=1e-2):
    b = weight.T
    return Comparison(
        {"ours": lambda: ops.matmul(a, b), "cublas": lambda: a @ b},
        expected=a.double() @ b.double(),
        tolerance=tolerance,
        # cuBLAS may add the parts of a split in the operands' dtype.
        peer_tolerance=5 * tolerance,
        flops=2 * a.numel() * len(weight),
    )


@benchmark(*shapes.LINEAR)
def linear(m, n, k):
    return multiply(normal(m, k), normal(n, k))


@benchmark(*shapes.SINGLE_ROWS)
def single_rows(batch, n, k):
    return multiply(normal(batch, 1, k), normal(n, k))


@benchmark(*shapes.FLOAT32)
def float32(m, n, k):
    return multiply(normal(m, k, dtype=torch.float32), normal(n, k, dtype=torch.float32), 1e-4)


@benchmark(*shapes.FLOAT64)
def float64(m, n, k):
    return multiply(normal(m, k, dtype=torch.float64), normal(n, k, dtype=torch.float64), 1e-12)


@benchmark(*shapes.ODD)
def odd_sizes(m, n, k):
    return multiply(normal(m, k), normal(n, k))


def compare_attention(q, k, v, causal):
    """The peer is the faster of cuDNN and FlashAttention, among those that take the shape."""
    peers = []
    for backend in SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION:
        with contextlib.suppress(RuntimeError):
            attend(backend, q, k, v, causal)
            peers.append(partial(attend, backend, q, k, v, causal))
    contenders = {"ours": lambda: ops.attention(q, k, v, causal), "best": fastest(peers)}
    return Comparison(contenders, attend_exactly(q, k, v, causal), tolerance=0.1)


@benchmark(*shapes.ONE_QUERY)
def one_query(batch, heads, kv_heads, dim, keys):
    k, v = normal(2, batch, kv_heads, keys, dim)
    return compare_attention(normal(batch, heads, 1, dim), k, v, causal=False)


@benchmark(*shapes.SHORT_SEQUENCES)
def short_sequences(batch, heads, kv_heads, dim, length):
    k, v = normal(2, batch, kv_heads, length, dim)
    return compare_attention(normal(batch, heads, length, dim), k, v, causal=True)


def make_calls(name, rows, length):
    """Our call and PyTorch's, as functions of one matrix, and that matrix."""
    x, weight, square = normal(rows, length), normal(length), None
    labels = torch.randint(length, (rows,), device=DEVICE)
    if name == "matmul":
        square = normal(length, length)
    elif name == "attention":
        x = x[None, None]
    calls = {
        "attention": (
            lambda x: ops.attention(x, x, x),
            lambda x: functional.scaled_dot_product_attention(x, x, x),
        ),
        "cross_entropy": (
            lambda x: ops.cross_entropy(x, labels),
            lambda x: functional.cross_entropy(x, labels),
        ),
        "cumsum": (ops.cumsum, lambda x: torch.cumsum(x, -1)),
        "layer_norm": (
            lambda x: ops.layer_norm(x, weight, weight),
            lambda x: functional.layer_norm(x, (length,), weight, weight),
        ),
        "matmul": (lambda x: ops.matmul(x, square), lambda x: x @ square),
        "rms_norm": (
            lambda x: ops.rms_norm(x, weight),
            lambda x: functional.rms_norm(x, (length,), weight, 1e-6),
        ),
        "softmax": (ops.softmax, lambda x: torch.softmax(x, -1)),
    }
    return *calls[name], x


@benchmark(*((name, *shape) for name in ("softmax", "rms_norm") for shape in shapes.LONG_ROWS))
def long_rows(name, rows, length):
    ours, peer, x = make_calls(name, rows, length)
    contenders = {"ours": partial(ours, x), "torch": partial(peer, x)}
    return Comparison(contenders, peer(x), tolerance=2e-2, bytes=2 * x.nbytes)


@benchmark(
    *[(name,) for name in ("matmul", "attention", "softmax", "rms_norm", "layer_norm", "cumsum")],
    ("cross_entropy",),
)
def host_time(name):
    ours, peer, x = make_calls(name, 32, 64)
    contenders = {"ours": partial(ours, x), "torch": partial(peer, x)}
    # Few enough calls that the GPU's queue never fills.
    return Comparison(contenders, peer(x), tolerance=0.1, host_calls=300, host_rounds=21)
