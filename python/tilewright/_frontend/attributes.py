"""`value.name`, and the methods of lists."""

import ast
import difflib
import functools
import math
from collections.abc import Callable
from types import ModuleType

from .. import _language as tw
from . import memory, operators, shapes
from .context import Closure, Context
from .intrinsics import implements
from .reads import from_python
from .values import Array, Grid, List, Partial, Range, Refusal, Span, Text, Tile, Value, describe

_TILE_METHODS = {
    name: getattr(tw.Tile, name)
    for name in ("astype", "view", "reshape", "permute", "broadcast_to")
} | {
    name: getattr(tw, name)
    for name in ("sum", "max", "min", "any", "all", "argmax", "argmin", "cumsum", "clip")
}

_NO_POINTERS = "kernels have no pointers or strides; index the array, as in x[i, tw.span(0, 64)]"
_COORDINATES = "a program's coordinates come from `for i, j in tw.grid(m, n):`"

# What people bring from NumPy, PyTorch and Triton.
_INSTEAD = {
    "to": "write .astype(dtype)",
    "float": "write .astype(tw.float32)",
    "half": "write .astype(tw.float16)",
    "item": "a scalar needs no conversion",
    "transpose": "write t.T or t.permute(*axes) on a tile",
    "trans": "write t.T or t.permute(*axes) on a tile",
    "unsqueeze": "write t[:, None]",
    "expand_dims": "write t[:, None]",
    "flatten": "write .reshape(-1)",
    "mean": "divide tw.sum by the count",
    "ones": "write tw.full(shape, 1, dtype)",
    "zeros_like": "write tw.zeros(t.shape, t.dtype)",
    "matmul": "write tw.dot",
    "associative_scan": "write tw.scan",
    "constexpr": "write tw.Const",
    "program_id": _COORDINATES,
    "num_programs": _COORDINATES,
    "stride": _NO_POINTERS,
    "strides": _NO_POINTERS,
    "data_ptr": _NO_POINTERS,
    "barrier": "the compiler places barriers",
    "debug_barrier": "the compiler places barriers",
}


def instead(name: str) -> str:
    """Advice for someone who reaches for `name` in another library, to end a message with."""
    if name in _INSTEAD:
        return f"; {_INSTEAD[name]}"
    name = {"absolute": "abs", "fabs": "abs", "amax": "max", "amin": "min", "rint": "round"}.get(
        name, name
    )
    return (
        f"; write tw.{name}"
        if getattr(getattr(tw, name, None), "__module__", "") == tw.__name__
        else ""
    )


def attribute(cx: Context, value: Value, name: str) -> Value:
    """Looks up an attribute."""
    if isinstance(value, Tile | int | float) and name in _TILE_METHODS:
        return Partial(_TILE_METHODS[name], (value,))
    if isinstance(value, Tile):
        if name == "T":
            return shapes.transpose(cx, value)
        shape = value.shape
        known = {"shape": shape, "dtype": value.dtype, "ndim": len(shape), "size": math.prod(shape)}
    elif isinstance(value, Array):
        if name in ("shape", "size"):
            extents = tuple(memory.extent(cx, value, axis) for axis in range(value.rank))
            multiply = functools.partial(operators.binary, cx, ast.Mult)
            return extents if name == "shape" else functools.reduce(multiply, extents, 1)
        if name == "T" or name in _TILE_METHODS:
            raise Refusal(
                f"'{name}' works on tiles, but this is {describe(value)}; load a tile first, "
                f"as in x[m, n].{name}"
            )
        known = {"dtype": value.dtype, "ndim": value.rank}
    elif isinstance(value, Span):
        if name == "index":
            return memory.span_positions(cx, value)
        known = {"start": value.start, "size": value.size}
    elif isinstance(value, List):
        if name in ("index", "count"):
            return getattr(value.items, name)
        known = {key: Partial(method, (value,)) for key, method in _LIST_METHODS.items()}
    elif isinstance(value, Range | Grid | Text | Closure | Partial):
        known = {}
    else:
        return _python_attribute(cx, value, name)
    if name not in known:
        raise Refusal(f"{describe(value)} has no attribute '{name}'{instead(name)}")
    return known[name]


def _python_attribute(cx: Context, value: Value, name: str) -> Value:
    if isinstance(value, dict) and name not in ("get", "items", "keys", "values"):
        raise Refusal("a dict in a kernel cannot change, and has only get, items, keys and values")
    if not operators.run_python(hasattr, value, name):
        advice = instead(name)
        if not advice and (close := difflib.get_close_matches(name, dir(value), 1)):
            advice = f"; did you mean '{close[0]}'?"
        owner = f"module '{value.__name__}'" if isinstance(value, ModuleType) else describe(value)
        raise Refusal(f"{owner} has no attribute '{name}'{advice}")
    found = cx.reads.attribute(value, name)
    return from_python(found) if isinstance(value, tuple) else cx.reads.capture(found)


def change_list(cx: Context, target: List, change: Callable[[list[Value]], Value]) -> Value:
    """Applies a method of Python's lists."""
    if target.captured:
        raise Refusal("a kernel cannot change a list from outside it; copy it with list()")
    items = list(target.items)
    result = operators.run_python(change, items)
    cx.write(target.slot, tuple(items))
    return result


_LIST_METHODS = {
    name: getattr(list, name) for name in ("append", "extend", "insert", "pop", "reverse", "copy")
}


def _list_method(name: str, cx: Context, target: Value, /, *args: Value) -> Value:
    if not isinstance(target, List):
        raise Refusal(f"{name} needs a list, but got {describe(target)}")
    if name == "copy":
        return List(target.items)
    if name == "extend":
        args = tuple(map(operators.iterate, args))
    return change_list(cx, target, lambda items: getattr(items, name)(*args))


for _name, _method in _LIST_METHODS.items():
    implements(_method)(functools.partial(_list_method, _name))
