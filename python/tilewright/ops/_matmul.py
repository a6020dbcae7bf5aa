"""The matrix product, with NumPy's rules for vectors and batches."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import tilewright as tw

from ._host import FLOAT8, FLOATS, check_array, configure, empty, find_gpu, fold_rows, may_overlap
from ._operation import operation
from ._realigning import is_misaligned, multiply_realigned
from ._rows import wide_dtype
from ._stream_k import multiply_balanced
from ._tiling import (
    BLOCK,
    PLANNED_BYTES,
    Plan,
    Tiling,
    choose_plan,
    choose_tiling,
    find_part,
    is_worth_realigning,
)

DTYPES = (*FLOATS, *FLOAT8, "int8", "uint8")


def _sum_dtype(dtype: Any) -> Any:
    return tw.int32 if dtype in (tw.int8, tw.uint8) else wide_dtype(dtype)


def zero_product(rows: int, columns: int, dtype: Any) -> tw.Tile:
    """The accumulator with which a product of matrices of `dtype` starts."""
    return tw.zeros((rows, columns), _sum_dtype(dtype))


def multiply_tiles(
    a: tw.Array,
    b: tw.Array,
    m: tw.Span,
    n: tw.Span,
    start: int,
    stop: int,
    step: int,
    in_a: Sequence[int] = (),
    in_b: Sequence[int] = (),
) -> tw.Tile:
    """The product of `a[*in_a, m, k]` and `b[*in_b, k, n]`, with `k` from `start` to `stop`."""
    acc = zero_product(m.size, n.size, a.dtype)
    for k0 in range(start, stop, step):
        k = tw.span(k0, step)
        acc = tw.dot(a[*in_a, m, k], b[*in_b, k, n], acc)
    return acc


def add_splits(parts: tw.Array, c: tw.Array, SPLITS: int) -> None:
    """A grid that adds the partial sums of a product with few rows."""
    for i, j in tw.grid(parts.shape[1], tw.cdiv(parts.shape[2], 512)):
        n = tw.span(j * 512, 512)
        c[i, n] = tw.sum(parts[tw.span(0, SPLITS), i, n], 0)


def _broadcast(batch: list[int], x: tw.Array) -> list[int]:
    """The index of the matrix of `x` that takes part in this one of the result."""
    sizes = x.shape[:-2]
    return [
        min(i, size - 1) for i, size in zip(batch[len(batch) - len(sizes) :], sizes, strict=True)
    ]


def _multiply(
    a: tw.Array, b: tw.Array, c: tw.Array, area: Any, TILING: Any, OVERLAPS: bool = False
) -> None:
    """Fills an area of `c`, and what else its tiles cover.

    Splits of the inner axis are added in order, so the bits never vary. If `c` overlaps an operand,
    it too is written by a second grid.
    """
    tw.require(a.shape[-1] == b.shape[-2], "a has as many columns as b has rows")
    (BM, BN, BK, _, SPLITS), ((top, rows), (left, columns)) = TILING, area
    share = tw.cdiv(a.shape[-1], SPLITS * BK) * BK
    is_staged, dtype = SPLITS > 1 or OVERLAPS, _sum_dtype(a.dtype) if SPLITS > 1 else c.dtype
    parts = tw.workspace((SPLITS, *c.shape[:-2], rows, columns), dtype) if is_staged else c
    for *batch, i, j in tw.grid(*parts.shape[:-2], tw.cdiv(rows, BM), tw.cdiv(columns, BN)):
        m, n = tw.span(top + i * BM, BM), tw.span(left + j * BN, BN)
        in_a, in_b = _broadcast(batch, a), _broadcast(batch, b)
        start = batch[0] * share if SPLITS > 1 else 0
        stop = min(start + share, a.shape[-1])
        at = (tw.span(i * BM, BM), tw.span(j * BN, BN)) if is_staged else (m, n)
        parts[*batch, *at] = multiply_tiles(a, b, m, n, start, stop, BK, in_a, in_b)
    if is_staged:
        for *batch, i, j in tw.grid(*c.shape[:-2], tw.cdiv(rows, 4), tw.cdiv(columns, 128)):
            at = tw.span(i * 4, 4), tw.span(j * 128, 128)
            total = parts[0, *batch, *at]
            for split in range(1, SPLITS):
                total += parts[split, *batch, *at]
            c[*batch, tw.span(top + i * 4, 4), tw.span(left + j * 128, 128)] = total


@tw.kernel(group=8)
def _matmul(a: tw.Array, b: tw.Array, c: tw.Array, TILING: tw.Const, OVERLAPS: tw.Const) -> None:
    _multiply(a, b, c, [(0, size) for size in c.shape[-2:]], TILING, OVERLAPS)


@tw.kernel(group=8)
def _in_parts(a: tw.Array, b: tw.Array, c: tw.Array, PARTS: tw.Const) -> None:
    """The whole blocks and the edges past them are products of their own."""
    for rows, columns, tiling in PARTS:
        _multiply(a, b, c, [find_part(rows, c.shape[0]), find_part(columns, c.shape[1])], tiling)


@tw.kernel(group=8)
def _with_thin_edges(
    a: tw.Array, b: tw.Array, c: tw.Array, TILING: tw.Const, WIDTH: tw.Const
) -> None:
    """Up to `WIDTH` columns and rows past the last whole block share a second grid."""
    rows, columns = [tw.cdiv(size - WIDTH, BLOCK) * BLOCK for size in c.shape]
    _multiply(a, b, c, [(0, rows), (0, columns)], TILING)
    down = tw.cdiv(c.shape[0], 64)
    for i in tw.grid(down + columns // 64):
        if i < down:
            m, n = tw.span(i * 64, 64), tw.span(columns, WIDTH)
            c[m, n] = multiply_tiles(a, b, m, n, 0, a.shape[1], 128)
        else:
            # Transposed, since matrix instructions are tall and may be thin.
            m, n = tw.span(rows, WIDTH), tw.span((i - down) * 64, 64)
            acc = zero_product(64, WIDTH, a.dtype)
            for k0 in range(0, a.shape[1], 128):
                k = tw.span(k0, 128)
                acc = tw.dot(b[k, n].T, a[m, k].T, acc)
            c[m, n] = acc.T


def multiply(a: Any, b: Any, c: Any, tiling: Tiling, overlaps: bool = False) -> None:
    """`c = a @ b` for stacks of matrices."""
    configure(_matmul, None, tiling.ctas)(a, b, c, tiling, overlaps)


def _find_kernel(plan: Plan) -> tuple[Any, tuple[Any, ...]]:
    """The kernel that follows a plan, and its arguments after `a`, `b` and `c`."""
    tiling = plan.parts[0].tiling
    if plan.is_balanced:
        return multiply_balanced, (tiling,)
    if plan.edge_width:
        return _with_thin_edges, (tiling, plan.edge_width)
    if len(plan.parts) > 1:
        return _in_parts, (plan.parts,)
    return configure(_matmul, None, tiling.ctas), (tiling, False)


def find_shape(left: Sequence[int], right: Sequence[int]) -> tuple[int, ...]:
    """The shape of the product of arrays with these shapes."""
    if len(right) <= 2:
        return *left[:-1], *right[1:]
    pairs = list(itertools.zip_longest(left[:-2][::-1], right[:-2][::-1], fillvalue=1))[::-1]
    if any(p != 1 and q != 1 and p != q for p, q in pairs):
        raise ValueError(f"the batches of a {tuple(left)} and b {tuple(right)} do not broadcast")
    return *(q if p == 1 else p for p, q in pairs), *left[-2:-1], right[-1]


@operation
def matmul(a: Any, b: Any, out: Any = None) -> Any:
    """`a @ b`, accumulated in the wide type. It writes to `out`, of any dtype, if that is given."""
    dtype = check_array("a", a, DTYPES)
    check_array("b", b, FLOAT8 if dtype in FLOAT8 else [dtype])
    shape = find_shape(tuple(a.shape), tuple(b.shape))
    if out is None:
        out, overlaps = empty(a, shape), False
    else:
        check_array("out", out, min_rank=0)
        if tuple(out.shape) != shape:
            raise ValueError(f"the product has shape {shape}, but out has shape {tuple(out.shape)}")
        overlaps = may_overlap(out, a=a, b=b)

    c = out
    if b.ndim == 1:
        b, c = b[:, None], c[..., None]
    if a.ndim == 1:
        a, c = a[None, :], c[..., None, :]
    if a.ndim > 2 and b.ndim == 2:
        # As one product, the batch reads b once.
        rows, results = fold_rows(a), fold_rows(c)
        if rows is not None and results is not None:
            a, c = rows, results

    (*batch, m, n), k, gpu = c.shape, a.shape[-1], find_gpu(a)
    plan = None if batch or overlaps else choose_plan(gpu, m, n, k, dtype)
    if plan is None:
        multiply(a, b, c, choose_tiling(gpu, math.prod(batch), m, n, k, dtype), overlaps)
        return out
    kernel, constants = _find_kernel(plan)
    copies = tuple(
        PLANNED_BYTES[dtype] == 2 and is_worth_realigning(gpu, m, n, k, size) and is_misaligned(x)
        for x, size in ((a, m * k), (b, k * n))
    )
    if any(copies):
        multiply_realigned(a, b, c, copies, kernel, constants)
    else:
        kernel(a, b, c, *constants)
    return out
