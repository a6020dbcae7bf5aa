"""The benchmark harness times only what is right, and outlives a case that fails."""

import re

import report
import worker

GROUP = """
import os, time
import numpy as np
from harness import Comparison, benchmark

X = np.arange(5.0)

@benchmark()
def raises():
    raise ValueError("no such shape")

@benchmark()
def dies():
    os._exit(1)

@benchmark((1e-2,), (1e-4,))
def compares(tolerance):
    stale = X.copy()
    contenders = {"ours": X.copy, "rough": lambda: X * 1.001, "idle": lambda: stale}
    return Comparison(contenders, X, tolerance, host_calls=2)

@benchmark()
def trusts_peers():
    contenders = {"ours": lambda: X * 1.001, "rough": lambda: X * 1.001}
    return Comparison(contenders, X, 1e-4, peer_tolerance=1e-2, host_calls=2)

@benchmark()
def hangs():
    time.sleep(600)
"""


def run(tmp_path, monkeypatch, pattern, timeout):
    (tmp_path / "sample_group.py").write_text(GROUP)
    monkeypatch.syspath_prepend(tmp_path)
    groups = {"absent": "absent_group", "sample": "sample_group"}
    _, *results = worker.run(groups, re.compile(pattern), timeout)
    return {result["name"]: result for result in results}


def test_failures_cost_only_their_own_case(tmp_path, monkeypatch):
    results = run(tmp_path, monkeypatch, "raises|dies|compares|trusts", 120)
    assert "ModuleNotFoundError" in results["absent"]["errors"]["case"]
    assert results["sample.raises"]["errors"] == {"case": "ValueError: no such shape"}
    assert results["sample.dies"]["errors"] == {"case": "the process died"}

    loose, tight = results["sample.compares(0.01)"], results["sample.compares(0.0001)"]
    assert list(loose["seconds"]) == ["ours", "rough"]
    assert loose["ratios"] == {"rough": loose["seconds"]["rough"] / loose["seconds"]["ours"]}
    assert loose["errors"] == {"idle": "AssertionError: element 0 is nan, not 0.0"}
    assert list(tight["seconds"]) == ["ours"]
    assert "FAILED rough: AssertionError: element 1 is 1.001, not 1.0" in report.row(tight)
    assert list(results["sample.trusts_peers"]["errors"]) == ["ours"]


def test_a_case_that_hangs_is_ended(tmp_path, monkeypatch):
    results = run(tmp_path, monkeypatch, "hangs", 8)
    assert results["sample.hangs"]["errors"] == {"case": "no result in 8 s"}
