"""What a benchmark is, and how one is checked and timed.

A group is a module in gpu/, or in host/ if it needs no GPU. Each of its benchmarks makes random
inputs and says who competes on them:

    @benchmark((65_536, 4_096), (8_192, 32_768))
    def softmax(rows, columns):
        x = torch.randn(rows, columns, dtype=torch.bfloat16, device="cuda")
        return Comparison(
            {"ours": lambda: ops.softmax(x), "torch": lambda: torch.softmax(x, -1)},
            expected=torch.softmax(x.float(), -1),
            tolerance=1e-2,
            bytes=2 * x.nbytes,
        )
"""

import contextlib
import functools
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

FLUSH_BYTES = 256 << 20  # Several times the largest L2 cache.
SECONDS_EACH = 0.05  # About how long each contender is timed on the GPU.
CHECK_ELEMENTS = 1 << 26  # Compared at a time, which bounds the memory that float64 takes.


@dataclass
class Comparison:
    """Several ways to compute one thing. Ratios compare the first with each of the others."""

    # Each launches its work and returns its result: an array, or a list of arrays.
    contenders: dict[str, Callable[[], Any]]
    # The right result, or a function that takes a result and raises if it is wrong.
    expected: Any
    # An element may be off by this fraction of its own size plus the typical size.
    tolerance: float = 0.0
    # The least traffic to memory. It adds a contender, "copy", that moves as much.
    bytes: int | None = None
    flops: int | None = None
    # Restores what the contenders update in place. Without it, results are spoiled before the
    # checked run instead, so that an element left unwritten shows.
    reset: Callable[[], Any] | None = None
    # Time the host rather than the GPU: the mean of this many calls, `host_rounds` times.
    host_calls: int | None = None
    host_rounds: int = 3
    # For such a contender, what makes a context that it needs. Entering that is not timed.
    surroundings: dict[str, Callable[[], Any]] = field(default_factory=dict)
    # The tolerance of the contenders after the first, if they are less exact.
    peer_tolerance: float | None = None
    # Printed and saved beside the times.
    notes: dict[str, Any] = field(default_factory=dict)


def benchmark(*cases):
    """Marks a function that returns a `Comparison`. Each case is a tuple of its arguments."""

    def mark(function):
        function.cases = cases or [()]
        return function

    return mark


def into(out, kernel, *args, **keywords):
    """A contender that calls `kernel`, whose result is then in `out`."""

    def launch():
        kernel(*args, **keywords)
        return out

    return launch


def fastest(candidates):
    """A contender that, from its first call on, is the fastest of several configurations."""

    @functools.cache
    def choose():
        seconds = _time_gpu(dict(enumerate(candidates)), SECONDS_EACH / 5)
        return candidates[min(seconds, key=seconds.get)]

    return lambda: choose()()


def measure(comparison):
    """The median seconds of each contender that is right, and what went wrong with the others."""
    right, errors = {}, {}
    for name, contender in comparison.contenders.items():
        try:
            with _surround(comparison, name):
                _check(contender, comparison, is_peer=name != next(iter(comparison.contenders)))
            right[name] = contender
        except Exception as error:
            errors[name] = describe(error)
    if not right:
        return {}, errors
    if comparison.host_calls:
        return _time_host(right, comparison), errors
    if comparison.bytes:
        right["copy"] = _copier(comparison.bytes)
    return _time_gpu(right, SECONDS_EACH), errors


def describe(error):
    return f"{type(error).__name__}: {error}"


def _surround(comparison, name):
    return comparison.surroundings.get(name, contextlib.nullcontext)()


def _arrays(result):
    if isinstance(result, (list, tuple)):
        return [array for part in result for array in _arrays(part)]
    return [result]


def _check(contender, comparison, is_peer=False):
    tolerance = (is_peer and comparison.peer_tolerance) or comparison.tolerance
    if comparison.reset:
        comparison.reset()
    elif not callable(comparison.expected):
        _spoil(contender())
    result = contender()
    if callable(comparison.expected):
        comparison.expected(result)
        return
    for actual, expected in zip(_arrays(result), _arrays(comparison.expected), strict=True):
        if actual.shape != expected.shape:
            raise AssertionError(f"the shape is {actual.shape}, not {expected.shape}")
        actual, expected = actual.reshape(-1), expected.reshape(-1)
        for start in range(0, len(actual), CHECK_ELEMENTS):
            part = slice(start, start + CHECK_ELEMENTS)
            _compare(_wide(actual[part]), _wide(expected[part]), tolerance, start)


def _spoil(result):
    for array in _arrays(result):
        array[...] = math.nan if "float" in str(array.dtype) else 113


def _wide(array):
    if "float" not in str(array.dtype):
        return array
    return array.astype(np.float64) if isinstance(array, np.ndarray) else array.double()


def _compare(actual, expected, tolerance, start):
    wrong = actual != expected
    if tolerance:
        typical = (expected * expected).mean() ** 0.5
        wrong &= ~(abs(actual - expected) <= tolerance * (abs(expected) + typical))
    if wrong.any():
        at = int((wrong * 1).argmax())
        raise AssertionError(f"element {start + at} is {actual[at]}, not {expected[at]}")


def _copier(traffic):
    import torch

    source = torch.rand(traffic // 8, device="cuda")
    return functools.partial(torch.empty_like(source).copy_, source)


def _interleaved(contenders, rounds):
    """Each round starts with another contender, so that drifting clocks treat all alike."""
    entries = list(contenders.items())
    for first in range(rounds):
        for step in range(len(entries)):
            yield entries[(first + step) % len(entries)]


def _medians(samples):
    seconds = {}
    for name, sample in samples:
        seconds.setdefault(name, []).append(sample)
    return {name: statistics.median(values) for name, values in seconds.items()}


def _time_gpu(contenders, seconds_each):
    import torch

    flush = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")

    def run(rounds):
        events = []
        for name, contender in _interleaved(contenders, rounds):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            # The flush also keeps the GPU busy while the host prepares the launch.
            flush.zero_()
            start.record()
            contender()
            end.record()
            events.append((name, start, end))
        torch.cuda.synchronize()
        return _medians((name, start.elapsed_time(end) / 1e3) for name, start, end in events)

    typical = statistics.mean(run(3).values())
    return run(min(max(round(seconds_each / typical), 7), 100))


def _time_host(contenders, comparison):
    samples, calls = [], comparison.host_calls
    for name, contender in _interleaved(contenders, comparison.host_rounds):
        with _surround(comparison, name):
            start = time.perf_counter()
            for _ in range(calls):
                result = contender()
            samples.append((name, (time.perf_counter() - start) / calls))
        if getattr(result, "is_cuda", False):
            # A queue left full would hold up the next contender's launches.
            import torch

            torch.cuda.synchronize()
    return _medians(samples)
