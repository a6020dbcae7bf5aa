"""Random inputs, and PyTorch's attention, for the groups whose checks also run without a GPU."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device=DEVICE).to(dtype)


def attend(backend, q, k, v, causal=False):
    with sdpa_kernel(backend):
        is_grouped = q.shape[1] != k.shape[1]
        return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=is_grouped)


def attend_exactly(q, k, v, causal=False):
    """In float32, and a sequence at a time, so that the scores fit in memory."""
    sequences = zip(*(x.float().split(1) for x in (q, k, v)), strict=True)
    return torch.cat([attend(SDPBackend.MATH, *sequence, causal) for sequence in sequences])
