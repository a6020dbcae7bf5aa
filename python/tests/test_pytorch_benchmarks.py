"""The benchmarks of the operations pass their own checks, at sizes that the simulator can take."""

import importlib

import harness
import pytest
from gpu import _shapes

pytest.importorskip("torch")
pytestmark = pytest.mark.simulator

CASES = {
    "sweep.linear": (3, 24, 16),
    "sweep.single_rows": (3, 24, 16),
    "sweep.float32": (3, 24, 16),
    "sweep.float64": (3, 24, 16),
    "sweep.odd_sizes": (3, 25, 17),
    "sweep.one_query": (2, 4, 2, 16, 30),
    "sweep.short_sequences": (2, 4, 2, 16, 30),
    "sweep.long_rows": ("rms_norm", 3, 101),
    "training.attention_backward": (16, "causal", 2, 1, 30),
    "training.grouped_matmul": (32, 3, 24, 16),
    "training.int4_matmul": (3, 16, 128),
    "training.stream_k": ("bfloat16", 3, 24, 16, 64, 32, 128),
}


def check(name, *case):
    group, function = name.split(".")
    comparison = getattr(importlib.import_module(f"gpu.{group}"), function)(*case)
    assert next(iter(comparison.contenders)) == "ours"
    for key, contender in comparison.contenders.items():
        # Choosing the best peer takes a GPU's clock.
        if key != "best":
            harness._check(contender, comparison)


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_right(name):
    check(name, *CASES[name])


def test_every_call_whose_time_on_the_host_is_taken():
    for case in importlib.import_module("gpu.sweep").host_time.cases:
        check("sweep.host_time", *case)


def test_the_sweep_is_wide():
    functions = vars(importlib.import_module("gpu.sweep")).values()
    assert sum(len(set(getattr(function, "cases", ()))) for function in functions) >= 100
    rows = [m for m, _, _ in _shapes.LINEAR]
    assert min(rows) == 1 and 2_000 < max(rows) <= 5_000
