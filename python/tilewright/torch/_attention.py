"""Attention's operators."""

from typing import Any

import torch

from ..ops._attention import attention_forward
from ..ops._attention_arguments import check_attention
from ..ops._attention_gradient import attention_backward
from ._library import OPERATORS, define, like, route

# What follows q, k and v, in the order of `check_attention`.
OPTIONS = (
    "Tensor? seqlens_q, Tensor? seqlens_k, Tensor? cu_seqlens_q, Tensor? cu_seqlens_k, "
    "Tensor? block_table, bool causal, float? scale, str align, int[] window_size"
)


@route
def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    *,
    scale: float | None = None,
    align: str = "upper_left",
    window_size: tuple[int, int] = (-1, -1),
    seqlens_q: Any = None,
    seqlens_k: Any = None,
    cu_seqlens_q: Any = None,
    cu_seqlens_k: Any = None,
    block_table: Any = None,
) -> Any:
    tables = seqlens_q, seqlens_k, cu_seqlens_q, cu_seqlens_k, block_table
    return OPERATORS.attention(q, k, v, *tables, bool(causal), scale, align, window_size)[0]


def _allocate_levels(q: Any) -> Any:
    return q.new_empty(q.shape[:3], dtype=torch.float32)


def _forward(q: Any, k: Any, v: Any, *options: Any) -> Any:
    problem, levels = check_attention(q, k, v, *options), _allocate_levels(q)
    return attention_forward(q, k, v, problem, levels), levels


def _fake_forward(q: Any, k: Any, v: Any, *options: Any) -> Any:
    check_attention(q, k, v, *options)
    return q.new_empty((*q.shape[:3], v.shape[3])), _allocate_levels(q)


def _backward(dout: Any, out: Any, levels: Any, q: Any, k: Any, v: Any, *options: Any) -> Any:
    # The gradient of a sum is one element, broadcast, which TMA could not copy.
    dout = dout if dout.stride(3) == 1 else dout.contiguous()
    return attention_backward(dout, q, k, v, out, levels, check_attention(q, k, v, *options))


def _gradient(dout: Any, _: Any, out: Any, levels: Any, q: Any, k: Any, v: Any, *rest: Any) -> Any:
    *tables, table = rest[:5]
    if table is None:
        return OPERATORS.attention_backward(dout, out, levels, q, k, v, *rest)

    # Sequences may share a page, so each gets a copy, and the copies' gradients are added. An
    # entry out of range stands for one more page, of zeros.
    pages, size = k.shape[0], k.shape[2]
    index = torch.where((table >= 0) & (table < pages), table, pages).long()
    padded = [torch.cat([x, x.new_zeros((1, *x.shape[1:]))]) for x in (k, v)]
    copies = [x[index].transpose(1, 2).flatten(2, 3) for x in padded]
    dq, *parts = OPERATORS.attention_backward(
        dout, out, levels, q, *copies, *tables, None, *rest[5:]
    )
    parts = [x.unflatten(2, (table.shape[1], size)).transpose(1, 2) for x in parts]
    return dq, *(
        torch.zeros_like(x).index_put((index,), part, accumulate=True)[:pages]
        for x, part in zip(padded, parts, strict=True)
    )


define(
    "attention_backward(Tensor dout, Tensor out, Tensor levels, Tensor q, Tensor k, Tensor v, "
    f"{OPTIONS}) -> (Tensor, Tensor, Tensor)",
    _backward,
    lambda dout, out, levels, q, k, v, *_: (like(q), like(k), like(v)),
)
define(
    f"attention(Tensor q, Tensor k, Tensor v, {OPTIONS}) -> (Tensor, Tensor)",
    _forward,
    _fake_forward,
    _gradient,
    keep=lambda results, *inputs: [*results, *inputs],
    lowered=3,
)
