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
    scale = None if scale is None else float(scale)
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


def _gradient(
    dout: Any, needs: Any, out: Any, levels: Any, q: Any, k: Any, v: Any, *rest: Any
) -> Any:
    *tables, table = rest[:5]
    if table is None:
        return OPERATORS.attention_backward(dout, out, levels, q, k, v, *rest)

    # Sequences may share a page, so each gets a copy, and the copies' gradients are added.
    copies = [OPERATORS.gather_pages(x, table) for x in (k, v)]
    dq, *parts = OPERATORS.attention_backward(
        dout, out, levels, q, *copies, *tables, None, *rest[5:]
    )
    return dq, *(
        OPERATORS.add_pages(part, table, cache) if is_needed else None
        for part, cache, is_needed in zip(parts, (k, v), needs[1:3], strict=True)
    )


def _locate_pages(cache: Any, table: Any) -> tuple[Any, Any]:
    """Each entry's page, and a mask of the entries that are out of range."""
    is_outside = (table < 0) | (table >= len(cache))
    return table.long().masked_fill(is_outside, 0), is_outside[..., None, None, None]


def _allocate_copies(cache: Any, table: Any) -> Any:
    _, heads, size, dim = cache.shape
    return cache.new_empty((table.shape[0], heads, table.shape[1] * size, dim))


def _as_pages(copies: Any, table: Any, cache: Any) -> Any:
    return copies.unflatten(2, (table.shape[1], cache.shape[2])).transpose(1, 2)


def _gather_pages(cache: Any, table: Any) -> Any:
    copies = _allocate_copies(cache, table)
    if not len(cache):
        return copies.zero_()
    index, is_outside = _locate_pages(cache, table)
    _as_pages(copies, table, cache).copy_(cache[index]).masked_fill_(is_outside, 0)
    return copies


def _add_pages(copies: Any, table: Any, cache: Any) -> Any:
    """On a GPU, PyTorch sorts the entries and adds in order, where Inductor would use atomics."""
    sums = cache.new_zeros(cache.shape)
    if not len(cache):
        return sums
    index, is_outside = _locate_pages(cache, table)
    pages = _as_pages(copies, table, cache).masked_fill(is_outside, 0)
    return sums.index_put_((index,), pages, accumulate=True)


define("gather_pages(Tensor cache, Tensor table) -> Tensor", _gather_pages, _allocate_copies)
define(
    "add_pages(Tensor copies, Tensor table, Tensor cache) -> Tensor",
    _add_pages,
    lambda copies, table, cache: like(cache),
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
