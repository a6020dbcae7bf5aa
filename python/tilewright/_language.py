"""The names of the kernel language, with their signatures and documentation.

These functions are never run: the front end recognises a call of one and writes IR for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, SupportsIndex, TypeAlias, overload

from ._dtypes import DType

Operand: TypeAlias = "Tile | float"
Integer: TypeAlias = "Tile | int"
Index: TypeAlias = "Integer | Span | tuple[Integer | Span, ...]"
Axes: TypeAlias = int | tuple[int, ...] | None
Order: TypeAlias = Literal["relaxed"] | None
Combine: TypeAlias = Callable[[Any, Any], Any]


def _kernel_only() -> NoReturn:
    raise RuntimeError(
        "this function of the kernel language works only inside a @tw.kernel, "
        "or in a function that one calls"
    )


class Tile:
    """An immutable value with a constant shape, each extent a power of two.

    A scalar is a tile with no axes. Operators broadcast as in NumPy, and compute in `int64`,
    `uint64`, `float32` or `float64`.
    """

    shape: tuple[int, ...]
    dtype: DType
    ndim: int
    size: int
    T: Tile
    """The tile with its last two axes swapped."""

    def astype(self, dtype: DType) -> Tile:
        """Converts each element: integers wrap, floats round, and floats to integers saturate."""
        _kernel_only()

    def view(self, dtype: DType) -> Tile:
        """The same bits as another type of the same width."""
        _kernel_only()

    def reshape(self, *shape: int | Sequence[int]) -> Tile:
        """The same elements in row-major order, with another shape. One extent may be -1."""
        _kernel_only()

    def permute(self, *axes: int | Sequence[int]) -> Tile:
        """Reorders the axes: axis `k` of the result is axis `axes[k]` of this tile."""
        _kernel_only()

    def broadcast_to(self, shape: Sequence[int]) -> Tile:
        """Repeats the tile to fill `shape`."""
        _kernel_only()

    if TYPE_CHECKING:
        # fmt: off
        def __getitem__(self, index: slice | EllipsisType | tuple[Any, ...] | None) -> Tile: ...
        def __bool__(self) -> bool: ...
        def __index__(self) -> int: ...
        def __float__(self) -> float: ...
        def __neg__(self) -> Tile: ...
        def __pos__(self) -> Tile: ...
        def __abs__(self) -> Tile: ...
        def __invert__(self) -> Tile: ...
        def __matmul__(self, other: Tile) -> Tile: ...
        def __add__(self, other: Operand) -> Tile: ...
        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = __add__
        __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __add__
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __add__
        __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __add__
        __eq__ = __ne__ = __add__  # type: ignore[assignment]
        # fmt: on


class Array:
    """An array argument, a `shared` buffer, or a view of either.

    An index for every axis reads or writes a tile: `x[i, tw.span(0, 64)]`. Fewer scalars, or
    scalars and slices, give a view: `x[i]`, `x[lo:hi]`. No access leaves the array's elements.
    """

    shape: tuple[int, ...]
    dtype: DType
    ndim: int
    size: int

    if TYPE_CHECKING:
        # fmt: off
        def __getitem__(self, index: Index | slice | tuple[Any, ...]) -> Any: ...
        def __setitem__(self, index: Index | tuple[Any, ...], value: Operand) -> None: ...
        def __len__(self) -> int: ...
        # fmt: on


class Span:
    """Consecutive positions along one axis of an array. `span` makes one."""

    start: int
    size: int
    index: Tile
    """The positions, as a tile."""


# Kernels


@overload
def grid(extent: Integer, /) -> Iterator[int]: ...
@overload
def grid(first: Integer, second: Integer, /, *rest: Integer) -> Iterator[tuple[int, ...]]: ...
def grid(*extents: Integer) -> Iterator[Any]:
    """Runs the body of a `for` statement once for each point, in any order and in parallel.

    A kernel ends with exactly one such loop. Each point is a program; `continue` ends one.
    """
    _kernel_only()


def require(condition: Operand, message: str = "a requirement of the kernel") -> None:
    """Refuses a launch, with `LaunchError`, unless the condition holds. Stands before the grid."""
    _kernel_only()


def static_range(
    start: SupportsIndex, stop: SupportsIndex | None = None, step: SupportsIndex = 1
) -> range:
    """Like `range`, but a loop over it is unrolled, so that its variable is a constant."""
    return range(0, start, step) if stop is None else range(start, stop, step)


# Making tiles


def zeros(shape: int | Sequence[int], dtype: DType) -> Tile:
    """A tile of zeros."""
    _kernel_only()


def full(shape: int | Sequence[int], value: Operand, dtype: DType) -> Tile:
    """A tile with `value`, converted to `dtype`, in every element."""
    _kernel_only()


def arange(n: int) -> Tile:
    """The tile 0, 1, ..., n - 1 of `int64`."""
    _kernel_only()


def broadcast_to(x: Operand, shape: Sequence[int]) -> Tile:
    """Repeats `x` to fill `shape`."""
    _kernel_only()


# Elementwise functions


def where(condition: Operand, a: Operand, b: Operand) -> Tile:
    """`a` where the condition holds and `b` elsewhere. It keeps a dtype that they share."""
    _kernel_only()


def maximum(a: Operand, b: Operand) -> Tile:
    """The larger of each pair of elements, or NaN if either is."""
    _kernel_only()


def minimum(a: Operand, b: Operand) -> Tile:
    """The smaller of each pair of elements, or NaN if either is."""
    _kernel_only()


def clip(x: Operand, low: Operand | None = None, high: Operand | None = None) -> Tile:
    """`minimum(maximum(x, low), high)`; a bound that is `None` is left out."""
    _kernel_only()


def abs(x: Operand) -> Tile:
    """The magnitude of each element."""
    _kernel_only()


@overload
def cdiv(a: int, b: int) -> int: ...
@overload
def cdiv(a: Operand, b: Operand) -> Tile: ...
def cdiv(a: Any, b: Any) -> Any:
    """`a / b` rounded up, or 0 for a zero divisor. It also works outside kernels."""
    return -(-a // b) if b else 0


def fma(a: Operand, b: Operand, c: Operand) -> Tile:
    """`a * b + c`, rounded once."""
    _kernel_only()


def isnan(x: Operand) -> Tile:
    """Whether each element is NaN."""
    _kernel_only()


def floor(x: Operand, approx: bool = False) -> Tile:
    """Rounds down, to a float."""
    _kernel_only()


def ceil(x: Operand, approx: bool = False) -> Tile:
    """Rounds up, to a float."""
    _kernel_only()


def round(x: Operand, approx: bool = False) -> Tile:
    """Rounds to the nearest whole float, and halves to the even one."""
    _kernel_only()


def sqrt(x: Operand, approx: bool = False) -> Tile:
    """The square root, correctly rounded unless `approx`."""
    _kernel_only()


def rsqrt(x: Operand, approx: bool = False) -> Tile:
    """`1 / sqrt(x)`. `approx` asks for the hardware's fast form."""
    _kernel_only()


def reciprocal(x: Operand, approx: bool = False) -> Tile:
    """`1 / x`, correctly rounded unless `approx`."""
    _kernel_only()


def exp(x: Operand, approx: bool = False) -> Tile:
    """e to the power `x`. `approx` asks for the hardware's fast form."""
    _kernel_only()


def exp2(x: Operand, approx: bool = False) -> Tile:
    """2 to the power `x`. `approx` asks for the hardware's fast form."""
    _kernel_only()


def expm1(x: Operand, approx: bool = False) -> Tile:
    """`exp(x) - 1`, accurate near 0."""
    _kernel_only()


def log(x: Operand, approx: bool = False) -> Tile:
    """The natural logarithm. `approx` asks for the hardware's fast form."""
    _kernel_only()


def log2(x: Operand, approx: bool = False) -> Tile:
    """The logarithm to base 2. `approx` asks for the hardware's fast form."""
    _kernel_only()


def log1p(x: Operand, approx: bool = False) -> Tile:
    """`log(1 + x)`, accurate near 0."""
    _kernel_only()


def sin(x: Operand, approx: bool = False) -> Tile:
    """The sine of radians. `approx` asks for the hardware's fast form."""
    _kernel_only()


def cos(x: Operand, approx: bool = False) -> Tile:
    """The cosine of radians. `approx` asks for the hardware's fast form."""
    _kernel_only()


def tanh(x: Operand, approx: bool = False) -> Tile:
    """The hyperbolic tangent. `approx` asks for the hardware's fast form."""
    _kernel_only()


def sigmoid(x: Operand, approx: bool = False) -> Tile:
    """`1 / (1 + exp(-x))`. `approx` asks for the hardware's fast form."""
    _kernel_only()


def erf(x: Operand, approx: bool = False) -> Tile:
    """The error function."""
    _kernel_only()


# Products, reductions and scans


def dot(
    a: Tile, b: Tile, acc: Operand | None = None, precision: Literal["ieee", "tf32"] | None = None
) -> Tile:
    """`acc + a @ b`, accumulated in `float32`, `float64` or `int32`.

    The matrices have one dtype, though 8-bit floats may mix; integers are 8-bit. A `float32`
    product is IEEE unless `precision="tf32"`.
    """
    _kernel_only()


def sum(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """The sum along `axis`, or of everything, in the arithmetic type."""
    _kernel_only()


def max(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """The largest element along `axis`, or of all; NaN if there is one."""
    _kernel_only()


def min(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """The smallest element along `axis`, or of all; NaN if there is one."""
    _kernel_only()


def any(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """Whether some element is nonzero."""
    _kernel_only()


def all(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """Whether every element is nonzero."""
    _kernel_only()


def argmax(x: Operand, axis: int | None = None, keepdims: bool = False) -> Tile:
    """The position of the first largest element, or of the first NaN."""
    _kernel_only()


def argmin(x: Operand, axis: int | None = None, keepdims: bool = False) -> Tile:
    """The position of the first smallest element, or of the first NaN."""
    _kernel_only()


@overload
def reduce(x: Tile, axis: int | None, combine: Combine, keepdims: bool = False) -> Tile: ...
@overload
def reduce(
    x: Sequence[Tile], axis: int | None, combine: Combine, keepdims: bool = False
) -> tuple[Tile, ...]: ...
def reduce(x: Any, axis: int | None, combine: Combine, keepdims: bool = False) -> Any:
    """Folds a tile, or a tuple of tiles, along `axis`, keeping the dtypes.

    `combine(earlier, later)` gets scalars, or tuples of them. It must be associative, and need not
    commute.
    """
    _kernel_only()


def cumsum(x: Tile, axis: int, reverse: bool = False, across: int | None = None) -> Tile:
    """The inclusive running sum along `axis`, in the arithmetic type. See `scan` for `across`."""
    _kernel_only()


@overload
def scan(
    x: Tile, axis: int, combine: Combine, reverse: bool = False, across: int | None = None
) -> Tile: ...
@overload
def scan(
    x: Sequence[Tile], axis: int, combine: Combine, reverse: bool = False, across: int | None = None
) -> tuple[Tile, ...]: ...
def scan(
    x: Any, axis: int, combine: Combine, reverse: bool = False, across: int | None = None
) -> Any:
    """Like `reduce`, but gives every inclusive prefix. `reverse` starts from the end.

    `across=j`, with `j` a coordinate of the grid, scans the tiles of the programs that differ only
    in `j` as if they were joined along `axis`. Every program must reach such a scan.
    """
    _kernel_only()


# Memory


def span(start: Integer, size: int) -> Span:
    """`size` consecutive positions from `start`. The size is a constant power of two."""
    _kernel_only()


def load(x: Array, i: Index, fill: Operand = 0, mask: Operand | None = None) -> Tile:
    """Reads a tile. An element that is out of range, or whose `mask` is false, reads as `fill`."""
    _kernel_only()


def store(x: Array, i: Index, v: Operand, mask: Operand | None = None) -> None:
    """Writes `v`, broadcast and converted, except out of range or where `mask` is false."""
    _kernel_only()


def shared(shape: int | Sequence[int], dtype: DType) -> Array:
    """An on-chip array of any constant shape, private to one program. It starts unspecified."""
    _kernel_only()


def atomic_add(
    x: Array, i: Index, v: Operand, mask: Operand | None = None, order: Order = None
) -> Tile:
    """Adds to each element atomically, and returns the old values.

    It acquires and releases the program's other accesses, unless `order="relaxed"`.
    """
    _kernel_only()


def atomic_max(
    x: Array, i: Index, v: Operand, mask: Operand | None = None, order: Order = None
) -> Tile:
    """Raises each element to at least `v` atomically, and returns the old values.

    It acquires and releases the program's other accesses, unless `order="relaxed"`.
    """
    _kernel_only()


def atomic_min(
    x: Array, i: Index, v: Operand, mask: Operand | None = None, order: Order = None
) -> Tile:
    """Lowers each element to at most `v` atomically, and returns the old values.

    It acquires and releases the program's other accesses, unless `order="relaxed"`.
    """
    _kernel_only()


def atomic_exchange(
    x: Array, i: Index, v: Operand, mask: Operand | None = None, order: Order = None
) -> Tile:
    """Replaces each element atomically, and returns the old values.

    It acquires and releases the program's other accesses, unless `order="relaxed"`.
    """
    _kernel_only()


def atomic_cas(
    x: Array,
    i: Index,
    expected: Operand,
    v: Operand,
    mask: Operand | None = None,
    order: Order = None,
) -> Tile:
    """Stores `v` where the array holds the bits of `expected`, and returns the old values.

    It acquires and releases the program's other accesses, unless `order="relaxed"`.
    """
    _kernel_only()
