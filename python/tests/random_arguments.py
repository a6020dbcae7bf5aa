"""The arguments of a random kernel: arrays of any strides and alignment, in larger allocations."""

import dataclasses
import math
import re

import ml_dtypes  # noqa: F401 (gives NumPy the names of its dtypes)
import numpy as np


@dataclasses.dataclass
class View:
    """Counts in elements, from the start of an allocation."""

    allocation: str
    shape: tuple
    strides: tuple
    offset: int


class Arguments:
    def __init__(self, random, tidiness):
        self.random, self.tidiness = random, tidiness
        self.scalars, self.views, self.allocations = {}, {}, {}

    def add(self, name, shape, dtype, is_written=True):
        pick, word = self.random.choice, 16 // np.dtype(dtype).itemsize

        def tidy():
            return self.random.random() < self.tidiness

        order = list(reversed(range(len(shape))))
        if self.random.random() < 0.25:
            order[:2] = order[1::-1]
        if not tidy() and not tidy():
            self.random.shuffle(order)
        strides, offset = [0] * len(shape), 2 * word if tidy() else pick([1, 2, 3, word + 1])
        reach = 1 if tidy() or tidy() else 2
        for axis in order:
            strides[axis] = reach
            if not tidy() and not tidy():
                strides[axis], offset = -reach, offset + reach * max(shape[axis] - 1, 0)
            reach *= max(shape[axis], 1)
            reach = math.ceil(reach / word) * word if tidy() else reach + pick([0, 0, 1, 2])
        if not is_written and self.random.random() < 0.15:
            # An axis repeats its elements, overlaps another axis or is empty.
            shape, axis = list(shape), self.random.choice(order)
            if strides[axis] > word and self.random.random() < 0.7:
                strides[axis] = pick([0, word])
            else:
                shape[axis] = 0
        self.allocations[name] = dtype, reach + 4 * word + 4, self.random.getrandbits(32)
        self.views[name] = View(name, tuple(shape), tuple(strides), offset)

    def alias(self, name, other):
        """Adds a view of `other` that has the same first axis, and gives its shape."""
        view = self.views[other]
        shape, strides, offset = list(view.shape), list(view.strides), view.offset
        how = self.random.choice(["same", "shifted", "reversed", "transposed"])
        if how == "shifted" and shape[-1] > 1:
            shape[-1], offset = shape[-1] - 1, offset + strides[-1]
        elif how == "reversed":
            strides[-1], offset = -strides[-1], offset + strides[-1] * (shape[-1] - 1)
        elif how == "transposed":
            shape[1:], strides[1:] = shape[:0:-1], strides[:0:-1]
        self.views[name] = View(view.allocation, tuple(shape), tuple(strides), offset)
        return self.views[name].shape

    def used_in(self, source):
        words = set(re.findall(r"\w+", source))
        return [name for name in (*self.scalars, *self.views) if name in words]

    def describe(self, name):
        if name in self.scalars:
            return f"{name} = {self.scalars[name]}"
        return f"{name}: {self.allocations[self.views[name].allocation][0]} {self.views[name]}"

    def make(self, names):
        """Fresh values for `names`, and the allocations behind them by name."""
        values, memory = [], {}
        for name in names:
            if name in self.scalars:
                values.append(self.scalars[name])
                continue
            view = self.views[name]
            if view.allocation not in memory:
                memory[view.allocation] = allocate(*self.allocations[view.allocation])
            whole = memory[view.allocation]
            strides = [stride * whole.itemsize for stride in view.strides]
            values.append(
                np.ndarray(view.shape, whole.dtype, whole, view.offset * whole.itemsize, strides)
            )
        return values, memory


def allocate(dtype, size, seed):
    """Small whole numbers, from a multiple of 16 bytes."""
    low, high = (0, 2) if dtype == "bool" else (0, 7) if dtype[0] == "u" else (-3, 4)
    raw = np.empty(size * np.dtype(dtype).itemsize + 16, np.uint8)
    whole = np.ndarray(size, dtype, raw, -raw.ctypes.data % 16)
    whole[:] = np.random.default_rng(seed).integers(low, high, size).astype(dtype)
    return whole
