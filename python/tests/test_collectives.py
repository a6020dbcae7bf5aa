"""Conversions, reductions and scans in random explicit layouts, against sequential references.

TILEWRIGHT_SWEEP multiplies the number of seeds.
"""

import os

import ml_dtypes
import numpy as np
import pytest
from random_layouts import Layout, Program, log2

SEEDS = range(int(os.environ.get("TILEWRIGHT_SWEEP", "1")))
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}

sweep = pytest.mark.parametrize("seed", SEEDS)
machines = pytest.mark.parametrize("warps, ctas", [(4, 1), (2, 4)])


def count_threads(target, warps, ctas):
    return 64 if target.startswith("gfx9") else 32, warps, ctas


def make_rng(seed, target, ctas):
    return np.random.default_rng([seed, ctas, *target.encode()])


def random_shape(rng, most_bits):
    cuts = np.sort(rng.integers(0, most_bits + 1, rng.integers(1, 4)))
    cuts[-1] = max(cuts[-1], rng.integers(most_bits // 2, most_bits + 1))
    return tuple(1 << bits for bits in np.diff(cuts, prepend=0).tolist())


def random_values(rng, shape, element):
    return rng.integers(0, 2 if element == "i1" else 30_000, (2, *shape)).astype(DTYPES[element])


def add_conversion(program, rng, source, result, element):
    x = random_values(rng, source.shape, element)
    types = f"{source.tile(element)} -> {result.tile(element)}"
    [y] = program.emit(f"tile.convert_layout {program.load(x, source, element)} : {types}")
    program.expect(y, result, element, x, types)


@sweep
@machines
def test_conversions(run, target, seed, warps, ctas):
    rng, program = make_rng(seed, target, ctas), Program()
    threads = count_threads(target, warps, ctas)
    for case, element in enumerate(rng.permutation(list(DTYPES))[:8]):
        source = Layout.random(rng, random_shape(rng, 11), threads, 16)
        # Layouts that differ only in their lower levels take the routes within a warp or a CTA.
        result = source.shuffled(rng, [2, 2, 3, 4][case % 4])
        add_conversion(program, rng, source, result, element)
    program.check(run, warps, ctas)


@sweep
@pytest.mark.parametrize("warps, ctas", [(8, 1), (8, 2)])
def test_conversion_in_rounds(run, target, seed, warps, ctas):
    rng, program = make_rng(seed, target, ctas), Program()
    threads = count_threads(target, warps, ctas)
    source, result = (Layout.random(rng, (128, 64 * ctas), threads, 1) for _ in range(2))
    add_conversion(program, rng, source, result, "i64")
    program.check(run, warps, ctas)


@sweep
@pytest.mark.targets("sm_80", "sm_90a")
def test_conversions_by_matrix_instructions(run, target, seed):
    """One side holds 16 neighbouring bytes, and the other spreads them as the instructions do."""
    rng, program = make_rng(seed, target, 1), Program()
    for element, transposed in [("bf16", False), ("f16", True), ("i8", False), ("f32", False)]:
        wide = Layout.random(rng, (32, 64), (32, 4, 1), 1)
        chunk = wide.levels[0][: log2(16 // np.dtype(DTYPES[element]).itemsize)]
        rest = rng.permutation([1 << bit for bit in range(11) if 1 << bit not in chunk]).tolist()
        if transposed:
            lanes, word = (rest.pop(), rest.pop(), *chunk), ()
        else:
            lanes, word = (*chunk[-2:], rest.pop(), rest.pop(), rest.pop()), chunk[:-2]
        fragments = Layout(wide.shape, ((*word, *rest[2:]), lanes, tuple(rest[:2]), ()))
        add_conversion(program, rng, wide, fragments, element)
        add_conversion(program, rng, fragments, wide, element)
    program.check(run, 4, 1)


class Ordered:
    """Composes the maps h -> a * h + b, and keeps the first value that is not zero."""

    elements = ("i64", "i16", "bf16")
    combiner = """(%a0_: i64, %b0: i16, %c0: bf16, %a1_: i64, %b1: i16, %c1: bf16) {
      %a = arith.muli %a0_, %a1_ : i64
      %narrow = arith.trunci %a1_ : i64 to i16
      %scaled = arith.muli %b0, %narrow : i16
      %b = arith.addi %scaled, %b1 : i16
      %none = arith.constant 0.0 : bf16
      %missing = arith.cmpf oeq, %c0, %none : bf16
      %c = scf.if %missing -> bf16 {
        %magnitude = math.absf %c1 : bf16
        scf.yield %magnitude : bf16
      } else {
        scf.yield %c0 : bf16
      }
      tile.yield %a, %b, %c : i64, i16, bf16
    }"""

    @staticmethod
    def make(rng, shape):
        a, b, c = (random_values(rng, shape, element) for element in Ordered.elements)
        return a | 1, b, np.where(b % 8 == 0, c, np.zeros_like(c))

    @staticmethod
    def combine(x, y):
        return x[0] * y[0], x[1] * y[0].astype(np.int16) + y[1], np.where(x[2] == 0, y[2], x[2])


class Commuting:
    elements = ("i32", "f16")
    combiner = """(%s0: i32, %m0: f16, %s1: i32, %m1: f16) {
      %s = arith.addi %s0, %s1 : i32
      %m = arith.maximumf %m1, %m0 : f16
      tile.yield %s, %m : i32, f16
    }"""

    @staticmethod
    def make(rng, shape):
        return [random_values(rng, shape, element) for element in Commuting.elements]

    @staticmethod
    def combine(x, y):
        return x[0] + y[0], np.maximum(x[1], y[1])


def scan_sequentially(kind, arrays, axis, reverse):
    results = [array.copy() for array in arrays]
    views = [np.moveaxis(result, axis, 0)[:: -1 if reverse else 1] for result in results]
    for i in range(1, len(views[0])):
        combined = kind.combine([view[i - 1] for view in views], [view[i] for view in views])
        for view, value in zip(views, combined, strict=True):
            view[i] = value
    return results


def add_combining(program, rng, threads, kind, op, reverse=False):
    layout = Layout.random(rng, random_shape(rng, 10), threads, 8)
    axis = int(np.argmax(layout.shape) if rng.random() < 0.7 else rng.integers(len(layout.shape)))
    arrays = kind.make(rng, layout.shape)
    sources = [
        program.load(x, layout, element) for x, element in zip(arrays, kind.elements, strict=True)
    ]
    expected = scan_sequentially(kind, arrays, axis + 1, reverse)
    result, types = layout, ", ".join(map(layout.tile, kind.elements))
    if op == "reduce":
        result, expected = layout.without(axis), [x.take(-1, axis + 1) for x in expected]
        types += " -> " + ", ".join(map(result.tile, kind.elements))
    how = f"axis {axis}{' reverse' * reverse}"
    text = f"tile.{op} {', '.join(sources)} {how} {kind.combiner} : {types}"
    for value, element, x in zip(
        program.emit(text, len(arrays)), kind.elements, expected, strict=True
    ):
        program.expect(value, result, element, x, f"{how} : {types}")


@sweep
@machines
def test_reductions(run, target, seed, warps, ctas):
    rng, program = make_rng(seed, target, ctas), Program()
    for kind in (Ordered, Ordered, Commuting, Commuting):
        add_combining(program, rng, count_threads(target, warps, ctas), kind, "reduce")
    program.check(run, warps, ctas)


@sweep
@machines
def test_scans(run, target, seed, warps, ctas):
    rng, program = make_rng(seed, target, ctas), Program()
    for kind, reverse in [(Ordered, False), (Ordered, True), (Commuting, rng.random() < 0.5)]:
        add_combining(program, rng, count_threads(target, warps, ctas), kind, "scan", reverse)
    program.check(run, warps, ctas)
