"""Seeded random kernels give what NumPy gives, and touch nothing else.

TILEWRIGHT_RANDOM_KERNELS=first:end chooses the seeds. A seed fixes the kernel, its arguments, its
options, its target and the simulator's schedule.
A failure prints the kernel, less every statement that it does not need.
"""

import itertools
import os
import re
import runpy

import numpy as np
import numpy_model
import pytest
from conftest import HOPPER_TARGETS, launch
from random_kernels import RandomKernel

import tilewright as tw

CHOSEN = os.environ.get("TILEWRIGHT_RANDOM_KERNELS")
# Seed 11663 has a loop with no room for a ring, whose buffers must go on sharing their bytes.
SEEDS = range(*map(int, CHOSEN.split(":"))) if CHOSEN else [*range(80), 11663]
TARGETS = ("sm_90a", "sm_80", "gfx942") * 2 + ("sm_90a", "sm_90a", "gfx950", "gfx1201", "gfx1250")
IMPORTS = "import tilewright as tw\n\ndef nest(*arrays):\n    return arrays\n\n"


class Mismatch(Exception):
    pass


def expect(case):
    """The names of the kernel's arguments, and what their allocations hold after NumPy ran it."""
    source = case.source()
    names = case.arguments.used_in(source[source.index("def kernel") :])
    values, memory = case.arguments.make(names)
    scope = {"tw": numpy_model, "nest": numpy_model.nest}
    exec(source, scope)
    scope["kernel"](*(numpy_model.Array(v) if isinstance(v, np.ndarray) else v for v in values))
    return names, memory


def find_fault(case, path, config):
    names, expected = expect(case)
    values, memory = case.arguments.make(names)
    path.write_text(IMPORTS + case.source())
    try:
        launch(config, tw.kernel(runpy.run_path(path)["kernel"]).options(**case.options), values)
    except (tw.CompileError, tw.LaunchError, tw.SimulationError) as error:
        return error
    for name, actual in memory.items():
        if len(wrong := np.flatnonzero(actual != expected[name])):
            return Mismatch(
                f"{len(wrong)} wrong elements in the allocation of {name}: at {wrong[:8]}, "
                f"expected {expected[name][wrong[:8]]}, found {actual[wrong[:8]]}"
            )
    return None


def shrink(block, still_fails):
    """Drops each statement, the last first, without which the kernel still fails."""
    for position in reversed(range(len(block))):
        statement = block.pop(position)
        if not still_fails():
            block.insert(position, statement)
            for inner in statement.blocks:
                shrink(inner, still_fails)


def has_unset_names(source):
    return any(f"{name} = " not in source for name in re.findall(r"\b[stv]\d+\b", source))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(request, monkeypatch, tmp_path, seed):
    monkeypatch.setenv("TILEWRIGHT_SEED", str(seed))
    config, case = request.config, RandomKernel(seed)
    targets = config.getoption("target") or (HOPPER_TARGETS if config.getoption("gpu") else TARGETS)
    case.options["target"] = targets[seed % len(targets)]
    paths = (tmp_path / f"kernel_{number}.py" for number in itertools.count())
    fault = find_fault(case, next(paths), config)
    if fault is None:
        return

    def still_fails():
        nonlocal fault
        if has_unset_names(case.source()):
            return False
        try:
            other = find_fault(case, next(paths), config)
        except NameError:
            return False
        fault = other if type(other) is type(fault) else fault
        return fault is other

    shrink(case.body, still_fails)
    arguments = "\n".join(map(case.arguments.describe, expect(case)[0]))
    pytest.fail(
        f"seed {seed}: {type(fault).__name__}: {fault}\n\n{IMPORTS}{case.source()}\n"
        f"{arguments}\n{case.options}",
        pytrace=False,
    )
