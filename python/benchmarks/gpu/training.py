"""Attention's backward pass, and grouped, int4 and balanced products, beside PyTorch's."""

import torch
from harness import Comparison, benchmark, into
from torch.nn.attention import SDPBackend

from tilewright import ops
from tilewright.ops import _matmul, _planning, _stream_k, _tiling
from tilewright.ops._host import find_gpu

from ._inputs import DEVICE, attend, attend_exactly, normal


@benchmark(
    *((dim, mask, 4, 16, 4_096) for dim in (64, 128) for mask in ("full", "causal")),
    *((dim, "causal", 16, 16, 1_024) for dim in (64, 128)),
)
def attention_backward(dim, mask, batch, heads, length):
    *inputs, dout = (normal(batch, heads, length, dim) for _ in range(4))
    inputs, causal = [x.requires_grad_() for x in inputs], mask == "causal"

    def differentiate(out):
        return lambda: torch.autograd.grad(out, inputs, dout, retain_graph=True)

    contenders = {"ours": differentiate(ops.attention(*inputs, causal))}
    if DEVICE == "cuda":
        contenders["cudnn"] = differentiate(attend(SDPBackend.CUDNN_ATTENTION, *inputs, causal))
    contenders["flash"] = differentiate(attend(SDPBackend.FLASH_ATTENTION, *inputs, causal))
    expected = torch.autograd.grad(attend_exactly(*inputs, causal), inputs, dout.float())
    flops = 10 * dout.numel() * length // (2 if causal else 1)
    return Comparison(contenders, expected, tolerance=0.25, flops=flops)


# The experts, and the outputs and inputs of one: of Mixtral, Qwen3 30B and DeepSeek-V2-Lite.
EXPERTS = (8, 14_336, 4_096), (8, 4_096, 14_336), (128, 1_536, 2_048), (64, 2_816, 2_048)


@benchmark(*((rows, *experts) for experts in EXPERTS for rows in (1_024, 32_768)))
def grouped_matmul(rows, groups, n, k):
    """Each row chooses its expert at random, and some experts are three times as likely."""
    a, b = normal(rows, k), normal(groups, n, k).mT
    choices = torch.multinomial(torch.linspace(1, 3, groups, device=DEVICE), rows, True)
    sizes = choices.bincount(minlength=groups)
    offs = sizes.cumsum(0).int()
    parts = zip(a.split(sizes.tolist()), b, strict=True)
    return Comparison(
        {
            "ours": lambda: ops.grouped_matmul(a, b, offs),
            "torch": lambda: torch._grouped_mm(a, b, offs),
        },
        expected=torch.cat([left.float() @ right.float() for left, right in parts]),
        tolerance=1e-2,
        flops=2 * rows * n * k,
    )


@benchmark(*((rows, 8_192, 8_192) for rows in (1, 16, 64, 512)))
def int4_matmul(rows, n, k):
    """The peer's weights are already in bfloat16."""
    x, codes = normal(rows, k), torch.randint(-8, 8, (n, k), device=DEVICE)
    packed = (codes[:, ::2] & 15 | codes[:, 1::2] << 4).to(torch.uint8)
    scales = 2 ** normal(k // 128, n).round()
    wide = (codes * scales.T.repeat_interleave(128, 1)).bfloat16().T
    contenders = {"ours": lambda: ops.int4_matmul(x, packed, scales), "cublas": lambda: x @ wide}
    return Comparison(contenders, x.double() @ wide.double(), tolerance=2e-2)


@benchmark(
    ("bfloat16", 1, 4_096, 14_336, 64, 64, 128),
    ("bfloat16", 300, 37_888, 3_584, 128, 256, 64),
    ("bfloat16", 4_096, 2_112, 7_168, 128, 256, 64),
    ("float32", 1_344, 2_624, 2_112, 128, 128, 64),
    ("float64", 3_264, 2_688, 3_904, 128, 128, 32),
)
def stream_k(dtype, m, n, k, *tile):
    """A balanced last wave, beside the best plan without one."""
    a, b, c = (normal(*shape, dtype=getattr(torch, dtype)) for shape in ((m, k), (n, k), (m, n)))
    product, b = _planning.Product(1, m, n, k, dtype), b.T
    kernel, constants = _matmul.find_kernel(_planning.choose_plan(find_gpu(a), product, False))
    contenders = {
        "ours": into(c, _stream_k.multiply_balanced, a, b, c, _tiling.Tiling(*tile)),
        "waves": into(c, kernel, a, b, c, *constants),
        "cublas": lambda: a @ b,
    }
    return Comparison(contenders, a.double() @ b.double(), tolerance=1e-2, flops=2 * m * n * k)
