"""What the simulator pays to find races between programs. The peer is one that does not look."""

import functools
from unittest import mock

import numpy as np
from harness import Comparison, benchmark, into

import tilewright as tw
from tilewright import _devices, _native

_random = np.random.default_rng(0)


def compare(function, expected, out, *others):
    """Each call of `function(out, *others)` starts from zeros."""

    def contender(finds_races):
        kernel = tw.kernel(function)
        # A kernel keeps the device of its first call.
        device = _native.Device.simulator("sm_90a", 0, check=False, finds_races=finds_races)
        with mock.patch.dict(_devices._opened, {("sm_90a", 0, False): device}):
            kernel(out, *others)
        return into(out, kernel, out, *others)

    contenders = {"ours": contender(True), "unchecked": contender(False)}
    reset = functools.partial(out.fill, 0)
    return Comparison(contenders, expected, reset=reset, host_calls=1, host_rounds=5)


@benchmark(("int8",), ("float32",), ("float64",))
def in_place(dtype):
    def add_one(x):
        for i in tw.grid(tw.cdiv(len(x), 4096)):
            x[tw.span(i * 4096, 4096)] += 1

    x = np.zeros(1 << 22, dtype)
    return compare(add_one, x + 1, x)


@benchmark(("int8",), ("float32",))
def columns(dtype):
    def add_one(x):
        for j in tw.grid(x.shape[1]):
            x[tw.span(0, 1024), j] += 1

    x = np.zeros((1024, 2048), dtype)
    return compare(add_one, x + 1, x)


@benchmark(*((bins, order) for bins in (256, 1 << 20) for order in ("relaxed", None)))
def scatter(bins, order):
    def count(counts, keys):
        for i in tw.grid(tw.cdiv(len(keys), 1024)):
            tw.atomic_add(counts, keys[tw.span(i * 1024, 1024)], 1, order=order)

    keys = _random.integers(bins, size=1 << 21, dtype=np.int32)
    return compare(count, np.bincount(keys, minlength=bins), np.zeros(bins, np.int32), keys)


@benchmark((1,), (16_000,))
def lock(elements):
    """With many elements, each program reads what a much earlier one wrote."""

    def add_one(x, lock):
        for _ in tw.grid(32_000):
            while tw.atomic_cas(lock, 0, 0, 1) != 0:
                pass
            turn = lock[1]
            x[turn % len(x)] += 1
            lock[1] = turn + 1
            tw.atomic_exchange(lock, 0, 0)

    x = np.zeros(elements, np.int32)
    return compare(add_one, x + 32_000 // elements, x, np.zeros(2, np.int32))
