"""The operators that multiply matrices. Their gradients are more products."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import torch

from .. import ops
from ..ops import _grouped_matmul, _int4_matmul, _matmul, _microscaled, _scaled_matmul, _tiled_matmul
from ._library import OPERATORS, define, route

_run_int4_matmul = inspect.unwrap(ops.int4_matmul)
_run_matmul = inspect.unwrap(ops.matmul)
_run_tiled_matmul = inspect.unwrap(ops.tiled_matmul)


def _widen(x: Any) -> Any:
    """Gradients are too small for 8-bit floats, all of which bfloat16 holds."""
    return x.bfloat16() if x.element_size() == 1 else x


def _as_matrix(x: Any) -> Any:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _densify(grad: Any) -> Any:
    """The gradient of a sum is one element, broadcast, which a product would load very slowly."""
    return grad.contiguous() if any(step == 0 for step in grad.stride()[-2:]) else grad


@route
def matmul(a: Any, b: Any, out: Any = None) -> Any:
    if out is None:
        return OPERATORS.matmul(a, b, None)
    if not isinstance(out, torch.Tensor):
        raise TypeError(f"out must be a tensor like a and b, but is {type(out).__name__}")
    # Autograd keeps the operands, and `out` may be one of them.
    if torch.is_grad_enabled() and (a.requires_grad or b.requires_grad):
        a, b = a.clone(), b.clone()
    c = OPERATORS.matmul(a, b, out.dtype)
    if c.shape != out.shape:
        shapes = tuple(c.shape), tuple(out.shape)
        raise ValueError(f"the product has shape {shapes[0]}, but out has shape {shapes[1]}")
    return out.copy_(c)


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
    dc, da, db = _densify(dc), None, None
    if needs[0]:
        da = _multiply_for(left, dc, right.mT).view(a.shape)
    if needs[1]:
        if right.ndim == 2:
            left, dc = _as_matrix(left), _as_matrix(dc)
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

    dc = [_densify(_widen(block)) for block in dc]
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
    dc = _densify(dc)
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


@route
def int4_matmul(
    x: Any, packed: Any, scales: Any, zeros: Any = None, *, group_size: int = 128
) -> Any:
    return OPERATORS.int4_matmul(x, packed, scales, zeros, group_size)


def _sum_blocks(x: Any, axis: int, size: int) -> Any:
    """Sums runs of `size` along an axis of a matrix. The last may be shorter."""
    padding = -x.shape[axis] % size
    padded = torch.nn.functional.pad(x, (0, padding) if axis else (0, 0, 0, padding))
    return padded.unflatten(axis, (padded.shape[axis] // size, size)).sum(axis + 1)


def _differentiate_int4(
    dy: Any, needs: Sequence[bool], x: Any, packed: Any, scales: Any, zeros: Any, size: int
) -> Any:
    dy, dx, dscales = _densify(dy), None, None
    if needs[0]:
        weights = OPERATORS.unpack_weights(packed, scales.to(x.dtype), zeros, x.shape[-1], size)
        dx = OPERATORS.matmul(dy, weights, None)
    if needs[2]:
        ones = torch.ones_like(scales, dtype=x.dtype)
        codes = OPERATORS.unpack_weights(packed, ones, zeros, x.shape[-1], size)
        wide = OPERATORS.matmul(_as_matrix(dy).T, _as_matrix(x), torch.float32)
        dscales = _sum_blocks(wide * codes, 1, size).T
    return dx, None, dscales


define(
    "unpack_weights(Tensor packed, Tensor scales, Tensor? zeros, SymInt depth, int group_size) "
    "-> Tensor",
    _int4_matmul.unpack_weights,
    lambda packed, scales, zeros, depth, _: scales.new_empty((packed.shape[0], depth)),
)
define(
    "int4_matmul(Tensor x, Tensor packed, Tensor scales, Tensor? zeros, int group_size) -> Tensor",
    lambda *inputs: _run_int4_matmul(*inputs[:4], group_size=inputs[4]),
    _int4_matmul.allocate,
    _differentiate_int4,
    lowered=1,
)


@route
def scaled_matmul(a: Any, b: Any, scale_a: Any, scale_b: Any) -> Any:
    return OPERATORS.scaled_matmul(a, b, scale_a, scale_b)


def _find_blocks(a: Any, b: Any, scale_a: Any, scale_b: Any) -> Any:
    """For each operand, the rows and the columns that share one scale."""
    (m, k), n, side = a.shape, b.shape[1], _scaled_matmul.BLOCK
    if run := _microscaled.RUNS.get(str(scale_b.dtype).removeprefix("torch.")):
        return (1, run), (run, 1)
    if scale_a.shape in ((m,), (m, 1)) and scale_b.shape in ((n,), (1, n)):
        return (1, max(k, 1)), (max(k, 1), 1)
    return (1, side), (side, side)


def _decode(x: Any, axis: int) -> Any:
    """An operand's numbers before scaling. Each byte of uint8 holds two fp4 along `axis`."""
    if x.is_floating_point():
        return x.float()
    codes = torch.stack((x & 15, x >> 4), axis + 1).flatten(axis, axis + 1).float()
    magnitudes = codes % 8
    # The steps between the eight magnitudes are 1/2 up to 2, then 1 up to 4, then 2.
    numbers = magnitudes / 2 + (magnitudes - 4).relu() / 2 + (magnitudes - 6).relu()
    return torch.where(codes < 8, numbers, -numbers)


def _differentiate_scaled(dc: Any, needs: Sequence[bool], *inputs: Any) -> Any:
    """Each operand is its codes times its scales, so each of those takes the other as its slope."""
    if any(needs[2:]) and inputs[3].element_size() == 1:
        raise NotImplementedError("an 8-bit scale cannot hold its gradient; detach it")
    blocks, dc = _find_blocks(*inputs), _densify(dc)
    codes = _decode(inputs[0], 1), _decode(inputs[1], 0)
    scales: list[Any] = []
    for x, scale, (rows, columns) in zip(codes, inputs[2:], blocks, strict=True):
        if scale is None:
            scales.append(1.0)
            continue
        if scale.ndim == 1:
            scale = scale[None] if scales else scale[:, None]
        spread = scale.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)
        scales.append(spread[: x.shape[0], : x.shape[1]])

    gradients: list[Any] = [None] * 4
    for i, (rows, columns) in enumerate(blocks):
        if needs[i] or needs[i + 2]:
            other = (codes[1 - i] * scales[1 - i]).bfloat16().T
            wide = OPERATORS.matmul(*((other, dc) if i else (dc, other)), torch.float32)
            gradients[i] = wide * scales[i] if needs[i] else None
        if needs[i + 2]:
            sums = _sum_blocks(_sum_blocks(wide * codes[i], 0, rows), 1, columns)
            gradients[i + 2] = sums.reshape(inputs[i + 2].shape)
    return gradients


define(
    "scaled_matmul(Tensor a, Tensor b, Tensor? scale_a, Tensor scale_b) -> Tensor",
    inspect.unwrap(ops.scaled_matmul),
    lambda a, b, *_: a.new_empty((a.shape[0], b.shape[1]), dtype=torch.bfloat16),
    _differentiate_scaled,
)
