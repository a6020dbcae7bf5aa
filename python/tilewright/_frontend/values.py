"""What an expression evaluates to while a kernel is translated.

A constant is the Python object itself, and a tuple is a Python tuple of values. The classes here
stand for everything else.
"""

import itertools
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from .._dtypes import MLIR_NAMES, DType

Value: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

PASS_ARRAYS = "an array must be an argument of the kernel, and one that is not marked tw.Const"

_TILE_ELEMENTS = {dtype: name.removeprefix("u") for dtype, name in MLIR_NAMES.items()}


class Refusal(Exception):
    """A fault in the user's code. `translate` adds the place and raises it as a CompileError."""


def tile_type(dtype: DType, shape: Shape) -> str:
    """The MLIR type of a tile."""
    element = _TILE_ELEMENTS[dtype]
    return f"tensor<{'x'.join(map(str, shape))}x{element}>" if shape else element


@dataclass(frozen=True, slots=True)
class Tile:
    """A tile or scalar that is computed at run time."""

    ref: str
    dtype: DType
    shape: Shape = ()
    plain: bool = False
    """It stands for a Python int, float or bool, so it does not make arithmetic float64."""

    @property
    def type(self) -> str:
        """The MLIR type."""
        return tile_type(self.dtype, self.shape)


@dataclass(frozen=True, slots=True)
class Array:
    """An argument, a shared buffer, or a view of either."""

    ref: str
    dtype: DType
    rank: int
    shared: bool = False
    extents: Shape | None = None
    """The shape of a shared array, where it is a constant."""
    may_be_empty: bool = False
    """It is a view by a run-time scalar, so its shape is `extents` or all zeros."""
    whole: bool = False
    """It is the result of `tile.shared`, whose type spells out the extents."""

    @property
    def type(self) -> str:
        """The MLIR type."""
        extents = self.extents if self.whole and self.extents else "?" * self.rank
        axes = "".join(f"{extent}x" for extent in extents)
        return f"!tile.array<{axes}{MLIR_NAMES[self.dtype]}{', shared' if self.shared else ''}>"


@dataclass(frozen=True, slots=True)
class Span:
    """`size` consecutive positions."""

    start: Tile | int
    size: int


@dataclass(frozen=True, slots=True)
class Range:
    """The result of `range`."""

    start: Tile | int
    stop: Tile | int
    step: Tile | int
    backwards: bool = False


@dataclass(frozen=True, slots=True)
class Grid:
    """The result of `tw.grid`, which only a `for` statement accepts."""

    extents: tuple[Tile | int, ...]


@dataclass(frozen=True, slots=True)
class Text:
    """An f-string with run-time values, and its spelling for places that need a constant."""

    parts: tuple[str | Tile, ...]
    spelling: str


@dataclass(frozen=True, slots=True)
class Partial:
    """A function with some arguments bound, such as a method of a tile."""

    function: Value
    args: tuple[Value, ...]
    keywords: dict[str, Value] = field(default_factory=dict)


_births = itertools.count()


def now() -> int:
    """A number above that of every slot made so far, and below that of any made later."""
    return next(_births)


class Slot:
    """Mutable state: a variable, the contents of a list, or a flag of the control flow.

    Writes go through `Context.write`, so that branches and loops can tell what they change.
    """

    __slots__ = ("birth", "name", "value")

    def __init__(self, name: str, value: Value) -> None:
        self.name = name
        self.value = value
        self.birth = now()

    def read(self) -> Value:
        """The value, for the user's code."""
        if isinstance(self.value, Unset):
            raise Refusal(self.value.reason or f"'{self.name}' is read before it is set")
        return self.value


class List:
    """A list. Its slot holds a tuple of the items."""

    __slots__ = ("captured", "slot")

    def __init__(self, items: tuple[Value, ...], captured: bool = False) -> None:
        self.slot = Slot("a list", items)
        self.captured = captured

    @property
    def items(self) -> tuple[Value, ...]:
        """The current contents."""
        items: tuple[Value, ...] = self.slot.read()
        return items


ABSENT: Value = object()
"""The value on a path that never reads it. It merges with anything."""

CLASH: Value = object()
"""The result of merging values that have no common type."""


@dataclass(frozen=True, slots=True)
class Unset:
    """The state of a slot that cannot be read here."""

    reason: str = ""
    """The message for a read, or nothing if no assignment has been seen."""
    hidden: Value = ABSENT
    """What it holds on the paths that did set it, which a `break` may bring back to light."""


def is_number(value: Value) -> TypeGuard[int | float]:
    """Whether it is a constant bool, int or float."""
    return isinstance(value, int | float)


def is_sequence(value: Value) -> TypeGuard[tuple[Value, ...] | List]:
    """Whether it is a tuple or a list."""
    return isinstance(value, tuple | List)


def is_foreign_array(value: Value) -> bool:
    """Whether it is an array of the program around the kernel."""
    return hasattr(type(value), "__dlpack__")


def items_of(sequence: tuple[Value, ...] | List) -> tuple[Value, ...]:
    """The items of a tuple or a list."""
    return sequence.items if isinstance(sequence, List) else sequence


def shape_of(value: Value) -> Shape:
    """The shape of a tile or a number."""
    return value.shape if isinstance(value, Tile) else ()


def is_constant(value: Value) -> bool:
    """Whether nothing in it waits for run time."""
    if is_sequence(value):
        return all(map(is_constant, items_of(value)))
    if isinstance(value, dict):
        return all(map(is_constant, value.values()))
    if isinstance(value, Range | slice):
        return is_constant((value.start, value.stop, value.step))
    return not isinstance(value, Tile | Array | Span | Grid | Text)


def describe(value: Value) -> str:
    """A noun phrase for messages."""
    match value:
        case Tile(plain=True):
            return "a run-time " + {"b": "bool", "i": "int"}.get(value.dtype.kind, "float")
        case Tile(shape=()):
            return f"a run-time {value.dtype} scalar"
        case Tile():
            return f"a tile of {value.dtype} with shape {value.shape}"
        case Array():
            kind = "a shared array" if value.shared else "an array"
            return f"{kind} of {value.dtype} with {plural(value.rank, 'axis', 'axes')}"
        case Span():
            return f"a span of {value.size}"
        case tuple():
            return f"a tuple of {plural(len(value), 'item')}"
        case List():
            return f"a list of {plural(len(value.items), 'item')}"
        case Range():
            return "a range"
        case Grid():
            return "a grid"
        case Text():
            return "a string with run-time values"
        case None | bool() | int() | float() | str():
            return repr(value)
        case np.dtype():
            return f"the dtype {value}"
        case type():
            return f"the class {value.__name__}"
    if callable(value) or isinstance(value, Partial) or hasattr(value, "definition"):
        return "a function"
    return f"an object of type {type(value).__name__}"


def plural(count: int, one: str, many: str = "") -> str:
    """A count with its noun."""
    return f"{count} {one if count == 1 else many or one + 's'}"
