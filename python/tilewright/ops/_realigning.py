"""Copies operands whose rows are not whole 16-byte words, so that TMA can load them."""

from typing import Any

import tilewright as tw

from .._arrays import describe

# The 16-bit elements of a word, and of a cache line.
WORD, LINE = 8, 64
ROWS = 32


def is_misaligned(x: Any) -> bool:
    """Whether neither the rows nor the columns of a 16-bit matrix are runs of whole words."""
    inner, outer = sorted(describe("x", x).strides, key=abs)
    return min(x.shape) > 1 and (inner != 1 or outer < 0 or outer % WORD != 0)


def _realign(x: tw.Array) -> Any:
    rows, columns = x.shape
    copy = tw.workspace((rows, tw.cdiv(columns, LINE) * LINE), x.dtype)
    for i, j in tw.grid(tw.cdiv(rows, ROWS), tw.cdiv(columns, LINE)):
        at = tw.span(i * ROWS, ROWS), tw.span(j * LINE, LINE)
        copy[at] = x[at]
    return copy[:, :columns]


@tw.kernel(group=8)
def multiply_realigned(
    a: tw.Array, b: tw.Array, c: tw.Array, COPIES: tw.Const, KERNEL: tw.Const, CONSTANTS: tw.Const
) -> None:
    """Runs another kernel of `c = a @ b`, on copies of those operands that `COPIES` marks."""
    KERNEL(_realign(a) if COPIES[0] else a, _realign(b) if COPIES[1] else b, c, *CONSTANTS)
