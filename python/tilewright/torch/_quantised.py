"""The operators that multiply quantised matrices. A scale's gradient is a sum over its block."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch

from .. import ops
from ..ops import _int4_matmul, _microscaled, _scaled_matmul
from ._library import OPERATORS, define, route
from ._products import as_matrix, densify

_run_int4_matmul = inspect.unwrap(ops.int4_matmul)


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
    dy, dx, dscales = densify(dy), None, None
    if needs[0]:
        weights = OPERATORS.unpack_weights(packed, scales.to(x.dtype), zeros, x.shape[-1], size)
        dx = OPERATORS.matmul(dy, weights, None)
    if needs[2]:
        ones = torch.ones_like(scales, dtype=x.dtype)
        codes = OPERATORS.unpack_weights(packed, ones, zeros, x.shape[-1], size)
        wide = OPERATORS.matmul(as_matrix(dy).T, as_matrix(x), torch.float32)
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
    blocks, dc = _find_blocks(*inputs), densify(dc)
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
