"""The matrix product, with NumPy's rules for vectors and batches."""

from typing import Any

import numpy as np

import tilewright as tw

from ._host import FLOATS, check_array, empty, may_overlap, tile_size

_FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
DTYPES = (*FLOATS, *_FLOAT8, "int8", "uint8")


def zero_product(rows: int, columns: int, dtype: Any) -> tw.Tile:
    """The accumulator with which a product of matrices of `dtype` starts."""
    return tw.zeros((rows, columns), tw.int32 if dtype in (tw.int8, tw.uint8) else tw.float32)


def block_sizes(rows: int, columns: int, dtype: str) -> tuple[int, int, int]:
    """The tile of the result that one program computes, and its step along the inner axis."""
    largest, inner = (64, 16) if dtype in ("float32", "float64") else (128, 64)
    return tile_size(rows, 64, largest), tile_size(columns, 64, largest), inner


def _broadcast(batch: list[int], x: tw.Array) -> list[int]:
    """The index of the matrix of `x` that takes part in this one of the result."""
    sizes = x.shape[:-2]
    return [
        min(i, size - 1) for i, size in zip(batch[len(batch) - len(sizes) :], sizes, strict=True)
    ]


@tw.kernel(group=8)
def _matmul(
    a: tw.Array, b: tw.Array, c: tw.Array, BM: tw.Const, BN: tw.Const, BK: tw.Const
) -> None:
    tw.require(a.shape[-1] == b.shape[-2], "a has as many columns as b has rows")
    for *batch, i, j in tw.grid(*c.shape[:-2], tw.cdiv(c.shape[-2], BM), tw.cdiv(c.shape[-1], BN)):
        m, n = tw.span(i * BM, BM), tw.span(j * BN, BN)
        in_a, in_b = _broadcast(batch, a), _broadcast(batch, b)
        acc = zero_product(BM, BN, a.dtype)
        for k0 in range(0, a.shape[-1], BK):
            k = tw.span(k0, BK)
            acc = tw.dot(a[*in_a, m, k], b[*in_b, k, n], acc)
        c[*batch, m, n] = acc


def matmul(a: Any, b: Any, out: Any = None) -> Any:
    """`a @ b`, accumulated in the wide type. It writes to `out`, of any dtype, if that is given."""
    dtype = check_array("a", a, DTYPES)
    check_array("b", b, _FLOAT8 if dtype in _FLOAT8 else [dtype])
    rows = tuple(a.shape[-2:-1])
    columns = tuple(b.shape[-1:]) if b.ndim > 1 else ()
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) if max(a.ndim, b.ndim) > 2 else ()
    shape = batch + rows + columns
    if out is None:
        out = empty(a, shape)
    else:
        check_array("out", out, min_rank=0)
        if tuple(out.shape) != shape:
            raise ValueError(f"the product has shape {shape}, but out has shape {tuple(out.shape)}")
        if may_overlap(out, a) or may_overlap(out, b):
            out[...] = matmul(a, b, empty(out, shape))
            return out

    c = out
    if not columns:
        b, c = b[:, None], c[..., None]
    if not rows:
        a, c = a[None, :], c[..., None, :]
    _matmul(a, b, c, *block_sizes(c.shape[-2], c.shape[-1], dtype))
    return out
