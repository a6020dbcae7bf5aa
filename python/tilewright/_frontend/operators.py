"""What Python's operators mean, for every kind of value. Constants are left to Python itself."""

import ast
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._dtypes import int64
from . import arithmetic, collectives, memory, shapes
from .branches import branch
from .context import Context
from .loops import MAX_UNROLL
from .numbers import as_dtype, constant_int, convert, integer, is_torch_dtype, literal
from .reads import from_python, rebuild_tuple, to_python
from .values import (
    PASS_ARRAYS,
    Array,
    Grid,
    List,
    Range,
    Refusal,
    Span,
    Tile,
    Value,
    describe,
    is_constant,
    is_foreign_array,
    is_sequence,
    items_of,
)

BINARY: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.MatMult: ("@", operator.matmul),
}
COMPARISONS: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
}
UNARY: dict[type[ast.AST], tuple[Callable[..., Tile], Callable[[Any], Any]]] = {
    ast.USub: (arithmetic.negate, operator.neg),
    ast.UAdd: (arithmetic.widen, operator.pos),
    ast.Invert: (arithmetic.invert, operator.invert),
}

_MAX_CONSTANT_BITS = 2**16


def run_python(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Calls Python code on the user's behalf, so that what it raises is the user's to fix."""
    try:
        return function(*args, **keywords)
    except (Refusal, RecursionError):
        raise
    except Exception as error:
        raise Refusal(f"{type(error).__name__}: {error}") from None


def fold(function: Callable[..., Any], *args: Value, **keywords: Value) -> Value:
    """Calls a Python function on constants."""
    named = {name: to_python(value) for name, value in keywords.items()}
    result = run_python(function, *map(to_python, args), **named)
    if isinstance(result, Iterator):
        result = run_python(_limited, result)
    return from_python(result)


def _limited(items: Iterable[Any]) -> tuple[Any, ...]:
    taken = tuple(itertools.islice(items, MAX_UNROLL + 1))
    _check_length(len(taken))
    return taken


def _check_length(length: int) -> None:
    if length > MAX_UNROLL:
        raise Refusal(
            f"cannot unroll more than {MAX_UNROLL:,} items; a for statement over range() runs at "
            "run time, and may be of any length"
        )


def iterate(value: Value) -> tuple[Value, ...]:
    """The items of something that is unrolled or unpacked."""
    if is_sequence(value):
        _check_length(len(items_of(value)))
        return items_of(value)
    if isinstance(value, Range):
        for bound in value.start, value.stop, value.step:
            constant_int(bound, "the bound of a range that is unrolled")
        return _limited(to_python(value))
    if isinstance(value, Grid):
        raise Refusal("tw.grid(...) can stand only in a for statement: `for i in tw.grid(n):`")
    if isinstance(value, Tile | Array | Span) or not isinstance(value, Iterable):
        advice = "; loop over range(x.shape[0]) and index it" if isinstance(value, Array) else ""
        raise Refusal(f"cannot unpack or loop over {describe(value)}{advice}")
    if is_foreign_array(value) or isinstance(value, Iterator):
        advice = PASS_ARRAYS if is_foreign_array(value) else "make it a tuple first"
        raise Refusal(f"cannot unpack or loop over {describe(value)}; {advice}")
    return tuple(map(from_python, run_python(_limited, value)))


def truth(cx: Context, value: Value) -> Tile | bool:
    """Whether a value is true."""
    if isinstance(value, Tile | Array):
        return arithmetic.truth(cx, value)
    if is_sequence(value):
        return bool(items_of(value))
    if isinstance(value, Range):
        return bool(iterate(value))
    return bool(run_python(bool, value))


def negation(cx: Context, condition: Tile | bool) -> Tile | bool:
    """`not`, of the result of `truth`."""
    return arithmetic.invert(cx, condition) if isinstance(condition, Tile) else not condition


def combine_conditions(cx: Context, symbol: str, conditions: Iterable[Tile | bool]) -> Tile | bool:
    """All (`&`) or any (`|`) of some conditions, stopping at a constant that decides it."""
    neutral = symbol == "&"
    result: Tile | bool = neutral
    for condition in conditions:
        if isinstance(condition, Tile):
            result = (
                condition if result is neutral else arithmetic.binary(cx, symbol, result, condition)
            )
        elif condition != neutral:
            return condition
    return result


def unary(cx: Context, op: type[ast.AST], value: Value) -> Value:
    """`-`, `+` or `~`."""
    at_run_time, in_python = UNARY[op]
    return fold(in_python, value) if is_constant(value) else at_run_time(cx, value)


def binary(cx: Context, op: type[ast.AST], left: Value, right: Value) -> Value:
    """An arithmetic or bitwise operator."""
    symbol, function = BINARY[op]
    if isinstance(left, Tile | Array | Span) or isinstance(right, Tile | Array | Span):
        if symbol == "@":
            return collectives.dot(cx, left, right)
        return arithmetic.binary(cx, symbol, left, right)
    if symbol == "+" and is_sequence(left) and is_sequence(right):
        if isinstance(left, List) != isinstance(right, List):
            raise Refusal("cannot add a list and a tuple; convert one with tuple() or list()")
        _check_length(len(items := items_of(left) + items_of(right)))
        return List(items) if isinstance(left, List) else items
    for sequence, count in (left, right), (right, left):
        if symbol == "*" and isinstance(count, int) and isinstance(sequence, tuple | List | str):
            _check_length(len(iterate(sequence)) * count)
            if isinstance(sequence, List):
                return List(sequence.items * count)
            return sequence * count
    if isinstance(left, int) and isinstance(right, int):
        bits = {"**": (left.bit_length() - 1) * right, "<<": right, "*": left.bit_length()}
        if bits.get(symbol, 0) > _MAX_CONSTANT_BITS:
            raise Refusal(f"this constant would have more than {_MAX_CONSTANT_BITS:,} bits")
    if not is_constant((left, right)):
        raise Refusal(f"{symbol} does not work on {describe(left)} and {describe(right)}")
    return fold(function, left, right)


def compare(cx: Context, op: type[ast.AST], left: Value, right: Value) -> Value:
    """One comparison, `is` or `in`."""
    if op in (ast.IsNot, ast.NotIn):
        return negation(cx, compare(cx, ast.Is if op is ast.IsNot else ast.In, left, right))
    if op is ast.Is:
        return _identical(left, right)
    if op is ast.In:
        if isinstance(right, dict) or is_constant((left, right)):
            return fold(operator.contains, right, left)
        return combine_conditions(cx, "|", (_equal(cx, left, item) for item in iterate(right)))
    symbol, function = COMPARISONS[op]
    if is_constant(left) and is_constant(right):
        left, right = (as_dtype(v) if is_torch_dtype(v) else v for v in (left, right))
        return fold(function, left, right)
    if symbol in ("==", "!=") and any(
        is_sequence(value) or value is None or isinstance(value, str) for value in (left, right)
    ):
        equal = _equal_containers(cx, left, right)
        return equal if symbol == "==" else negation(cx, equal)
    return arithmetic.compare(cx, symbol, left, right)


def _identical(left: Value, right: Value) -> bool:
    if left is not None and right is not None and left is not right:
        for value in left, right:
            if isinstance(value, Tile | Array):
                raise Refusal(f"`is` can compare {describe(value)} only with None; use ==")
    return left is right


def _equal(cx: Context, left: Value, right: Value) -> Tile | bool:
    return truth(cx, compare(cx, ast.Eq, left, right))


def _equal_containers(cx: Context, left: Value, right: Value) -> Tile | bool:
    if not is_sequence(left) or not is_sequence(right):
        return False
    ours, theirs = items_of(left), items_of(right)
    if len(ours) != len(theirs) or isinstance(left, List) != isinstance(right, List):
        return False
    return combine_conditions(
        cx, "&", (_equal(cx, *pair) for pair in zip(ours, theirs, strict=True))
    )


def subscript(cx: Context, value: Value, index: Value) -> Value:
    """`value[index]`."""
    if isinstance(value, Array):
        return memory.subscript(cx, value, index)
    if isinstance(value, Tile):
        return shapes.subscript(cx, value, index)
    if is_sequence(value) and isinstance(index, Tile):
        chosen = convert(cx, integer(index, "the index of a tuple or list"), int64)
        return _choose(cx, chosen, items_of(value))
    if is_foreign_array(value):
        raise Refusal(f"cannot index {describe(value)}; {PASS_ARRAYS}")
    if value is None or isinstance(value, int | float | Span) or not is_constant(index):
        raise Refusal(f"cannot index {describe(value)} with {describe(index)}")
    if is_sequence(value):
        items = items_of(value)
        if isinstance(index, int) and not -len(items) <= index < len(items):
            raise Refusal(f"index {index} is out of range for {describe(value)}")
        found = run_python(operator.getitem, items, index)
        return List(found) if isinstance(value, List) and isinstance(index, slice) else found
    if isinstance(value, dict):
        return run_python(operator.getitem, value, index)
    if isinstance(value, Range) and not is_constant(value):
        raise Refusal("cannot index a range with run-time bounds; reversed() walks it backwards")
    return fold(operator.getitem, value, index)


def _choose(cx: Context, index: Tile, items: tuple[Value, ...]) -> Value:
    """An item by a run-time index. Out of range, arrays are empty and numbers are 0."""
    first = items[0] if items else None
    if items and all(isinstance(item, Tile | int | float) for item in items):
        result: Value = False if all(isinstance(item, bool) for item in items) else 0
        for place, item in enumerate(items):
            is_here = arithmetic.compare(cx, "==", index, literal(cx, place, int64))
            result = branch(cx, is_here, lambda: item, lambda: result)  # noqa: B023
        return result
    if isinstance(first, Array) and all(
        isinstance(item, Array)
        and (item.dtype, item.rank, item.shared) == (first.dtype, first.rank, first.shared)
        for item in items
    ):
        return memory.pick(cx, index, items)
    if is_sequence(first) and all(
        is_sequence(item) and len(items_of(item)) == len(items_of(first)) for item in items
    ):
        columns = zip(*map(items_of, items), strict=True)
        model = first if isinstance(first, tuple) else ()
        return rebuild_tuple(model, [_choose(cx, index, column) for column in columns])
    found = " and ".join(list(dict.fromkeys(map(describe, items)))[:3]) or "nothing"
    raise Refusal(
        "a run-time index needs a rectangular nest of numbers, or of arrays of one dtype and rank, "
        f"but this holds {found}. Loop with tw.static_range to make the index a constant"
    )
