"""Matrix products."""

from .. import _language as tw
from .._dtypes import bfloat16, bool_, float32, float64, int32
from .arithmetic import binary
from .context import Context
from .intrinsics import implements
from .numbers import arithmetic_type, convert, is_float, operand
from .shapes import as_tile, broadcast_shapes, check_limits, coerce, common_shape, reshape
from .values import Refusal, Tile, Value, describe, is_constant, shape_of


@implements(tw.dot)
def dot(cx: Context, a: Value, b: Value, acc: Value = None, precision: Value = None) -> Tile:
    """`acc + a @ b`."""
    left, right = _matrices(cx, a, b, "dot")
    dtypes = left.dtype, right.dtype
    if left.dtype != right.dtype and not all(is_float(d) and d.itemsize == 1 for d in dtypes):
        raise Refusal(
            f"dot needs matrices of one dtype, but got {left.dtype} and {right.dtype}. Arithmetic "
            "gives float32 or int64; convert its result back with .astype()"
        )
    if not is_float(left.dtype) and (left.dtype.itemsize > 1 or left.dtype == bool_):
        raise Refusal(f"dot needs floats, int8 or uint8, but got {left.dtype}; use .astype()")
    if not is_constant(precision) or precision not in (None, "ieee", "tf32", "tf32x3"):
        raise Refusal(
            f'precision must be None, "ieee", "tf32" or "tf32x3", but is {describe(precision)}'
        )
    flags = " unsigned" * (left.dtype.kind == "u")
    flags += f" {precision}" * (precision not in (None, "ieee") and left.dtype == float32)
    return _multiply(cx, left, right, acc, flags)


@implements(tw.scaled_dot)
def scaled_dot(
    cx: Context, a: Value, a_scale: Value, b: Value, b_scale: Value, acc: Value = None
) -> Tile:
    left, right = _matrices(cx, a, b, "scaled_dot")
    left, right = _as_floats(cx, left, "a"), _as_floats(cx, right, "b")
    scales = _runs(cx, a_scale, left, -1, "a"), _runs(cx, b_scale, right, -2, "b")
    clause = f" scales({', '.join(s.ref for s in scales)} : {', '.join(s.type for s in scales)})"
    return _multiply(cx, left, right, acc, clause=clause)


def _matrices(cx: Context, a: Value, b: Value, function: str) -> tuple[Tile, Tile]:
    """Both operands, with one rank."""
    left, right = as_tile(cx, a), as_tile(cx, b)
    if min(len(left.shape), len(right.shape)) < 2 or left.shape[-1] != right.shape[-2]:
        raise Refusal(
            f"{function} needs matrices of shapes (m, k) and (k, n), but got {left.shape} and "
            f"{right.shape}; .T transposes a tile"
        )
    if common_shape([left.shape[:-2], right.shape[:-2]]) is None:
        raise Refusal(
            f"the axes before the last two are a batch, and must broadcast together, but the "
            f"shapes are {left.shape} and {right.shape}"
        )
    rank = max(len(left.shape), len(right.shape))
    left, right = (reshape(cx, t, (1,) * (rank - len(t.shape)) + t.shape) for t in (left, right))
    return left, right


def _as_floats(cx: Context, tile: Tile, name: str) -> Tile:
    if tile.dtype.kind in "iu" and tile.dtype.itemsize == 1 and not name.endswith("scale"):
        return convert(cx, tile, bfloat16)
    if is_float(tile.dtype) and tile.dtype != float64:
        return tile
    hint = "use .astype()"
    if tile.dtype.kind in "iu" and tile.dtype.itemsize == 1:
        hint = "if these are the bytes of powers of two, use .view(tw.float8_e8m0fnu)"
    raise Refusal(f"scaled_dot needs floats of up to 32 bits, but {name} is {tile.dtype}; {hint}")


def _runs(cx: Context, scale: Value, matrix: Tile, axis: int, name: str) -> Tile:
    """The scales in the matrix's shape, but for its depth."""
    shape = list(matrix.shape)
    if scale is None:
        shape[axis] = 1
        return coerce(cx, 1.0, float32, tuple(shape))
    tile = _as_floats(cx, as_tile(cx, scale), f"{name}_scale")
    shape[axis] = tile.shape[axis] if len(tile.shape) >= 2 else 0
    if not shape[axis] or matrix.shape[axis] % shape[axis]:
        form = "(m, runs)" if axis == -1 else "(runs, n)"
        raise Refusal(
            f"{name}_scale must have the shape {form}, where the runs divide the depth of "
            f"{matrix.shape[axis]}, but has {tile.shape}; .T transposes a tile"
        )
    if common_shape([tile.shape, tuple(shape)]) != tuple(shape):
        raise Refusal(
            f"{name} has shape {matrix.shape}, so {name}_scale must broadcast to {tuple(shape)}, "
            f"but has shape {tile.shape}"
        )
    return coerce(cx, tile, tile.dtype, tuple(shape))


def _multiply(
    cx: Context, left: Tile, right: Tile, acc: Value, flags: str = "", clause: str = ""
) -> Tile:
    dtype = int32 if not is_float(left.dtype) else float64 if left.dtype == float64 else float32
    batch = broadcast_shapes([left.shape[:-2], right.shape[:-2]])
    shape = check_limits((*batch, left.shape[-2], right.shape[-1]))
    acc = 0 if acc is None else operand(acc)
    if broadcast_shapes([shape_of(acc), shape]) != shape:
        raise Refusal(f"the product has shape {shape}, but acc is {describe(acc)}")
    # An accumulator that the product's type cannot hold is added afterwards, as `+` would.
    if dtype == int32:
        is_held = acc.dtype == int32 if isinstance(acc, Tile) else acc == 0
    else:
        is_held = arithmetic_type([acc, left]) == dtype
    start = coerce(cx, acc if is_held else 0, dtype, shape)
    operands = f"{left.ref}, {right.ref}, {start.ref}{clause}"
    types = f"{left.type}, {right.type} -> {start.type}"
    product = cx.tile(f"tile.dot{flags} {operands} : {types}", dtype, shape)
    return product if is_held else binary(cx, "+", acc, product)
