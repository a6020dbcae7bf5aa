"""The cross-entropy of logits and labels, which never stores the probabilities."""

import math
import operator
from typing import Any

import tilewright as tw

from ._host import FLOATS, INDICES, check_array, check_shape, empty, tile_size
from ._operation import operation
from ._rows import count_tiles, locate, wide_dtype

REDUCTIONS = ("mean", "sum", "none")
TILE = 4096


def _exp(x: tw.Tile, logits: tw.Array) -> tw.Tile:
    """The hardware's exponential is far more precise than 16-bit logits."""
    return tw.exp(x, approx=logits.dtype in (tw.float16, tw.bfloat16))


def _add_up(terms: tw.Array, loss: tw.Array, count: tw.Array | None, MEAN: bool) -> None:
    """One program adds every row's loss and weight, so that their order is fixed."""
    for _ in tw.grid(1):
        totals = tw.zeros((2, TILE), tw.float64)
        for first in range(0, terms.shape[1], TILE):
            totals += terms[tw.span(0, 2), tw.span(first, TILE)]
        total, divisor = tw.sum(totals[0]), tw.sum(totals[1]) if MEAN else 1
        loss[()] = total / divisor
        if count is not None:
            count[()] = divisor


@tw.kernel
def _cross_entropy(
    logits: tw.Array,
    labels: tw.Array,
    loss: tw.Array,
    ignore_index: int,
    summary: tw.Array | None,
    count: tw.Array | None,
    REDUCTION: tw.Const,
    COLUMNS: tw.Const,
) -> None:
    """For the gradient, `summary` takes each row's peak and total, and `count` the divisor."""
    tw.require(labels.shape == logits.shape[:-1], "labels has one element for each row of logits")
    ROWS, classes, wide = TILE // COLUMNS, logits.shape[-1], wide_dtype(logits.dtype)
    terms = None if REDUCTION == "none" else tw.workspace((2, labels.size), wide)
    for point in tw.grid(*count_tiles(logits, ROWS)):
        rows = locate((*point, 0) if labels.ndim > 1 else (point, 0), ROWS, COLUMNS)[:-1]
        peak, total = tw.full((ROWS,), -math.inf, wide), tw.zeros((ROWS,), wide)
        for first in range(0, classes, COLUMNS):
            x = tw.load(logits, (*rows, tw.span(first, COLUMNS)), fill=-math.inf).astype(wide)
            before, peak = peak, tw.maximum(peak, tw.max(x, 1))
            # Until a logit is above minus infinity, every weight is 0.
            base = tw.where(peak == -math.inf, 0, peak)
            total = total * tw.exp(before - base) + tw.sum(_exp(x - base[:, None], logits), 1)
        index, label = rows[-1].index, labels[rows]
        is_real = index < labels.shape[-1]
        counts = is_real & (label != ignore_index)
        assert ~counts | ((label >= 0) & (label < classes)), "labels are classes, or ignore_index"
        chosen = tw.load(logits, (*rows[:-1], index, label), fill=math.nan)
        losses = tw.where(counts, peak - chosen + tw.log(total), 0)
        if summary is not None:
            summary[0, *rows], summary[1, *rows] = peak, total
        if terms is None:
            loss[rows] = losses
        else:
            first = 0
            for i, size in zip(rows[:-1], labels.shape[1:], strict=True):
                first = (first + i) * size
            tw.store(terms, (0, first + index), losses, mask=is_real)
            tw.store(terms, (1, first + index), counts, mask=is_real)
    if terms is not None:
        _add_up(terms, loss, count, REDUCTION == "mean")


def allocate(logits: Any, labels: Any, reduction: str, saves: bool) -> tuple[Any, Any, Any]:
    """Checks the arguments. Gives the loss and, if it `saves`, what the gradient needs."""
    wide = str(wide_dtype(check_array("logits", logits, FLOATS, min_rank=2)))
    check_shape("labels", labels, INDICES, logits.shape[:-1])
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction must be one of {', '.join(REDUCTIONS)}, not {reduction!r}")
    loss = empty(logits, labels.shape if reduction == "none" else (), wide)
    if not saves:
        return loss, None, None
    count = empty(logits, (0,) if reduction == "none" else (), wide)
    return loss, empty(logits, (2, *labels.shape), wide), count


def cross_entropy_forward(
    logits: Any, labels: Any, ignore_index: int, reduction: str, saves: bool = True
) -> tuple[Any, Any, Any]:
    loss, summary, count = results = allocate(logits, labels, reduction, saves)
    columns = tile_size(logits.shape[-1], 16, TILE)
    _cross_entropy(logits, labels, loss, ignore_index, summary, count, reduction, columns)
    return results


@operation
def cross_entropy(
    logits: Any, labels: Any, *, ignore_index: int = -100, reduction: str = "mean"
) -> Any:
    """`-log(softmax(logits)[label])` for each row, in float32, or in float64 if that is the dtype.

    The classes are the last axis. A row whose label is `ignore_index` has no loss, and does not
    count in the mean. `reduction` is "mean", "sum" or "none".
    """
    return cross_entropy_forward(logits, labels, operator.index(ignore_index), reduction, False)[0]


@tw.kernel
def _gradient(
    logits: tw.Array,
    labels: tw.Array,
    summary: tw.Array,
    count: tw.Array,
    dloss: tw.Array,
    dlogits: tw.Array,
    ignore_index: int,
    COLUMNS: tw.Const,
) -> None:
    ROWS = TILE // COLUMNS
    for point in tw.grid(*count_tiles(logits, ROWS), tw.cdiv(logits.shape[-1], COLUMNS)):
        at = locate(point, ROWS, COLUMNS)
        rows, label = at[:-1], labels[at[:-1]][:, None]
        peak, total = summary[0, *rows][:, None], summary[1, *rows][:, None]
        pull = dloss[rows][:, None] if dloss.ndim else dloss[()] / count[()]
        chances = _exp(logits[at] - peak, logits) * (1 / total)
        slopes = tw.where(at[-1].index == label, chances - 1, chances)
        dlogits[at] = tw.where(label == ignore_index, 0, slopes * pull)


def cross_entropy_backward(
    dloss: Any, logits: Any, labels: Any, summary: Any, count: Any, ignore_index: int
) -> Any:
    dlogits, columns = empty(logits, logits.shape), tile_size(logits.shape[-1], 16, TILE)
    _gradient(logits, labels, summary, count, dloss, dlogits, ignore_index, columns)
    return dlogits
