"""Seeded random kernels give what NumPy gives, and touch nothing else.

TILEWRIGHT_RANDOM_KERNELS=first:end chooses the seeds. A seed fixes the kernel, its arguments, its
options, its target and the simulator's schedule.
A failure prints the kernel, less every statement and option that it does not need.
"""

import contextlib
import faulthandler
import functools
import io
import itertools
import multiprocessing
import os
import re
import runpy

import numpy as np
import numpy_model
import pytest
from conftest import get_gpu_targets, launch
from random_kernels import RandomKernel, Statement

import tilewright as tw

SEEDS = range(*map(int, os.environ.get("TILEWRIGHT_RANDOM_KERNELS", "0:78").split(":")))
TARGETS = ("sm_90a", "sm_80", "gfx942", "gfx1250") * 2 + ("sm_90a", "gfx950", "sm_90a", "gfx1201")
TARGETS += ("sm_100a", "sm_103a", "sm_100a", "sm_120a")
IMPORTS = """\
import tilewright as tw

def nest(*arrays):
    return arrays

def check(condition, message):
    assert condition, message

"""


class Mismatch(Exception):
    pass


class Crash(Exception):
    pass


def parameters(case):
    return case.arguments.used_in(case.source().partition("def kernel")[2])


def by_program(prints):
    """Each print starts with its program's number, and only one program's keep their order."""
    return [str([x + 0.0 for x in numbers]) for numbers in sorted(prints, key=lambda n: n[0])]


def run(case, path, config, values):
    """The numbers of each print, and the messages of the checks that failed."""
    path.write_text(IMPORTS + case.source())
    kernel, failed = tw.kernel(runpy.run_path(path)["kernel"]).options(**case.options), set()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            launch(config, kernel, values)
        except tw.LaunchError as error:
            if not (failed := set(re.findall(r"assertion failed: (\w+)", str(error)))):
                raise
    text = output.getvalue().replace("True", "1").replace("False", "0")
    prints = [re.findall(r"[^\s\[\]]+", one) for one in text.split(";")[:-1]]
    return [list(map(float, words)) for words in prints], failed


def differences(actual, expected, is_hard):
    """All NaNs are alike. A sum's zero has either sign, but nothing hard is a sum."""
    is_number = expected == expected
    wrong = np.where(is_number, actual != expected, actual == actual)
    if is_hard:
        bits = f"u{actual.itemsize}"
        wrong |= is_number & (actual.view(bits) != expected.view(bits))
    return np.flatnonzero(wrong)


def find_fault(case, path, config):
    values, expected = case.arguments.make(parameters(case))
    expected_prints, expected_failures = numpy_model.run(case.source(), values, case.backwards)
    values, memory = case.arguments.make(parameters(case))
    try:
        prints, failures = run(case, path, config, values)
    except (tw.CompileError, tw.LaunchError, tw.SimulationError) as error:
        return error
    for name, actual in memory.items():
        is_hard = case.arguments.allocations[name].contents == "hard"
        if len(wrong := differences(actual, expected[name], is_hard)):
            return Mismatch(
                f"{len(wrong)} wrong elements in the allocation of {name}: at {wrong[:8]}, "
                f"expected {expected[name].flat[wrong[:8]]}, found {actual.flat[wrong[:8]]}"
            )
    for wanted, found in itertools.zip_longest(by_program(expected_prints), by_program(prints)):
        if wanted != found:
            return Mismatch(f"expected a print of {wanted}, found {found}")
    if failures != expected_failures:
        return Mismatch(f"expected the failure of {expected_failures}, found that of {failures}")
    return None


def in_child(find):
    """What `find` gives or raises in a process of its own, so that a crash can be shrunk too."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def send():
        faulthandler.disable()
        try:
            sender.send((find(), None))
        except Exception as error:
            sender.send((None, error))

    child = multiprocessing.get_context("fork").Process(target=send)
    child.start()
    sender.close()
    try:
        fault, error = receiver.recv()
    except EOFError:
        fault, error = Crash("the process ended"), None
    child.join()
    if error:
        raise error
    return fault


def shrink_block(block, still_fails):
    """Drops each statement, the last first, or puts one of its blocks in its place."""
    for position in reversed(range(len(block))):
        statement, original = block[position], list(block)
        for replacement in ([], *statement.blocks):
            block[position : position + 1] = replacement
            if still_fails():
                break
            block[:] = original
        else:
            for inner in statement.blocks:
                shrink_block(inner, still_fails)


def is_well_formed(source):
    """Python finds an unset name only on a path that runs, but the compiler on any."""
    names = re.findall(r"\b(?:[hstuvwk]|acc)\d+\b", source)
    return all(re.search(rf"\b{name} (=|in) ", source) for name in names)


def shrink(case, fault, find):
    """Makes `case` as small as keeps a fault of that kind in `find()`, and gives that fault."""

    def kind(error):
        return error.message[:20] if isinstance(error, tw.CompileError) else type(error)

    def still_fails():
        nonlocal fault
        try:
            other = find() if is_well_formed(case.source()) else None
        except (NameError, SyntaxError):
            return False
        fault = other if kind(other) == kind(fault) else fault
        return fault is other

    if case.prologue:
        prologue, case.prologue = case.prologue, []
        case.prologue = [] if still_fails() else prologue
    source = None
    while source != (source := case.source()):
        shrink_block(case.later, still_fails)
        shrink_block(case.body, still_fails)
    shrink_block(case.prologue, still_fails)
    for name, value in list(case.options.items()):
        if name != "target":
            del case.options[name]
            if value is not None and not still_fails():
                case.options[name] = value
    return fault


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(request, monkeypatch, tmp_path, seed):
    monkeypatch.setenv("TILEWRIGHT_SEED", str(seed))
    config, case = request.config, RandomKernel(seed)
    targets = config.getoption("target") or (
        get_gpu_targets() if config.getoption("gpu") else TARGETS
    )
    case.options["target"] = targets[seed % len(targets)]
    case.options["check"] = seed % 5 == 0 or None
    paths = (tmp_path / f"kernel_{number}.py" for number in itertools.count())

    def find():
        attempt = functools.partial(find_fault, case, next(paths), config)
        # A GPU's context does not survive a fork.
        return attempt() if config.getoption("gpu") else in_child(attempt)

    if fault := find():
        fault = shrink(case, fault, find)
        arguments = "\n".join(map(case.arguments.describe, parameters(case)))
        pytest.fail(
            f"seed {seed}: {type(fault).__name__}: {fault}\n\n{IMPORTS}{case.source()}\n"
            f"{arguments}\n{case.options}",
            pytrace=False,
        )


def test_a_fault_shrinks_to_what_it_needs():
    case, other = RandomKernel(0), RandomKernel(1)
    culprit = Statement("culprit(p)")
    case.prologue += other.prologue
    case.later = []
    case.body.insert(1, Statement("if n > 0:", ([*other.body, culprit],)))
    case.options.update(num_ctas=2, num_warps=4)

    def find():
        return Mismatch() if "culprit" in case.source() and "num_ctas" in case.options else None

    shrink(case, find(), find)
    assert (case.prologue, case.body, case.options) == ([], [culprit], {"num_ctas": 2})
