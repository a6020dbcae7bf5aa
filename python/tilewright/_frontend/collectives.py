"""Reductions and scans."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from .. import _language as tw
from .._dtypes import bool_, float32, int32, int64
from . import calls
from .arithmetic import apply, apply_predicate, binary, compare, widen
from .branches import refs_and_types
from .context import Context
from .intrinsics import implements
from .numbers import (
    Operand,
    can_hold,
    constant_flag,
    convert,
    function_type,
    is_float,
    loses_digits,
    operand,
    select,
)
from .shapes import (
    arange,
    as_tile,
    as_tuple,
    broadcast_shapes,
    coerce,
    common_shape,
    normalize_axes,
    normalize_axis,
    reshape,
    with_extent,
)
from .values import (
    Refusal,
    Tile,
    Value,
    describe,
    is_sequence,
    plural,
    rebuild_tuple,
    shape_of,
)

Combine = Callable[[Sequence[Tile], Sequence[Tile]], Sequence[Value]]


def _combiner(cx: Context, sources: Sequence[Tile], combine: Combine) -> str:
    """The arguments and region of a reduction or scan."""
    earlier, later = ([Tile(cx.name(), source.dtype) for source in sources] for _ in range(2))

    def region() -> None:
        results = combine(earlier, later)
        pairs = zip(results, sources, strict=True)
        cx.emit("tile.yield" + refs_and_types([convert(cx, r, s.dtype) for r, s in pairs]))

    phase, cx.phase = cx.phase, "combiner"
    trace = cx.trace(region)
    cx.phase = phase
    if trace.writes:
        raise Refusal("the combine function of a reduction or scan cannot change outer variables")
    arguments = ", ".join(f"{scalar.ref}: {scalar.type}" for scalar in (*earlier, *later))
    return f"({arguments}) {trace.block.region()} : {', '.join(s.type for s in sources)}"


def _reduce_axis(cx: Context, sources: Sequence[Tile], axis: int, combine: Combine) -> list[Tile]:
    shape = sources[0].shape[:axis] + sources[0].shape[axis + 1 :]
    results = [Tile(cx.name(), s.dtype, shape, rounded=s.rounded) for s in sources]
    cx.emit(
        f"tile.reduce {', '.join(s.ref for s in sources)} axis {axis} "
        f"{_combiner(cx, sources, combine)} -> {', '.join(r.type for r in results)}",
        [result.ref for result in results],
    )
    return results


def _reduce(
    cx: Context, sources: Sequence[Tile], axis: Value, keepdims: Value, combine: Combine
) -> list[Tile]:
    """Folds the last axis first, which visits all of them in row-major order."""
    shape = sources[0].shape
    axes = normalize_axes(axis, len(shape))
    results = list(sources)
    for each in reversed(axes):
        results = _reduce_axis(cx, results, each, combine)
    if constant_flag(keepdims, "keepdims"):
        kept = tuple(1 if each in axes else size for each, size in enumerate(shape))
        results = [reshape(cx, result, kept) for result in results]
    return results


def _source(cx: Context, x: Value, others: Sequence[Operand] = ()) -> Tile:
    """A value as a tile. A Python float is rounded as if it met the `others`."""
    tile = as_tile(cx, x)
    if not tile.plain or not is_float(tile.dtype):
        return convert(cx, tile, tile.dtype)
    dtype = function_type(others)
    return replace(
        convert(cx, tile, dtype), rounded=dtype == float32 and loses_digits([x, *others])
    )


def _operator(cx: Context, symbol: str) -> Combine:
    return lambda earlier, later: [apply(cx, symbol, earlier[0], later[0])]


@implements(tw.sum)
def _sum(cx: Context, x: Value, axis: Value, keepdims: Value) -> Tile:
    return _reduce(cx, [widen(cx, _source(cx, x))], axis, keepdims, _operator(cx, "+"))[0]


def _logical(symbol: str, cx: Context, x: Value, axis: Value, keepdims: Value) -> Tile:
    def combine(earlier: Sequence[Tile], later: Sequence[Tile]) -> list[Tile]:
        return [binary(cx, symbol, earlier[0], later[0])]

    return _reduce(cx, [convert(cx, operand(x), bool_)], axis, keepdims, combine)[0]


def _first_extremum(cx: Context, symbol: str) -> Combine:
    """Keeps the tuple whose first item is more extreme, or is the first NaN."""

    def combine(earlier: Sequence[Tile], later: Sequence[Tile]) -> list[Tile]:
        old, new = widen(cx, earlier[0]), widen(cx, later[0])
        if is_float(old.dtype):
            beats = apply_predicate(cx, "ugt" if symbol == "max" else "ult", new, old)
            beats = binary(cx, "&", beats, compare(cx, "==", old, old))
        else:
            beats = compare(cx, ">" if symbol == "max" else "<", new, old)
        return [select(cx, beats, *pair) for pair in zip(later, earlier, strict=True)]

    return combine


def _extremum(symbol: str, cx: Context, x: Value, axis: Value, keepdims: Value) -> Tile:
    tile = _source(cx, x)
    if isinstance(axis, Tile | float):
        raise Refusal(
            f"tw.{symbol} reduces along an axis; to compare two values, use tw.{symbol}imum"
        )
    if tile.dtype == bool_:
        return _logical("|" if symbol == "max" else "&", cx, tile, axis, keepdims)
    if is_float(tile.dtype) and tile.dtype.itemsize == 1:
        # Converting back from float32 would saturate an infinity.
        return _reduce(cx, [tile], axis, keepdims, _first_extremum(cx, symbol))[0]
    wide = widen(cx, tile) if is_float(tile.dtype) else tile
    return convert(cx, _reduce(cx, [wide], axis, keepdims, _operator(cx, symbol))[0], tile.dtype)


def _argument_of(symbol: str, cx: Context, x: Value, axis: Value, keepdims: Value) -> Tile:
    tile = _source(cx, x)
    shape = tile.shape
    if axis is not None:
        along = normalize_axis(axis, len(shape))
        shape = (shape[along],) + (1,) * (len(shape) - along - 1)
    positions = reshape(cx, convert(cx, arange(cx, math.prod(shape)), int32), shape)
    sources = [tile, coerce(cx, positions, int32, tile.shape)]
    return convert(cx, _reduce(cx, sources, axis, keepdims, _first_extremum(cx, symbol))[1], int64)


implements(tw.any)(functools.partial(_logical, "|"))
implements(tw.all)(functools.partial(_logical, "&"))
implements(tw.max)(functools.partial(_extremum, "max"))
implements(tw.min)(functools.partial(_extremum, "min"))
implements(tw.argmax)(functools.partial(_argument_of, "max"))
implements(tw.argmin)(functools.partial(_argument_of, "min"))


def _sources(cx: Context, x: Value) -> list[Tile]:
    items = [operand(item) for item in as_tuple(x)]
    if not items:
        raise Refusal("expected a tile or a tuple of tiles, but the tuple is empty")
    tiles = [_source(cx, item, items) for item in items]
    shape = broadcast_shapes([tile.shape for tile in tiles])
    return [coerce(cx, tile, tile.dtype, shape) for tile in tiles]


def _user_combine(cx: Context, x: Value, function: Value) -> Combine:
    def combine(earlier: Sequence[Tile], later: Sequence[Tile]) -> Sequence[Value]:
        pair = [_like(x, earlier), _like(x, later)]
        result = calls.call(cx, function, pair, {})
        results = as_tuple(result)
        if (
            is_sequence(result) != is_sequence(x)
            or len(results) != len(earlier)
            or any(not isinstance(r, Tile | int | float) or shape_of(r) for r in results)
        ):
            wanted = (
                f"a tuple of {plural(len(earlier), 'scalar')}" if is_sequence(x) else "a scalar"
            )
            raise Refusal(f"combine must return {wanted}, but returns {describe(result)}")
        return results

    return combine


def _like(model: Value, tiles: Sequence[Tile]) -> Value:
    return rebuild_tuple(model, tiles) if is_sequence(model) else tiles[0]


@implements(tw.reduce)
def _user_reduce(cx: Context, x: Value, axis: Value, combine: Value, keepdims: Value) -> Value:
    return _like(x, _reduce(cx, _sources(cx, x), axis, keepdims, _user_combine(cx, x, combine)))


def _across(cx: Context, coordinate: Value) -> str:
    if coordinate is None:
        return ""
    if not isinstance(coordinate, Tile) or coordinate.ref not in [c.ref for c in cx.coordinates]:
        raise Refusal(
            "across must be one of the grid's coordinates itself, such as j in "
            "`for i, j in tw.grid(m, n)`, and not a value computed from one"
        )
    if cx.depth != 1:
        raise Refusal(
            "every program must reach a scan across the grid, so it must stand outside run-time "
            "branches and loops, and before any continue"
        )
    return f" across {coordinate.ref}"


def _initial(cx: Context, value: Value, source: Tile, axis: int) -> Tile:
    edge = with_extent(source.shape, axis, 1)
    if common_shape([shape_of(operand(value)), edge]) != edge:
        raise Refusal(
            f"initial must broadcast to shape {edge}, but is {describe(value)}; "
            "t[:, None] adds an axis"
        )
    if not can_hold(source.dtype, value):
        raise Refusal(f"initial is {describe(value)}, which does not fit {source.dtype}")
    return coerce(cx, value, source.dtype, source.shape)


def _scan(
    cx: Context,
    sources: list[Tile],
    axis: Value,
    combine: Combine,
    reverse: Value,
    across: Value,
    initial: Sequence[Value],
    exclusive: bool,
) -> list[Tile]:
    along = normalize_axis(axis, len(sources[0].shape))
    results = [Tile(cx.name(), s.dtype, s.shape, rounded=s.rounded) for s in sources]
    clauses = " reverse" * constant_flag(reverse, "reverse") + " exclusive" * exclusive
    if initial:
        tiles = [_initial(cx, *pair, along) for pair in zip(initial, sources, strict=True)]
        clauses += f" initial({', '.join(tile.ref for tile in tiles)})"
    cx.emit(
        f"tile.scan {', '.join(source.ref for source in sources)} axis {along}{clauses}"
        f"{_across(cx, across)} {_combiner(cx, sources, combine)}",
        [result.ref for result in results],
    )
    return results


@implements(tw.cumsum)
def _cumsum(
    cx: Context, x: Value, axis: Value, reverse: Value, across: Value, exclusive: Value
) -> Tile:
    initial = [0] * constant_flag(exclusive, "exclusive")
    return _scan(
        cx, [widen(cx, x)], axis, _operator(cx, "+"), reverse, across, initial, bool(initial)
    )[0]


@implements(tw.scan)
def _user_scan(
    cx: Context,
    x: Value,
    axis: Value,
    combine: Value,
    reverse: Value,
    across: Value,
    initial: Value,
    exclusive: Value,
) -> Value:
    sources, starts = _sources(cx, x), () if initial is None else as_tuple(initial)
    if initial is not None and (is_sequence(initial), len(starts)) != (
        is_sequence(x),
        len(sources),
    ):
        raise Refusal(
            f"initial must have the form of what is scanned, {describe(x)}, "
            f"but is {describe(initial)}"
        )
    if constant_flag(exclusive, "exclusive") and not starts:
        raise Refusal("an exclusive scan needs initial=, which is its first result")
    combiner = _user_combine(cx, x, combine)
    return _like(x, _scan(cx, sources, axis, combiner, reverse, across, starts, bool(exclusive)))
