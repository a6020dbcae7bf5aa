"""Simulates each example's code for NVIDIA and for AMD, and compares the results with NumPy's.

Each example has a function here that makes random arguments of a given size, with the output last,
and what NumPy says that the output should become.
"""

import importlib
import sys
import time
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

import tilewright as tw

HERE = Path(__file__).parent


def random(*shape, dtype=np.float32):
    return np.random.default_rng([*shape, 1]).standard_normal(shape).astype(dtype)


def blank(*shape, dtype=np.float32):
    return np.full(shape, np.nan, dtype)


def saxpy(length):
    x, y = random(2, length)
    return (1.5, x, y), 1.5 * x.astype(np.float64) + y


def transpose(rows, columns):
    x = random(rows, columns)
    return (x, blank(columns, rows)), x.T


def softmax(rows, columns):
    x = random(rows, columns, dtype=bfloat16)
    weights = np.exp(x.astype(np.float64))
    return (x, blank(rows, columns, dtype=bfloat16)), weights / weights.sum(1, keepdims=True)


def row_cumsum(rows, columns):
    x = random(rows, columns)
    return (x, blank(rows, columns)), np.cumsum(x, 1, np.float64)


def matmul(m, n, k):
    a, b = random(m, k, dtype=bfloat16), random(n, k, 1, dtype=bfloat16).reshape(k, n)
    return (a, b, blank(m, n, dtype=bfloat16)), a.astype(np.float64) @ b.astype(np.float64)


# No size is a multiple of the kernel's tile.
SIZES = {
    saxpy: (2_500,),
    transpose: (70, 150),
    softmax: (5, 3_001),
    row_cumsum: (5, 3_001),
    matmul: (130, 264, 136),
}


def load(name, suffix):
    """The kernel in the file `name`.mlir or `name`.py."""
    if suffix == "mlir":
        return tw.from_mlir((HERE / f"{name}.mlir").read_text())
    return getattr(importlib.import_module(name), name)


def error(actual, expected):
    """The largest difference, relative to the largest value. NaN anywhere makes it NaN."""
    return np.abs(actual.astype(np.float64) - expected).max() / np.abs(expected).max()


def tolerance(dtype):
    """bfloat16 has eight bits; float32 has 24, of which a long sum loses a few."""
    return 2.0**-8 + 2.0**-16 if dtype == bfloat16 else 2.0**-18


def main():
    print(f"{'example':<17}{'size':<17}{'target':<8}{'time':>9}{'error':>9}")
    wrong = 0
    for example, size in SIZES.items():
        for suffix, target in [(s, t) for s in ("mlir", "py") for t in ("sm_90a", "gfx942")]:
            arguments, expected = example(*size)
            kernel = load(example.__name__, suffix).options(target=target)
            start = time.perf_counter()
            kernel(*arguments)
            seconds = time.perf_counter() - start
            difference = error(arguments[-1], expected)
            right = difference <= tolerance(arguments[-1].dtype)
            wrong += not right
            print(
                f"{f'{example.__name__}.{suffix}':<17}{' x '.join(map(str, size)):<17}{target:<8}"
                f"{seconds:>7.1f} s{difference:>9.0e}  "
                f"{'matches NumPy' if right else 'DIFFERS from NumPy'}",
                flush=True,
            )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
