"""Random distributed layouts, and kernels in IR that show what every replica holds."""

import math
from dataclasses import dataclass

import numpy as np

import tilewright as tw

LEVELS = ("register", "lane", "warp", "cta")


def log2(count):
    return count.bit_length() - 1


@dataclass(frozen=True)
class Layout:
    """For each level, the step in the row-major index that each of its bits takes."""

    shape: tuple
    levels: tuple

    @classmethod
    def random(cls, rng, shape, threads, most_registers=32):
        """`threads` counts the lanes, warps and CTAs."""
        steps = [1 << bit for bit in rng.permutation(log2(math.prod(shape))).tolist()]
        thread_bits = sum(map(log2, threads))
        fewest = max(len(steps) - thread_bits, 0)
        count = rng.integers(fewest, max(fewest, min(len(steps), log2(most_registers))) + 1)
        others = steps[count:] + [0] * (thread_bits + count - len(steps))
        steps = steps[:count] + rng.permutation(others).tolist()
        return cls._cut(shape, steps, [count, *map(log2, threads)])

    @classmethod
    def _cut(cls, shape, steps, sizes):
        ends = np.cumsum(sizes)
        return cls(
            shape, tuple(tuple(steps[end - n : end]) for n, end in zip(sizes, ends, strict=True))
        )

    def shuffled(self, rng, levels):
        """The same layout, but for the steps of the first few levels, which trade places."""
        steps = [step for level in self.levels for step in level]
        sizes = [len(level) for level in self.levels]
        moved = rng.permutation(steps[: sum(sizes[:levels])]).tolist()
        registers = [step for step in moved[: sizes[0] + rng.integers(3)] if step]
        registers = registers[: sizes[0] + steps[: len(moved)].count(0)]
        rest = [step for step in moved if step and step not in registers]
        places = sum(sizes[1:levels])
        registers, rest = registers + rest[places:], rest[:places]
        rest = rng.permutation(rest + [0] * (places - len(rest))).tolist()
        return self._cut(
            self.shape, registers + rest + steps[len(moved) :], [len(registers), *sizes[1:]]
        )

    def without(self, axis):
        """The layout of a reduction's result."""
        inner = math.prod(self.shape[axis + 1 :])
        outer = inner * self.shape[axis]
        registers, *threads = (
            tuple(step % inner + step // outer * inner for step in level) for level in self.levels
        )
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        return Layout(shape, (tuple(filter(None, registers)), *threads))

    @property
    def replicas(self):
        return 1 << sum(level.count(0) for level in self.levels)

    def revealed(self):
        """A matrix with a row for each replica, which only that replica holds."""
        size = math.prod(self.shape)
        rows = (size << bit for bit in range(log2(self.replicas)))
        levels = tuple(tuple(step or next(rows) for step in level) for level in self.levels)
        return Layout((self.replicas, size), levels)

    def tile(self, element):
        def run(step):
            return f"2 by ({', '.join(map(str, np.unravel_index(step, self.shape)))})"

        if not self.shape:
            return element
        levels = ", ".join(
            f"{name} = [{', '.join(map(run, level))}]"
            for name, level in zip(LEVELS, self.levels, strict=True)
            if level
        )
        return f"tensor<{'x'.join(map(str, self.shape))}x{element}, #tile.layout<{levels}>>"


class Program:
    """A kernel of several independent cases, each with arrays of its own."""

    def __init__(self):
        self.arrays, self.types, self.lines, self.checks = [], [], [], []

    def emit(self, op, results=1):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name}:{results} = {op}")
        return [f"{name}#{number}" for number in range(results)]

    def _access(self, array, element):
        """The kernel has two programs, each with its own part of every array."""
        self.arrays.append(array)
        self.types.append(f"!tile.array<{'?x' * array.ndim}{element}>")
        return f"%a{len(self.arrays) - 1}[%p{', span %zero' * (array.ndim - 1)}]", self.types[-1]

    def load(self, array, layout, element):
        at, type_ = self._access(array, element)
        return self.emit(f"tile.load {at} : {type_} -> {layout.tile(element)}")[0]

    def expect(self, value, layout, element, expected, what):
        """Every replica of `value` must hold `expected`."""
        rows = layout.revealed()
        row = Layout((1, rows.shape[1]), layout.levels).tile(element)
        [value] = self.emit(f"tile.reshape {value} : {layout.tile(element)} -> {row}")
        [value] = self.emit(f"tile.broadcast {value} : {row} -> {rows.tile(element)}")
        actual = np.zeros((2, *rows.shape), expected.dtype)
        at, type_ = self._access(actual, element)
        self.lines.append(f"tile.store {value}, {at} : {rows.tile(element)}, {type_}")
        self.checks.append((actual, expected.reshape(2, 1, -1), what))

    def check(self, run, warps, ctas):
        parameters = ", ".join(f"%a{number}: {type_}" for number, type_ in enumerate(self.types))
        body = "\n".join(self.lines)
        kernel = tw.from_mlir(f"""
            tile.kernel @cases({parameters})
                attributes {{num_warps = {warps}, num_ctas = {ctas}}} {{
              %zero = arith.constant 0 : i64
              %two = arith.constant 2 : i64
              tile.grid (%p) in (%two) {{
                {body}
              }}
            }}""")
        # One cluster runs both programs, so the second reuses the first one's scratch.
        run(kernel, *self.arrays, max_grid=ctas)
        for actual, expected, what in self.checks:
            assert (actual == expected).all(), what
