"""The operators that multiply matrices. Their gradients are more products."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import torch

from .. import ops
from ..ops import (
    _grouped_matmul,
    _matmul,
    _tiled_matmul,
)
from ._library import OPERATORS, define, route

_run_matmul = inspect.unwrap(ops.matmul)
_run_tiled_matmul = inspect.unwrap(ops.tiled_matmul)


def _widen(x: Any) -> Any:
    """Gradients are too small for 8-bit floats, all of which bfloat16 holds."""
    return x.bfloat16() if x.element_size() == 1 else x


def as_matrix(x: Any) -> Any:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def densify(grad: Any) -> Any:
    """The gradient of a sum is one element, broadcast, which a product would load very slowly."""
    return grad.contiguous() if any(step == 0 for step in grad.stride()[-2:]) else grad


@route
def matmul(a: Any, b: Any, out: Any = None) -> Any:
    if out is None:
        return OPERATORS.matmul(a, b, None)
    if not isinstance(out, torch.Tensor):
        raise TypeError(f"out must be a tensor like a and b, but is {type(out).__name__}")
    is_recorded = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    if is_recorded:
        a, b = _keep_from(a, out), _keep_from(b, out)
    c = OPERATORS.matmul(a, b, out.dtype)
    if c.shape != out.shape:
        shapes = tuple(c.shape), tuple(out.shape)
        raise ValueError(f"the product has shape {shapes[0]}, but out has shape {shapes[1]}")
    if out.is_leaf and out.requires_grad and not is_recorded:
        out.detach().copy_(c)
        return out
    return out.copy_(c)


def _keep_from(x: Any, out: Any) -> Any:
    """Autograd saves the operands, which a write to `out` must not change."""
    return x.clone() if torch.compiler.is_compiling() or torch._C._is_alias_of(x, out) else x


def _allocate_product(a: Any, b: Any, dtype: Any) -> Any:
    return a.new_empty(_matmul.find_shape(tuple(a.shape), tuple(b.shape)), dtype=dtype)


def _multiply(a: Any, b: Any, dtype: Any) -> Any:
    return _run_matmul(a, b, None if dtype is None else _allocate_product(a, b, dtype))


def _multiply_for(x: Any, left: Any, right: Any) -> Any:
    """`left @ right`, summed over the batches along which `x` was broadcast."""
    if math.prod(left.shape[:-2]) == 1 == math.prod(right.shape[:-2]) or (
        x.shape[:-2] == torch.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    ):
        return OPERATORS.matmul(left, right, None).view(x.shape)
    wide = torch.promote_types(left.dtype, torch.float32)
    return OPERATORS.matmul(left, right, wide).sum_to_size(x.shape)


def _differentiate_product(dc: Any, needs: Sequence[bool], a: Any, b: Any, _: Any) -> Any:
    left, right = _widen(a), _widen(b)
    dc = dc.to(left.dtype)
    if b.ndim == 1:
        right, dc = right[:, None], dc[..., None]
    if a.ndim == 1:
        left, dc = left[None], dc[..., None, :]
    dc, da, db = densify(dc), None, None
    if needs[0]:
        da = _multiply_for(left, dc, right.mT).view(a.shape)
    if needs[1]:
        if right.ndim == 2:
            left, dc = as_matrix(left), as_matrix(dc)
        # If b is the transpose of a weight, that weight's gradient then needs no copy.
        if right.stride(-2) == 1:
            db = _multiply_for(right.mT, dc.mT, left).mT.view(b.shape)
        else:
            db = _multiply_for(right, left.mT, dc).view(b.shape)
    return da, db


define(
    "matmul(Tensor a, Tensor b, ScalarType? dtype) -> Tensor",
    _multiply,
    _allocate_product,
    _differentiate_product,
    lowered=2,
)


def _nest(blocks: Sequence[Any], width: int) -> list[list[Any]]:
    return [list(blocks[start : start + width]) for start in range(0, len(blocks), width)]


def _flatten(blocks: Sequence[Sequence[Any]]) -> list[Any]:
    return [block for row in blocks for block in row]


@route
def tiled_matmul(a_blocks: Sequence[Sequence[Any]], b_blocks: Sequence[Sequence[Any]]) -> Any:
    for name, blocks in ("a_blocks", a_blocks), ("b_blocks", b_blocks):
        _tiled_matmul.check_grid(name, blocks)
    widths = len(a_blocks[0]), len(b_blocks[0])
    return _nest(OPERATORS.tiled_matmul(_flatten(a_blocks), _flatten(b_blocks), *widths), widths[1])


def _differentiate_blocks(dc: Any, needs: Any, a: Any, b: Any, inner: int, across: int) -> Any:
    def transpose(blocks: Sequence[Any], width: int) -> list[Any]:
        return [_widen(block).T for start in range(width) for block in blocks[start::width]]

    dc = [densify(_widen(block)) for block in dc]
    da: list[Any] = [None] * len(a)
    db: list[Any] = [None] * len(b)
    if any(needs[0]):
        da = OPERATORS.tiled_matmul(dc, transpose(b, across), across, inner)
    if any(needs[1]):
        db = OPERATORS.tiled_matmul(transpose(a, inner), dc, len(a) // inner, across)
    return da, db


define(
    "tiled_matmul(Tensor[] a, Tensor[] b, int inner, int across) -> Tensor[]",
    lambda a, b, inner, across: _flatten(_run_tiled_matmul(_nest(a, inner), _nest(b, across))),
    lambda a, b, inner, across: [
        left.new_empty((left.shape[0], right.shape[1]))
        for left in a[::inner]
        for right in b[:across]
    ],
    _differentiate_blocks,
    lowered=2,
)


@route
def grouped_matmul(a: Any, b: Any, offs: Any) -> Any:
    return OPERATORS.grouped_matmul(a, b, offs)


def _differentiate_groups(dc: Any, needs: Sequence[bool], a: Any, b: Any, offs: Any) -> Any:
    dc = densify(dc)
    da = OPERATORS.grouped_matmul(dc, b.mT, offs) if needs[0] else None
    if not needs[1]:
        return [da]
    if b.stride(1) == 1:
        return da, OPERATORS.grouped_matmul_backward(a, dc, offs).mT
    return da, OPERATORS.grouped_matmul_backward(dc, a, offs)


define(
    "grouped_matmul_backward(Tensor dc, Tensor a, Tensor offs) -> Tensor",
    _grouped_matmul.grouped_matmul_backward,
    lambda dc, a, offs: a.new_empty((offs.shape[0], a.shape[1], dc.shape[1])),
)
define(
    "grouped_matmul(Tensor a, Tensor b, Tensor offs) -> Tensor",
    inspect.unwrap(ops.grouped_matmul),
    _grouped_matmul.allocate,
    _differentiate_groups,
    lowered=2,
)
