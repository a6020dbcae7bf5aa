"""What Python's operators mean, for every kind of value. Constants are left to Python itself."""

import ast
import operator
from collections import deque
from collections.abc import Callable, Mapping, Set
from typing import Any

from . import (
    arithmetic,
    constants,
    containers,
    cursors,
    iterators,
    memory,
    objects,
    parts,
    products,
)
from .constants import fold
from .context import Context
from .libraries import is_atom, is_steady, is_torch_dtype
from .numbers import as_dtype
from .values import (
    PASS_ARRAYS,
    Array,
    Box,
    ChangesOutside,
    Dict,
    Function,
    Lazy,
    List,
    Range,
    Record,
    Refusal,
    Span,
    Symbolic,
    Text,
    Tile,
    Value,
    View,
    describe,
    is_constant,
    is_foreign_array,
    is_sequence,
    items_of,
    kind_of,
)

# Each operator's symbol, and its name in the module `operator` and in special methods.
BINARY: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("+", "add"),
    ast.Sub: ("-", "sub"),
    ast.Mult: ("*", "mul"),
    ast.Div: ("/", "truediv"),
    ast.FloorDiv: ("//", "floordiv"),
    ast.Mod: ("%", "mod"),
    ast.Pow: ("**", "pow"),
    ast.LShift: ("<<", "lshift"),
    ast.RShift: (">>", "rshift"),
    ast.BitAnd: ("&", "and"),
    ast.BitOr: ("|", "or"),
    ast.BitXor: ("^", "xor"),
    ast.MatMult: ("@", "matmul"),
}
# The same, and the name of the comparison with its operands swapped.
COMPARISONS: dict[type[ast.AST], tuple[str, str, str]] = {
    ast.Eq: ("==", "eq", "eq"),
    ast.NotEq: ("!=", "ne", "ne"),
    ast.Lt: ("<", "lt", "gt"),
    ast.LtE: ("<=", "le", "ge"),
    ast.Gt: (">", "gt", "lt"),
    ast.GtE: (">=", "ge", "le"),
}
UNARY: dict[type[ast.AST], tuple[Callable[..., Tile], str]] = {
    ast.USub: (arithmetic.negate, "neg"),
    ast.UAdd: (arithmetic.widen, "pos"),
    ast.Invert: (arithmetic.complement, "invert"),
}

_MAX_CONSTANT_BITS = 2**16


def function_of(name: str) -> Callable[..., Any]:
    """The function of the module `operator` that has a name from these tables."""
    function: Callable[..., Any] = getattr(operator, f"__{name}__")
    return function


def length(cx: Context, value: Value) -> Value:
    """`len` of anything but a tile, an array or a span."""
    if isinstance(value, tuple):
        return len(value)
    if isinstance(value, List | Dict | View):
        return len((value.of if isinstance(value, View) else value).contents)
    if not is_constant(value) and not objects.method(cx, value, "__len__"):
        raise Refusal(f"{describe(value)} has no len()")
    return objects.special(cx, "__len__", len, value)


def truth(cx: Context, value: Value) -> Tile | bool:
    """Whether a value is true."""
    if isinstance(value, Tile | Array):
        return arithmetic.truth(cx, value)
    if objects.method(cx, value, "__bool__"):
        return truth(cx, objects.special(cx, "__bool__", bool, value))
    if isinstance(value, tuple | List | Dict | View) or (
        isinstance(value, Record) and hasattr(value.kind, "__len__")
    ):
        return truth(cx, length(cx, value))
    kind = kind_of(value)
    if isinstance(value, Span) or not (hasattr(kind, "__bool__") or hasattr(kind, "__len__")):
        return True
    return bool(value if is_atom(value) else fold(cx, bool, value))


def negation(cx: Context, condition: Tile | bool) -> Tile | bool:
    """`not`, of the result of `truth`."""
    return arithmetic.invert(cx, condition) if isinstance(condition, Tile) else not condition


def unary(cx: Context, op: type[ast.AST], value: Value) -> Value:
    """`-`, `+` or `~`."""
    at_run_time, name = UNARY[op]
    if is_constant(value) or objects.method(cx, value, f"__{name}__"):
        return objects.special(cx, f"__{name}__", function_of(name), value)
    return at_run_time(cx, value)


def binary(cx: Context, op: type[ast.AST], left: Value, right: Value) -> Value:
    """An arithmetic or bitwise operator."""
    symbol, name = BINARY[op]
    function = function_of(name)
    result = objects.overloaded(cx, (f"__{name}__", f"__r{name}__"), function, left, right)
    if result is not objects.MISSING:
        return result
    if isinstance(left, Tile | Array | Span) or isinstance(right, Tile | Array | Span):
        if symbol == "@":
            return products.dot(cx, left, right)
        return arithmetic.binary(cx, symbol, left, right)
    if symbol == "+" and is_sequence(left) and is_sequence(right):
        if isinstance(left, List) != isinstance(right, List):
            raise Refusal("cannot add a list and a tuple; convert one with tuple() or list()")
        cursors.check_length(len(items := (*items_of(left), *items_of(right))))
        return List(items) if isinstance(left, List) else items
    if symbol == "|" and isinstance(left, Dict) and isinstance(right, Dict):
        return Dict(left.contents | right.contents)
    for sequence, count in (left, right), (right, left):
        if symbol == "*" and isinstance(count, int) and isinstance(sequence, tuple | List | str):
            cursors.check_length(length(cx, sequence) * count)
            if is_sequence(sequence):
                items = tuple(items_of(sequence)) * int(count)
                return List(items) if isinstance(sequence, List) else items
    if isinstance(left, int) and isinstance(right, int):
        bits = {"**": (left.bit_length() - 1) * right, "<<": right, "*": left.bit_length()}
        if bits.get(symbol, 0) > _MAX_CONSTANT_BITS:
            raise Refusal(f"this constant would have more than {_MAX_CONSTANT_BITS:,} bits")
    if not is_constant((left, right)):
        raise Refusal(f"{symbol} does not work on {describe(left)} and {describe(right)}")
    if symbol == "%" and isinstance(left, str | bytes):
        return constants.call(cx, function, (left, right))
    return fold(cx, function, left, right)


def in_place(cx: Context, op: type[ast.AST], left: Value, right: Value) -> Value:
    """An operator such as `+=`, which changes a mutable object and gives it back."""
    symbol, name = BINARY[op]
    if isinstance(left, List) and symbol == "+":
        containers.extend(cx, left, right)
    elif isinstance(left, List) and symbol == "*" and isinstance(right, int):
        cursors.check_length(len(left.items) * right)
        containers.change(cx, left, operator.methodcaller("__imul__", right))
    elif isinstance(left, Dict) and symbol == "|":
        updates = containers.updates(cx, right)
        containers.change(cx, left, lambda entries: entries.update(updates))
    elif objects.method(cx, left, f"__i{name}__"):
        result = objects.call_method(cx, f"__i{name}__", left, right)
        return binary(cx, op, left, right) if result is NotImplemented else result
    elif not isinstance(left, Tile) and hasattr(kind_of(left), f"__i{name}__"):
        binary(cx, op, left, right)
        raise ChangesOutside(
            f"{symbol}= would change {describe(left)}, which a kernel cannot do; "
            f"write `a = a {symbol} b` for a new one"
        )
    else:
        return binary(cx, op, left, right)
    return left


def compare(cx: Context, op: type[ast.AST], left: Value, right: Value) -> Value:
    """One comparison, `is` or `in`."""
    if op in (ast.IsNot, ast.NotIn):
        return negation(cx, compare(cx, ast.Is if op is ast.IsNot else ast.In, left, right))
    if op is ast.Is:
        return _identical(cx, left, right)
    if op is ast.In:
        return _contains(cx, right, left)
    symbol, name, swapped = COMPARISONS[op]
    function = function_of(name)
    result = objects.overloaded(cx, (f"__{name}__", f"__{swapped}__"), function, left, right)
    if result is not objects.MISSING:
        return result
    if symbol == "!=" and isinstance(left, Record) and not objects.method(cx, right, "__ne__"):
        return negation(cx, truth(cx, compare(cx, ast.Eq, left, right)))
    if is_constant(left) and is_constant(right):
        left, right = (as_dtype(v) if is_torch_dtype(v) else v for v in (left, right))
        return fold(cx, function, left, right)
    if symbol == "==" and (fields := objects.equal_fields(left, right)):
        return _equal_containers(cx, *fields)
    if symbol in ("==", "!=") and any(
        is_sequence(value) or value is None or isinstance(value, str) for value in (left, right)
    ):
        equal = _equal_containers(cx, left, right)
        return equal if symbol == "==" else negation(cx, equal)
    return arithmetic.compare(cx, symbol, left, right)


def _identical(cx: Context, left: Value, right: Value) -> bool:
    if left is right or left is None or right is None:
        return left is right
    for value in left, right:
        if isinstance(value, Tile | Array):
            raise Refusal(f"`is` can compare {describe(value)} only with None; use ==")
    if kind_of(left) is not kind_of(right):
        return False
    if isinstance(left, Box) and isinstance(right, Box):
        is_known = right.slot not in cx.aliases.of(left)
    elif is_constant((left, right)) and (is_atom(left) or isinstance(left, tuple | Range)):
        # Python shares equal immutable objects as it sees fit.
        is_known = fold(cx, repr, left) != fold(cx, repr, right)
    else:
        is_known = not isinstance(left, Symbolic | tuple) and not isinstance(right, Symbolic)
    if not is_known:
        raise Refusal(
            f"whether {describe(left)} and {describe(right)} are one object is not known at "
            "compile time; use =="
        )
    return False


def _contains(cx: Context, container: Value, item: Value) -> Tile | bool:
    if objects.method(cx, container, "__contains__"):
        return truth(cx, objects.special(cx, "__contains__", operator.contains, container, item))
    if isinstance(container, Dict):
        container = View(container, "keys")
    if is_constant((container, item)):
        return truth(cx, fold(cx, operator.contains, container, item))
    # For a string, an interval or a flag, `in` is not a search among the items.
    searches = isinstance(container, Symbolic | tuple | Set | Mapping | deque)
    if isinstance(container, Text) or (not searches and hasattr(container, "__contains__")):
        raise Refusal(f"cannot look for {describe(item)} in {describe(container)}")
    return iterators.short_circuit(cx, "|", container, lambda found: _equal(cx, found, item))


def _equal(cx: Context, left: Value, right: Value) -> Tile | bool:
    """Equality as containers test it, which spares an object the comparison with itself."""
    is_same = left is right and not (isinstance(left, Tile) and not left.plain)
    return is_same or truth(cx, compare(cx, ast.Eq, left, right))


def _equal_containers(cx: Context, left: Value, right: Value) -> Tile | bool:
    if not is_sequence(left) or not is_sequence(right):
        for value in left, right:
            is_opaque = (
                not isinstance(value, Symbolic | tuple | Function) and type(value) is not set
            )
            if (
                (isinstance(value, Text) and left is not None and right is not None)
                or (is_opaque and not is_steady(value, examined=False))
                or objects.method(cx, value, "__eq__")
            ):
                raise Refusal(f"cannot compare {describe(left)} with {describe(right)}")
        return False
    ours, theirs = items_of(left), items_of(right)
    if len(ours) != len(theirs) or isinstance(left, List) != isinstance(right, List):
        return False
    pairs = tuple(zip(ours, theirs, strict=True))
    return iterators.short_circuit(cx, "&", pairs, lambda pair: _equal(cx, *pair))


def subscript(cx: Context, value: Value, index: Value) -> Value:
    """`value[index]`."""
    if isinstance(value, Array):
        return memory.subscript(cx, value, index)
    if isinstance(value, Tile):
        return parts.subscript(cx, value, index)
    if isinstance(value, tuple | List | Dict):
        return containers.get_item(cx, value, index)
    if objects.method(cx, value, "__getitem__"):
        return objects.special(cx, "__getitem__", operator.getitem, value, index)
    if is_foreign_array(value):
        raise Refusal(f"cannot index {describe(value)}; {PASS_ARRAYS}")
    if isinstance(value, Range) and not is_constant(value):
        raise Refusal("cannot index a range with run-time bounds; reversed() walks it backwards")
    if isinstance(value, Lazy | View):
        raise Refusal(f"cannot index {describe(value)}; make it a tuple first")
    if value is None or isinstance(value, int | float) or not is_constant((value, index)):
        raise Refusal(f"cannot index {describe(value)} with {describe(index)}")
    return fold(cx, operator.getitem, value, index)


def set_item(cx: Context, container: Value, index: Value, value: Value) -> None:
    """`container[index] = value`."""
    if isinstance(container, List | Dict):
        containers.set_item(cx, container, index, value)
    elif objects.method(cx, container, "__setitem__"):
        objects.call_method(cx, "__setitem__", container, index, value)
    elif isinstance(container, Tile):
        raise Refusal("a tile is immutable; make a changed one with tw.where(condition, new, tile)")
    elif isinstance(container, tuple):
        raise Refusal(f"{describe(container)} cannot change in a kernel; use a list")
    elif not is_foreign_array(container) and hasattr(type(container), "__setitem__"):
        raise ChangesOutside(f"a kernel cannot change {describe(container)}")
    else:
        memory.store(cx, container, index, value)
