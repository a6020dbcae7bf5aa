"""Python's built-in functions, and those of `math` and `operator`, on run-time values."""

import ast
import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .. import _language as tw
from .._dtypes import float64, int64
from . import arithmetic, calls, memory, operators
from .attributes import attribute, instead
from .context import Context
from .intrinsics import implements
from .numbers import convert, integer, is_float, operand
from .operators import fold, iterate, run_python
from .values import (
    Array,
    List,
    Partial,
    Range,
    Refusal,
    Span,
    Tile,
    Value,
    describe,
    is_constant,
    is_sequence,
    items_of,
    shape_of,
)


@implements(range)
def _range(_: Context, first: Value, stop: Value = None, step: Value = 1, /) -> Range:
    bounds = (0, first, step) if stop is None else (first, stop, step)
    start, stop, step = (integer(bound, "the bound of a range") for bound in bounds)
    return Range(start, stop, step)


@implements(tw.static_range)
def _static_range(cx: Context, start: Value, stop: Value, step: Value) -> tuple[Value, ...]:
    return iterate(_range(cx, start, stop, step))


@implements(len)
def _len(cx: Context, value: Value, /) -> Value:
    if isinstance(value, Array) and value.rank:
        return memory.extent(cx, value, 0)
    if shape_of(value):
        return value.shape[0]
    if isinstance(value, Span):
        return value.size
    if is_sequence(value) or isinstance(value, dict):
        return len(value if isinstance(value, dict) else items_of(value))
    if not is_constant(value):
        raise Refusal(f"{describe(value)} has no len()")
    return fold(len, value)


def _items(value: Value, name: str) -> tuple[Value, ...]:
    if shape_of(value):
        raise Refusal(f"Python's {name}() works on tuples and lists; for a tile, write tw.{name}")
    return iterate(value)


@implements(sum)
def _sum(cx: Context, values: Value, /, start: Value = 0) -> Value:
    add = functools.partial(operators.binary, cx, ast.Add)
    return functools.reduce(add, _items(values, "sum"), start)


@implements(math.prod)
def _prod(cx: Context, values: Value, /, *, start: Value = 1) -> Value:
    return functools.reduce(
        functools.partial(operators.binary, cx, ast.Mult), iterate(values), start
    )


_NO_DEFAULT = object()


def _extremum(
    name: str, cx: Context, first: Value, /, *rest: Value, default: Value = _NO_DEFAULT
) -> Value:
    items = (first, *rest) if rest else _items(first, name)
    if not items and default is _NO_DEFAULT:
        raise Refusal(f"{name}() of an empty sequence")
    if items and is_constant(items) and not all(isinstance(item, int | float) for item in items):
        return fold(max if name == "max" else min, items)
    return functools.reduce(functools.partial(arithmetic.extremum, cx, name), items or [default])


def _quantifier(name: str, cx: Context, values: Value, /) -> Value:
    conditions = (operators.truth(cx, item) for item in _items(values, name))
    return operators.combine_conditions(cx, "&" if name == "all" else "|", conditions)


implements(max)(functools.partial(_extremum, "max"))
implements(min)(functools.partial(_extremum, "min"))
implements(all)(functools.partial(_quantifier, "all"))
implements(any)(functools.partial(_quantifier, "any"))
implements(abs)(arithmetic.absolute)


@implements(zip)
def _zip(_: Context, /, *sequences: Value, strict: Value = False) -> Value:
    return run_python(tuple, zip(*map(iterate, sequences), strict=bool(strict)))


@implements(enumerate)
def _enumerate(cx: Context, values: Value, /, start: Value = 0) -> Value:
    items = enumerate(iterate(values))
    return tuple((operators.binary(cx, ast.Add, start, place), item) for place, item in items)


@implements(reversed)
def _reversed(_: Context, values: Value, /) -> Value:
    if isinstance(values, Range):
        return replace(values, backwards=not values.backwards)
    return iterate(values)[::-1]


@implements(map)
def _map(cx: Context, function: Value, /, *sequences: Value) -> Value:
    return tuple(calls.call(cx, function, list(row), {}) for row in _zip(cx, *sequences))


@implements(functools.reduce)
def _reduce(cx: Context, function: Value, values: Value, /, *start: Value) -> Value:
    items = (*start, *iterate(values))
    if not items:
        raise Refusal("reduce() of an empty sequence")
    return functools.reduce(lambda a, b: calls.call(cx, function, [a, b], {}), items)


@implements(functools.partial)
def _partial(_: Context, function: Value, /, *args: Value, **keywords: Value) -> Value:
    return Partial(function, args, keywords)


@implements(tuple)
def _tuple(_: Context, values: Value = (), /) -> Value:
    return tuple(iterate(values))


@implements(list)
def _list(_: Context, values: Value = (), /) -> Value:
    return List(tuple(iterate(values)))


@implements(dict)
def _dict(_: Context, pairs: Value = (), /, **entries: Value) -> Value:
    given = pairs if isinstance(pairs, dict) else map(iterate, iterate(pairs))
    return run_python(dict, given) | entries


@implements(slice)
def _slice(_: Context, first: Value, /, *rest: Value) -> Value:
    return run_python(slice, first, *rest)


@implements(getattr)
def _getattr(cx: Context, value: Value, name: Value, /) -> Value:
    if not isinstance(name, str):
        raise Refusal(f"an attribute's name must be a string, but is {describe(name)}")
    return attribute(cx, value, name)


@implements(isinstance)
def _isinstance(_: Context, value: Value, kinds: Value, /) -> Value:
    kind: type = {List: list, Range: range, Array: tw.Array, Span: tw.Span}.get(
        type(value), type(value)
    )
    if isinstance(value, Tile):
        kind = type(np.zeros((), value.dtype).item()) if value.plain else tw.Tile
    return run_python(issubclass, kind, kinds)


def _scalar(value: Value, name: str) -> Tile:
    if shape_of(operand(value)):
        advice = instead(name) or "; convert a tile with .astype(dtype)" * (
            name in ("int", "float")
        )
        raise Refusal(f"{name}() needs a scalar, but got {describe(value)}{advice}")
    scalar: Tile = value
    return scalar


def _plain(cx: Context, value: Tile | int | float, dtype: np.dtype[np.generic]) -> Tile:
    return replace(convert(cx, value, dtype), plain=True)


@implements(int)
def _int(cx: Context, value: Value = 0, /, *base: Value) -> Value:
    return (
        fold(int, value, *base) if is_constant(value) else _plain(cx, _scalar(value, "int"), int64)
    )


@implements(float)
def _float(cx: Context, value: Value = 0, /) -> Value:
    return (
        fold(float, value) if is_constant(value) else _plain(cx, _scalar(value, "float"), float64)
    )


@implements(bool)
def _bool(cx: Context, value: Value = False, /) -> Value:
    return operators.truth(cx, value)


@implements(divmod)
def _divmod(cx: Context, a: Value, b: Value, /) -> Value:
    return operators.binary(cx, ast.FloorDiv, a, b), operators.binary(cx, ast.Mod, a, b)


def _whole(
    function: Callable[..., int], op: str, cx: Context, value: Value, /, *rest: Value
) -> Value:
    """`round`, `math.floor` and their kind, which give an int."""
    if is_constant(value):
        return fold(function, value, *rest)
    scalar = _scalar(value, function.__name__)
    if rest:
        raise Refusal("at run time, round() takes no number of digits")
    if is_float(scalar.dtype):
        scalar = cx.elementwise(op, arithmetic.widen(cx, scalar))
    return _plain(cx, scalar, int64)


def _real(function: Callable[..., Value], op: str, cx: Context, /, *args: Value) -> Value:
    """A function of `math`, which computes in float64."""
    if is_constant(args):
        return fold(function, *args)
    if len(args) != 1:
        raise Refusal(f"at run time, math.{function.__name__}() takes one argument")
    value = _plain(cx, _scalar(args[0], function.__name__), float64)
    if function is math.isnan:
        return arithmetic.compare(cx, "!=", value, value)
    if function in (math.isinf, math.isfinite):
        return arithmetic.compare(cx, op, arithmetic.absolute(cx, value), math.inf)
    return cx.elementwise(op, value)


def _operator(apply: Callable[..., Value], op: type[ast.AST]) -> Callable[..., Value]:
    return lambda cx, a, b, /: apply(cx, op, a, b)


implements(round)(functools.partial(_whole, round, "math.roundeven"))
implements(pow)(_operator(operators.binary, ast.Pow))
implements(math.isnan)(functools.partial(_real, math.isnan, ""))
implements(math.isinf)(functools.partial(_real, math.isinf, "=="))
implements(math.isfinite)(functools.partial(_real, math.isfinite, "<"))
implements(math.fabs)(functools.partial(_real, math.fabs, "math.absf"))
for _name in "floor", "ceil":
    implements(getattr(math, _name))(
        functools.partial(_whole, getattr(math, _name), f"math.{_name}")
    )
for _name in "sqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos", "tanh", "erf":
    implements(getattr(math, _name))(
        functools.partial(_real, getattr(math, _name), f"math.{_name}")
    )
for _op, (_, _function) in operators.BINARY.items():
    implements(_function)(_operator(operators.binary, _op))
for _op, (_, _function) in operators.COMPARISONS.items():
    implements(_function)(_operator(operators.compare, _op))
