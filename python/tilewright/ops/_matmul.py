"""The matrix product, with NumPy's rules for vectors and batches."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import tilewright as tw

from .._arrays import describe
from ._host import FLOAT8, FLOATS, check_array, configure, empty, find_gpu, fold_rows, may_overlap
from ._operation import operation
from ._planning import RATES, Product, choose_plan
from ._realigning import is_misaligned, is_worth_realigning, multiply_realigned
from ._rows import wide_dtype
from ._stream_k import multiply_balanced
from ._tiling import PRECISE, Tiling, choose_tiling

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
    is_turned: bool = False,
) -> tw.Tile:
    """The product of `a[*in_a, m, k]` and `b[*in_b, k, n]`, with `k` from `start` to `stop`."""
    acc = zero_product(*((n.size, m.size) if is_turned else (m.size, n.size)), a.dtype)
    for k0 in range(start, stop, step):
        k = tw.span(k0, step)
        left, right = a[*in_a, m, k], b[*in_b, k, n]
        acc = tw.dot(right.T, left.T, acc) if is_turned else tw.dot(left, right, acc)
    return acc.T if is_turned else acc


def add_splits(parts: tw.Array, c: tw.Array, SPLITS: int) -> None:
    """A grid that adds the partial sums of a product, in an order that never varies."""
    WIDTH = 512 if SPLITS <= 16 else 64
    for *row, j in tw.grid(*c.shape[:-1], tw.cdiv(c.shape[-1], WIDTH)):
        at = *row, tw.span(j * WIDTH, WIDTH)
        c[at] = tw.sum(parts[tw.span(0, SPLITS), *at], 0) if SPLITS > 1 else parts[0, *at]


def _broadcast(batch: list[int], x: tw.Array) -> list[int]:
    """The index of the matrix of `x` that takes part in this one of the result."""
    sizes = x.shape[:-2]
    return [
        min(i, size - 1) for i, size in zip(batch[len(batch) - len(sizes) :], sizes, strict=True)
    ]


def _place(i: int, size: int, extent: int, steps_back: bool) -> tw.Span:
    """TMA is slow to fill what lies beyond an array, so the last tile may step back.

    It stays aligned, and stores the same bits as its neighbour where they overlap.
    """
    step = math.gcd(size, 16)
    last = tw.cdiv(max(extent - size, 0), step) * step
    return tw.span(min(i * size, last) if steps_back else i * size, size)


@tw.kernel(group=8)
def _matmul(a: tw.Array, b: tw.Array, c: tw.Array, TILING: tw.Const, OVERLAPS: tw.Const) -> None:
    """A second grid writes `c` if the inner axis is split, or if `c` overlaps an operand."""
    tw.require(a.shape[-1] == b.shape[-2], "a has as many columns as b has rows")
    (BM, BN, BK, _, SPLITS, IS_TURNED), (rows, columns) = TILING[:6], c.shape[-2:]
    share = tw.cdiv(a.shape[-1], SPLITS * BK) * BK
    is_staged, dtype = SPLITS > 1 or OVERLAPS, _sum_dtype(a.dtype) if SPLITS > 1 else c.dtype
    parts = tw.workspace((SPLITS, *c.shape), dtype) if is_staged else c
    for *batch, i, j in tw.grid(*parts.shape[:-2], tw.cdiv(rows, BM), tw.cdiv(columns, BN)):
        m, n = _place(i, BM, rows, TILING.steps_back), _place(j, BN, columns, TILING.steps_back)
        in_a, in_b = _broadcast(batch, a), _broadcast(batch, b)
        start = batch[0] * share if SPLITS > 1 else 0
        stop = min(start + share, a.shape[-1])
        parts[*batch, m, n] = multiply_tiles(a, b, m, n, start, stop, BK, in_a, in_b, IS_TURNED)
    if is_staged:
        add_splits(parts, c, SPLITS)


def find_kernel(tiling: Tiling, overlaps: bool = False) -> tuple[Any, tuple[Any, ...]]:
    """The kernel of `c = a @ b` with this tiling, and its arguments after `a`, `b` and `c`."""
    if tiling.is_balanced:
        return multiply_balanced, (tiling,)
    return configure(_matmul, None, tiling.ctas, tiling.stages), (tiling, overlaps)


def _choose(a: Any, b: Any, c: Any, dtype: str, overlaps: bool) -> tuple[Tiling, tuple[bool, ...]]:
    """The tiling, and for each operand whether it is first copied."""
    (*batch, m, n), k, gpu = c.shape, a.shape[-1], find_gpu(a)
    sizes, is_alone = (math.prod(batch), m, n, k), not batch and not overlaps
    if not gpu.chip.has_grouped_products or dtype not in RATES or 0 in sizes:
        return choose_tiling(gpu, *sizes, dtype), (False, False)
    misaligned = [dtype not in PRECISE and is_misaligned(x) for x in (a, b)]
    copies = tuple(
        is_alone and is_bad and is_worth_realigning(gpu, m, n, k, size)
        for is_bad, size in zip(misaligned, (m * k, k * n), strict=True)
    )
    if list(copies) != misaligned:
        return choose_tiling(gpu, *sizes, dtype), copies
    # A copy is row-major.
    steps = describe("a", a).strides[-1], describe("b", b).strides[-2]
    along_k = copies[0] or steps[0] == 1, not copies[1] and steps[1] == 1
    return choose_plan(gpu, Product(*sizes, dtype, along_k), is_alone), copies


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

    tiling, copies = _choose(a, b, c, dtype, overlaps)
    kernel, constants = find_kernel(tiling, overlaps)
    if any(copies):
        multiply_realigned(a, b, c, copies, kernel, constants)
    else:
        kernel(a, b, c, *constants)
    return out
