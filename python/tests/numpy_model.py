"""As much of the kernel language as random kernels use, in NumPy. Programs run one after another.

A kernel's source runs as plain Python with this module in place of `tilewright`. Arithmetic is
NumPy's own, so the source has to widen operands itself and keep results exact.
"""

import builtins
import dataclasses
import functools
import itertools

import numpy as np


class Tile(np.ndarray):
    permute = np.ndarray.transpose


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
    values = np.broadcast_to(value, live.shape)[live].astype(array.data.dtype)
    if function:
        function.at(array.data, positions, values)
    else:
        array.data[positions] = values
    return old


atomic_add, atomic_max, atomic_min, atomic_exchange = (
    functools.partial(_atomic, function) for function in (np.add, np.maximum, np.minimum, None)
)
store = atomic_exchange


def atomic_cas(array, index, expected, value, mask=None, order=None):
    return store(array, index, np.where(load(array, index) == expected, value, array[index]), mask)


def grid(*extents):
    return itertools.product(*map(range, extents))


def shared(shape, dtype):
    return Array(np.zeros(shape, dtype))


def arange(size):
    return _tile(np.arange(size))


def full(shape, value, dtype):
    return _tile(np.full(shape, value, dtype))


def broadcast_to(tile, shape):
    return _tile(np.broadcast_to(tile, shape))


def where(condition, a, b):
    return _tile(np.where(condition, a, b))


def dot(a, b, acc, precision=None):
    return acc + (a.astype(np.float64) @ b.astype(np.float64)).astype(acc.dtype)


def scan(tile, axis, combine, reverse=False):
    step = -1 if reverse else 1
    prefixes = list(itertools.accumulate(np.moveaxis(tile, axis, 0)[::step], combine))
    return _tile(np.stack(prefixes[::step], axis))


def reduce(tile, axis, combine):
    return _tile(functools.reduce(combine, np.moveaxis(tile, axis, 0)))


def cumsum(tile, axis, reverse=False):
    return scan(tile, axis, np.add, reverse)


def _fold(function, tile, axis):
    return _tile(function(np.asarray(tile), axis))


sum, max, argmin = (functools.partial(_fold, function) for function in (np.sum, np.max, np.argmin))
