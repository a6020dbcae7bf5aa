"""Attention's forward pass: the kernel for many queries, and the choice of kernel and tile."""

import functools
import math
from typing import Any

import tilewright as tw

from ._attention_arguments import MAX_DIM, PLAIN, Problem, check_attention
from ._decoding import count_splits, decode
from ._host import Gpu, configure, empty, find_gpu, tile_size
from ._online_softmax import LOG2_E, Form, attend, check_call, find_level, invert
from ._operation import operation
from ._sequences import Layout

# Up to this many queries always share a tile with those of other heads.
FEW_QUERIES = 16
# Up to this many keys, large tiles gain less than their ragged ends cost.
MAX_SHORT_KEYS = 768
USUAL = Form()


@tw.kernel
def _attention(
    q: tw.Array,
    k: tw.Array,
    v: tw.Array,
    out: tw.Array,
    scale: float,
    CAUSAL: tw.Const,
    BM: tw.Const,
    BN: tw.Const,
    D: tw.Const,
    DV: tw.Const,
    FORM: tw.Const = USUAL,
    layout: Layout = PLAIN,
    levels: tw.Array | None = None,
) -> None:
    scale = check_call(q, k, v, scale, BN, D, DV, FORM)
    tiles, group = layout.queries.count_tiles(q, BM), q.shape[1] // k.shape[1]
    # Under a causal mask later rows have more work, so a program takes a tile from each end.
    PAIRS = CAUSAL and layout.queries.starts is None
    for b, h, p in tw.grid(q.shape[0], q.shape[1], tw.cdiv(tiles, 2) if PAIRS else tiles):
        for end in range(2 if PAIRS and 2 * p + 1 < tiles else 1):
            number, first = layout.queries.locate(q, b, tiles - 1 - p if end == 0 else p, BM)
            queries, keys, band = layout.find(q, k, number, CAUSAL, FORM.lower_right)
            m = tw.span(first, BM)
            tile = queries.load(q, h, m, tw.span(0, D))
            steps = band.walk(queries, m, keys, BN)
            top, total, acc = attend(
                tile, m, k, v, h // group, keys, steps, band, scale, BN, DV, FORM
            )
            queries.store(acc * invert(total)[:, None], out, h, m, tw.span(0, DV))
            if levels is not None:
                queries.store(find_level(top, total, scale, FORM), levels, h, m)


@functools.cache
def _choose_tile(gpu: Gpu, rows: int, d: int, dv: int, dtype: str) -> tuple[int, int]:
    """The queries of one program, at most `rows`, and the keys of one step."""
    # A buffer may be as large as if its extents were powers of two.
    d, dv = tile_size(d, 16, MAX_DIM), tile_size(dv, 16, MAX_DIM)
    chip, is_wide = gpu.chip, max(d, dv) > 128
    columns = 64 if is_wide else 128
    # Products of single warps take keys and values from registers.
    if not chip.has_grouped_products and (max(d, dv) > 64 or not chip.has_async_copy):
        columns //= 2
    if dtype == "float32":
        rows = columns = 16 if is_wide else 32
    if gpu.is_short_of_registers and is_wide:
        rows = min(rows, 64)
    # Without asynchronous copies, the next step's wait in registers too.
    if not chip.has_async_copy:
        return rows, 16 if gpu.is_short_of_registers else columns
    # Shared memory holds the queries, and two steps' keys and values.
    elements = gpu.shared_bytes // (4 if dtype == "float32" else 2)
    while columns > 16 and rows * d + 2 * columns * (d + dv) > elements:
        rows, columns = (rows // 2, columns) if 2 * rows * d > elements else (rows, columns // 2)
    return rows, columns


def attention_forward(q: Any, k: Any, v: Any, problem: Problem, levels: Any = None) -> Any:
    """`levels`, in float32 with the shape of the queries, takes what the backward pass needs."""
    dtype, causal, lower_right, scale, d, dv, layout = problem
    (batch, heads, length, _), (_, groups, keys, _), gpu = q.shape, k.shape, find_gpu(q)
    out = empty(q, (batch, heads, length, v.shape[3]))

    is_few = is_split = False
    if length <= 128 and layout.queries.starts is None:
        shared = length * heads // max(groups, 1)
        rows, columns = _choose_tile(gpu, tile_size(shared, 16, 64), d, dv, dtype)
        programs, columns = batch * groups * -(-shared // rows), min(columns, 64)
        is_split = count_splits(programs, layout.keys.measure(k), gpu.multiprocessors) > 1
        is_few = is_split or length <= FEW_QUERIES
    # Small tiles in short rings leave room for more CTAs, which hide each other's starts and ends.
    is_short = layout.keys.measure(k) <= (
        MAX_SHORT_KEYS if causal or d <= 64 else MAX_SHORT_KEYS // 2
    )
    is_crowded = gpu.has_wgmma and dtype != "float32" and max(d, dv) <= 128 and (is_few or is_short)
    if not is_few:
        rows, columns = _choose_tile(gpu, tile_size(length, 64, 128), d, dv, dtype)
        rows, columns = (64, 64) if is_crowded else (rows, columns)
    # A step within a page is a plain copy. Small pages are gathered instead.
    in_page = layout.keys.table is not None and math.gcd(columns, keys) >= min(columns, 32)
    columns = math.gcd(columns, keys) if in_page else columns

    form = Form(lower_right, not 2**-100 < scale * LOG2_E <= 2, in_page)
    kernel = configure(decode if is_few else _attention, None, stages=2 if is_crowded else None)
    rest = [is_split] if is_few else []
    kernel(q, k, v, out, scale, causal, rows, columns, d, dv, form, layout, levels, *rest)
    return out


@operation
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
    """`softmax(q @ k.T * scale) @ v` on arrays of shape (batch, heads, length, dim).

    `k` and `v` may have fewer heads than `q`: each then serves a run of neighbouring heads. A query
    that sees no key, or only scores of minus infinity, gets zero. `scale` is by default
    `1 / sqrt(dim)`.

    Query i stands at key i, or with `align="lower_right"` the last query at the last key. With
    `causal` it sees no key after its own. `window_size` is how many it sees before and after its
    own, where -1 is no limit.

    `seqlens_*` give each sequence's length. With `cu_seqlens_*` the batch is 1, and sequence s lies
    from element s of that to element s + 1. With `block_table`, `k` and `v` are (pages, heads,
    page size, dim), and its row s lists the pages of sequence s.
    """
    tables = seqlens_q, seqlens_k, cu_seqlens_q, cu_seqlens_k, block_table
    problem = check_attention(q, k, v, *tables, causal, scale, align, window_size)
    return attention_forward(q, k, v, problem)
