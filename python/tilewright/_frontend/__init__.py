"""Translates a Python function into `tile` IR.

The front end interprets the function's syntax tree. Whatever is constant it computes, as Python
would; for the rest it writes ops. Calls are inlined, and branches and loops become `scf`. Each
construct is implemented exactly or refused.

| Module | Job |
|---|---|
| `source`, `loaded_code` | Find the function's source |
| `constants`, `libraries`, `reads` | The gate to real Python, and the watch on what passes it |
| `statements`, `expressions`, `calls`, `operators`, `attributes` | The interpreter |
| `containers`, `objects`, `iterators`, `comprehensions`, `cursors` | Python's data |
| `branches`, `loops`, `grid` | Control flow |
| `merging`, `carrying`, `aliases` | The values that pass through it |
| `numbers`, `arithmetic`, `functions`, `bits` | The language's elements |
| `shapes`, `parts`, `memory`, `products`, `collectives` | Its tiles and arrays |
| `builtins`, `messages` | Python's own functions, `print` and `assert` |
| `values`, `context`, `builder`, `intrinsics` | What those share |
"""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from .._dtypes import Const, DType, bool_, float64, int64
from .._errors import CompileError, Frame

# An import registers intrinsics.
from . import bits, builtins, calls, collectives, functions, grid  # noqa: F401
from .builder import quote
from .constants import capture
from .context import Call, Context
from .messages import NeverLaunches
from .reads import Reads
from .source import remember_source
from .values import Array, Refusal, Tile, Value, rebuild_tuple

__all__ = ["ArraySpec", "Reads", "Translation", "const_parameters", "remember_source", "translate"]

_SCALARS: dict[object, DType] = {bool: bool_, int: int64, float: float64}


@dataclass(frozen=True)
class ArraySpec:
    """All that translation knows about an array argument."""

    dtype: DType
    rank: int


@dataclass(frozen=True)
class Translation:
    """A module with one `tile.kernel`, which stays right as long as `reads` are current."""

    name: str
    text: str
    reads: Reads
    warnings: Mapping[Frame, str]


def const_parameters(function: Callable[..., Any]) -> frozenset[str]:
    """The parameters that are annotated `tw.Const`."""

    def is_const(annotation: object) -> bool:
        if isinstance(annotation, str):
            # A postponed annotation may name a local, which cannot be evaluated any more.
            name = annotation.strip("'\"").rpartition(".")[2]
            return name == "Const" or getattr(function, "__globals__", {}).get(name) is Const
        return annotation is Const

    parameters = inspect.signature(function).parameters.values()
    return frozenset(p.name for p in parameters if is_const(p.annotation))


def translate(function: Callable[..., Any], arguments: Mapping[str, object]) -> Translation:
    """Translates a kernel, given something for each of its parameters.

    For a `tw.Const` parameter that is its value. For any other it is a description: an `ArraySpec`,
    one of the types `int`, `float` and `bool`, `None`, or a tuple or list of descriptions. Their
    arrays and scalars become the kernel's arguments, depth first.
    """
    cx = Context()
    try:
        return _translate(cx, function, arguments)
    except Refusal as refusal:
        message = str(refusal)
    except RecursionError:
        message = (
            "this code is nested too deeply to translate, or its objects refer to each other in a "
            "circle; split long expressions, and turn long chains of elif or of early exits into "
            "a loop"
        )
    except Exception as error:
        # An object of the user's may raise anything from any of its special methods.
        message = f"cannot translate this ({type(error).__name__}: {error})"
    frames = [call.frame() for call in cx.calls]
    if not frames and (code := getattr(function, "__code__", None)):
        frames = [Frame(code.co_filename, code.co_firstlineno, function=code.co_name)]
    raise CompileError(message, frames)


def _translate(
    cx: Context, function: Callable[..., Any], arguments: Mapping[str, object]
) -> Translation:
    constants = const_parameters(function)
    if not isinstance(function, FunctionType):
        raise Refusal(f"a kernel must be a Python function, but is {type(function).__name__}")
    closure = calls.closure_of(cx, function)
    call = Call(closure, site="")
    parameters: list[str] = []

    def declare(name: str, description: Any) -> Value:
        if description is None:
            return None
        if isinstance(description, tuple | list):
            items = [declare(f"{name}[{place}]", item) for place, item in enumerate(description)]
            return rebuild_tuple(description, items)
        value: Array | Tile
        if isinstance(description, ArraySpec):
            cx.arrays.append(value := Array(cx.name(), description.dtype, description.rank))
        else:
            value = Tile(cx.name(), _SCALARS[description], plain=True)
        parameters.append(f"{value.ref}: {value.type} {{tile.name = {quote(name)}}} {location}")
        return value

    cx.calls.append(call)
    location = cx.location()
    cx.calls.pop()
    values = {
        name: capture(cx, given) if name in constants else declare(name, given)
        for name, given in arguments.items()
    }
    # A decorator's wrapper has the signature of what it wraps, but parameters of its own.
    given = inspect.BoundArguments(inspect.signature(function), OrderedDict(values))
    try:
        result = calls.run_body(cx, call, calls.bind(closure, given.args, given.kwargs))
        cx.calls.append(call)
        if not cx.grid_count:
            raise Refusal(
                "a kernel needs a grid: put its work in a loop such as "
                "`for i in tw.grid(tw.cdiv(x.shape[0], 1024)):`, which runs once for each program"
            )
        if result is not None:
            raise Refusal("a kernel cannot return a value; store it in an array argument")
        grid.finish(cx)
    except NeverLaunches:
        cx.emit(f"tile.grid ({cx.name()}) in ({cx.value('arith.constant 0 : i64')}) {{}}")
    cx.reads.check_unchanged(cx.warn)
    name = function.__name__
    kernel = f"tile.kernel @{quote(name)}({', '.join(parameters)}) {cx.block.region()} {location}"
    text = "\n".join([*cx.alias_definitions(), kernel, ""])
    return Translation(name, text, cx.reads, cx.warnings)
