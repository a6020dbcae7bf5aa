"""Checks attention's arguments, and puts them in the form that its kernels take."""

import math
import numbers
from typing import Any, NamedTuple

from ._host import INDICES, check_array, check_shape
from ._sequences import Layout, Side

MAX_DIM = 256
ALIGNMENTS = ("upper_left", "lower_right")
NO_WINDOW = (-1, -1)
PLAIN = Layout()


class Problem(NamedTuple):
    dtype: str
    causal: bool
    lower_right: bool
    scale: float
    # The extents of the tiles of queries and keys, and of values.
    d: int
    dv: int
    layout: Layout


def _check_window(window_size: Any) -> tuple[int | None, int | None]:
    is_pair = isinstance(window_size, tuple | list) and len(window_size) == 2
    if not is_pair or not all(hasattr(n, "__index__") and n >= -1 for n in window_size):
        raise ValueError(f"window_size must be two integers from -1 up, not {window_size!r}")
    # No array is this long, and a larger limit could overflow when a position is added.
    left, right = (int(n) if 0 <= n < 2**60 else None for n in window_size)
    return left, right


def _count_sequences(name: str, x: Any, side: Side) -> int:
    """`name` is "q" or "k"."""
    count: int = x.shape[0]
    if side.table is not None:
        if side.starts is not None:
            raise ValueError("with block_table, give the lengths as seqlens_k, not cu_seqlens_k")
        check_array("block_table", side.table, INDICES)
        if side.table.ndim != 2:
            raise ValueError(f"block_table must be (batch, pages), not {tuple(side.table.shape)}")
        count = side.table.shape[0]
    if side.starts is not None:
        check_array(f"cu_seqlens_{name}", side.starts, INDICES)
        if side.starts.ndim != 1 or side.starts.shape[0] == 0:
            raise ValueError(
                f"cu_seqlens_{name} must be (batch + 1,), not {tuple(side.starts.shape)}"
            )
        if count != 1:
            raise ValueError(f"with cu_seqlens_{name}, the batch of {name} must be 1, not {count}")
        count = side.starts.shape[0] - 1
    if side.lengths is not None:
        check_shape(f"seqlens_{name}", side.lengths, INDICES, [count])
    return count


def check_attention(
    q: Any,
    k: Any,
    v: Any,
    seqlens_q: Any = None,
    seqlens_k: Any = None,
    cu_seqlens_q: Any = None,
    cu_seqlens_k: Any = None,
    block_table: Any = None,
    causal: bool = False,
    scale: float | None = None,
    align: str = "upper_left",
    window_size: Any = NO_WINDOW,
) -> Problem:
    dtype = check_array("q", q, ("float16", "bfloat16", "float32"))
    check_array("k", k, [dtype])
    check_array("v", v, [dtype])
    shapes = tuple(q.shape), tuple(k.shape), tuple(v.shape)
    for name, shape in zip("qkv", shapes, strict=True):
        if len(shape) != 4:
            raise ValueError(f"{name} must be (batch, heads, length, dim), not {shape}")
    (batch, heads, _, dim), (batch_k, groups, _, dim_k), dim_v = *shapes[:2], shapes[2][3]

    layout = PLAIN
    if not (seqlens_q is seqlens_k is cu_seqlens_q is cu_seqlens_k is block_table is None):
        layout = Layout(Side(seqlens_q, cu_seqlens_q), Side(seqlens_k, cu_seqlens_k, block_table))
        batch, batch_k = _count_sequences("q", q, layout[0]), _count_sequences("k", k, layout[1])
        if batch != batch_k:
            raise ValueError(f"q has {batch} sequences, but k has {batch_k}")
    if batch != batch_k or dim != dim_k or shapes[1][:3] != shapes[2][:3]:
        given = ", ".join(map(str, shapes))
        raise ValueError(f"q and k must share batch and dim, k and v all but dim; got {given}")
    if heads % groups if groups else heads:
        raise ValueError(f"q's {heads} heads are no multiple of k's {groups}")
    if dim > MAX_DIM or dim_v > MAX_DIM:
        raise ValueError(f"dim is at most {MAX_DIM}, but is {max(dim, dim_v)}")

    if align not in ALIGNMENTS:
        raise ValueError(f"align must be {' or '.join(map(repr, ALIGNMENTS))}, not {align!r}")
    if type(window_size) is not tuple or window_size != NO_WINDOW:
        layout = Layout(*layout[:2], *_check_window(window_size))
    if scale is None:
        scale = 1 / math.sqrt(dim or 1)
    elif isinstance(scale, numbers.Real) and math.isfinite(scale):
        scale = float(scale)
    else:
        raise ValueError(f"scale must be a finite number or None, not {scale!r}")
    d, dv = ((dim or 1) + 15) // 16 * 16, ((dim_v or 1) + 15) // 16 * 16
    return Problem(dtype, bool(causal), align == "lower_right", scale, d, dv, layout)
