"""As much of the kernel language as random kernels use, in NumPy. Programs run one after another.

A kernel's source runs as plain Python with this module in place of `tilewright`. Arithmetic is
NumPy's own, so the source has to widen operands itself, and let no order of evaluation matter.
"""

import builtins
import collections
import dataclasses
import functools
import itertools
import types

import numpy as np
from exact_numbers import exact, round_to, truncate_to


class Tile(np.ndarray):
    permute = np.ndarray.transpose

    def astype(self, dtype):
        values, dtype = np.asarray(self), np.dtype(dtype)
        if dtype != values.dtype and "float" in dtype.name:
            values = round_to(exact(values), dtype).astype(np.float64)
        elif "float" in values.dtype.name and "int" in dtype.name:
            values = truncate_to(exact(values), dtype)
        return _tile(values.astype(dtype))

    def view(self, dtype):
        return _tile(np.ascontiguousarray(self).view(dtype))

    def __getitem__(self, index):
        *lead, last = index if isinstance(index, tuple) else (index,)
        values = np.asarray(self)
        if isinstance(last, int | np.integer | Tile) and np.ndim(last) == 0:
            values = np.moveaxis(values, len(lead), 0)
            is_inside = -len(values) <= last < len(values)
            return _tile(values[int(last)] if is_inside else np.zeros_like(values[0]))
        return _tile(values[index])

    def __iter__(self):
        return map(_tile, np.asarray(self))


def _tile(value):
    return np.asarray(value).view(Tile)


@dataclasses.dataclass
class span:
    start: int
    size: int

    @property
    def index(self):
        # No array reaches so far, and the sum below cannot wrap.
        return builtins.min(int(self.start), 2**62) + arange(self.size)


class Array:
    def __init__(self, data):
        self.data, self.shape = data, data.shape

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        if len(index) == self.data.ndim and not builtins.any(isinstance(i, slice) for i in index):
            return load(self, index)
        bounds = []
        for entry, extent in zip(index, self.shape, strict=False):
            if isinstance(entry, slice):
                bounds.append(slice(builtins.max(entry.start, 0), builtins.max(entry.stop, 0)))
            elif 0 <= entry < extent:
                bounds.append(int(entry))
            else:
                return self.emptied(builtins.sum(not isinstance(i, slice) for i in index))
        return Array(self.data[tuple(bounds)])

    def __setitem__(self, index, value):
        store(self, index, value)

    def emptied(self, lost_axes=0):
        return Array(np.zeros((0,) * (self.data.ndim - lost_axes), self.data.dtype))


class nest:
    """A tuple of arrays that takes any index."""

    def __init__(self, *arrays):
        self.arrays = arrays

    def __getitem__(self, index):
        return self.arrays[index] if 0 <= index < len(self.arrays) else self.arrays[0].emptied()


def _locate(array, index, mask):
    """Which elements of the tile take part, and their positions on each axis of the array."""
    index = index if isinstance(index, tuple) else (index,)
    gathered = np.broadcast_shapes(*(np.shape(i) for i in index if not isinstance(i, span)))
    shape, ends, gathered_end = (), [], None
    for entry in index:
        if isinstance(entry, span):
            shape += (entry.size,)
        elif np.ndim(entry) and gathered_end is None:
            shape += gathered
            gathered_end = len(shape)
        ends.append(len(shape) if isinstance(entry, span) or not np.ndim(entry) else gathered_end)
    live, positions = np.broadcast_to(True if mask is None else mask, shape), []
    for entry, end, extent in zip(index, ends, array.shape, strict=True):
        along = np.asarray(entry.index if isinstance(entry, span) else entry, np.int64)
        positions.append(np.broadcast_to(along[(..., *[None] * (len(shape) - end))], shape))
        live = live & (positions[-1] >= 0) & (positions[-1] < extent)
    return live, tuple(along[live] for along in positions)


def load(array, index, fill=0, mask=None):
    live, positions = _locate(array, index, mask)
    tile = np.full(live.shape, fill, array.data.dtype)
    tile[live] = array.data[positions]
    return _tile(tile)


def _atomic(function, array, index, value, mask=None, order=None):
    old = load(array, index, mask=mask)
    live, positions = _locate(array, index, mask)
    values = np.broadcast_to(_tile(value).astype(array.data.dtype), live.shape)[np.asarray(live)]
    if function:
        function.at(array.data, positions, values)
    else:
        array.data[positions] = values
    return old


atomic_add, atomic_max, atomic_min, atomic_exchange = (
    functools.partial(_atomic, function) for function in (np.add, np.maximum, np.minimum, None)
)
atomic_and, atomic_or, atomic_xor = (
    functools.partial(_atomic, function)
    for function in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
)
store = atomic_exchange


def atomic_cas(array, index, expected, value, mask=None, order=None):
    return store(array, index, np.where(load(array, index) == expected, value, array[index]), mask)


class Coordinate(int):
    """`carries` is what the programs before this one on its axis leave to each scan, in turn."""

    carries: collections.deque
    is_first: bool


def _grid(backwards, *extents):
    orders = [range(n)[:: -1 if back else 1] for n, back in zip(extents, backwards, strict=True)]
    chains = collections.defaultdict(collections.deque)
    for point in itertools.product(*orders):
        coordinates = tuple(map(Coordinate, point))
        for axis, coordinate in enumerate(coordinates):
            coordinate.carries = chains[point[:axis], point[axis + 1 :]]
            coordinate.is_first = coordinate == orders[axis][0]
        yield coordinates


def require(condition, message):
    assert condition, message


def cdiv(a, b):
    return -(-a // b)


def shared(shape, dtype):
    return Array(np.zeros(shape, dtype))


def workspace(shape, dtype, zeroed):
    return shared(shape, dtype)


def arange(size):
    return _tile(np.arange(size))


def full(shape, value, dtype):
    return _tile(np.full(shape, value, dtype))


def broadcast_to(tile, shape):
    return _tile(np.broadcast_to(tile, shape))


def where(condition, a, b):
    return _tile(np.where(condition, a, b))


def dot(a, b, acc, precision=None):
    return acc + (np.asarray(a, np.float64) @ np.asarray(b, np.float64)).astype(acc.dtype)


def scaled_dot(a, a_scale, b, b_scale, acc):
    def scaled(x, scale, axis):
        x = np.asarray(x, np.float32)
        if scale is None:
            return x
        return x * np.asarray(scale, np.float32).repeat(x.shape[axis] // scale.shape[axis], axis)

    return dot(scaled(a, a_scale, 1), scaled(b, b_scale, 0), acc)


def scan(tile, axis, combine, reverse=False, across=None, initial=None, exclusive=False):
    step, is_tuple = -1 if reverse else 1, isinstance(tile, tuple)
    parts = [np.moveaxis(part, axis, 0)[::step] for part in (tile if is_tuple else [tile])]
    items = list(zip(*parts, strict=True) if is_tuple else parts[0])
    before = None if initial is None else full(items[0].shape, initial, items[0].dtype)
    if across is not None and not across.is_first:
        before = across.carries.popleft()
    if before is not None:
        items[0] = combine(before, items[0])
    prefixes = list(itertools.accumulate(items, combine))
    if across is not None:
        across.carries.append(prefixes[-1])
    if exclusive:
        prefixes = [before, *prefixes[:-1]]
    if is_tuple:
        return tuple(_tile(np.stack(part[::step], axis)) for part in zip(*prefixes, strict=True))
    return _tile(np.stack(prefixes[::step], axis))


def reduce(tile, axis, combine):
    return _tile(functools.reduce(combine, np.moveaxis(tile, axis, 0)))


def cumsum(tile, axis, reverse=False, across=None, exclusive=False):
    return scan(tile, axis, np.add, reverse, across, 0 if exclusive else None, exclusive)


def concatenate(tiles, axis):
    return _tile(np.concatenate(tiles, axis))


def stack(tiles, axis):
    return _tile(np.stack(tiles, axis))


def split(tile, count, axis):
    return [_tile(part) for part in np.split(np.asarray(tile), count, axis)]


def flip(tile, axis):
    return _tile(np.flip(np.asarray(tile), axis))


def roll(tile, shift, axis):
    return _tile(np.roll(np.asarray(tile), int(shift) % tile.shape[axis], axis))


def take_along_axis(tile, indices, axis):
    tile, indices, extent = np.asarray(tile), np.asarray(indices), tile.shape[axis]
    taken = np.take_along_axis(tile, indices % extent, axis)
    return where((-extent <= indices) & (indices < extent), taken, np.zeros_like(taken))


def argsort(tile, axis, descending=False):
    if descending:
        return tile.shape[axis] - 1 - flip(argsort(flip(tile, axis), axis), axis)
    keys = np.asarray(tile, np.float64 if "float" in tile.dtype.name else None)
    return _tile(np.argsort(keys, axis, kind="stable"))


def sort(tile, axis, descending=False):
    return take_along_axis(tile, argsort(tile, axis, descending), axis)


def topk(tile, k, axis):
    positions = _tile(np.asarray(argsort(tile, axis, True)).take(range(k), axis))
    return take_along_axis(tile, positions, axis), positions


def bincount(tile, length):
    values = np.asarray(tile)
    return _tile(np.bincount(values[(values >= 0) & (values < length)], minlength=length))


def bitwise_count(tile):
    return _tile(np.bitwise_count(np.asarray(tile).view(f"u{tile.itemsize}")))


def unpack(tile, dtype):
    packed = np.ascontiguousarray(tile).view(np.uint8)
    codes = np.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:-1], -1)
    held = {"int4": "int8", "uint4": "uint8"}.get(dtype, "float8_e4m3fn")
    return _tile(codes.view(dtype).astype(np.float32).astype(held))


def pack(tile, dtype):
    values = np.asarray(tile)
    if "float" in dtype:
        codes = values.astype(np.float32).astype(dtype).view(np.uint8)
    elif "float" in values.dtype.name:
        low = -8 if dtype == "int4" else 0
        codes = np.clip(np.rint(values), low, low + 15).astype(np.int8).view(np.uint8) & 15
    else:
        codes = values.astype(np.uint8) & 15
    return _tile(codes[..., ::2] | codes[..., 1::2] << 4)


def random_bits(seed, index):
    """Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"."""
    index, low = np.asarray(index).astype(np.uint64), 2**32 - 1
    words = [index >> 2 & low, index >> 34, index * 0, index * 0]
    for turn in range(10):
        keys = (int(seed) + turn * 0x9E3779B9) & low, ((int(seed) >> 32) + turn * 0xBB67AE85) & low
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [
            second >> 32 ^ words[1] ^ keys[0],
            second & low,
            first >> 32 ^ words[3] ^ keys[1],
            first & low,
        ]
    return _tile(np.choose((index % 4).astype(int), words).astype(np.uint32))


def _fold(function, tile, axis):
    return _tile(function(np.asarray(tile), axis))


sum, max, min = (functools.partial(_fold, function) for function in (np.sum, np.max, np.min))
argmax, argmin = (functools.partial(_fold, function) for function in (np.argmax, np.argmin))
abs, sqrt, floor, ceil, round = np.abs, np.sqrt, np.floor, np.ceil, np.rint
isnan, maximum, minimum = np.isnan, np.maximum, np.minimum


def run(source, arguments, backwards):
    """Calls `kernel`, with each axis of the grid in the direction of its scans.

    Gives the numbers of each print, and the messages of the checks that failed.
    """
    printed, failed = [], set()

    def check(condition, message):
        if not np.all(condition):
            failed.add(message)

    def record(*values, end):
        printed.append([float(number) for value in values for number in np.ravel(value)])

    tw = types.SimpleNamespace(**globals(), grid=functools.partial(_grid, backwards))
    scope = {"tw": tw, "nest": nest, "check": check, "print": record}
    exec(source, scope)
    with np.errstate(all="ignore"):
        scope["kernel"](*(Array(a) if isinstance(a, np.ndarray) else a for a in arguments))
    return printed, failed
