"""`tile-doctor`: describes the GPUs and the tools, and then checks kernels against NumPy."""

import argparse
import re
import textwrap
import time
from collections.abc import Sequence

from .. import _native
from .._arrays import CUDA, HOST, ROCM, Home
from . import _collectives, _memory, _numbers, _products
from ._isolation import Stopped, isolated
from ._system import Choice, Finding, conclude, examine
from ._trial import Check, Outcome, run_checks

CHECKS: tuple[Check, ...] = (
    *_memory.CHECKS,
    *_numbers.CHECKS,
    *_collectives.CHECKS,
    *_products.CHECKS,
)

_DESCRIPTION = """\
Describes the GPUs, their driver and the vendor's tools, with a remedy for each problem. Then runs
kernels that use every family of instructions on one GPU, and compares their results with NumPy's.
The exit status is 0 if there is no problem and every kernel is right."""

_LABEL_WIDTH = 15


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tile-doctor", description=_DESCRIPTION, allow_abbrev=False
    )
    parser.add_argument(
        "--device",
        type=_read_home,
        help="cuda:N, rocm:N or simulator (default: the first supported GPU)",
    )
    parser.add_argument(
        "--target", choices=_native.TARGETS, metavar="CHIP", help="default: the device's"
    )
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--no-kernels", action="store_true", help="only describe the system")
    selection.add_argument(
        "--only", default="", metavar="TEXT", help="run the checks whose names hold this text"
    )
    parser.add_argument(
        "--repeat",
        type=_read_seconds,
        default=1.5,
        metavar="SECONDS",
        help="for which a GPU repeats each check, on new data (default: %(default)s)",
    )
    parser.add_argument(
        "--timeout",
        type=_read_seconds,
        default=120,
        metavar="SECONDS",
        help="after which a check counts as hung (default: %(default)s)",
    )
    flags = parser.parse_args(argv)
    checks = [] if flags.no_kernels else [c for c in CHECKS if flags.only in c.name]
    if not checks and not flags.no_kernels:
        parser.error(f"no check has {flags.only!r} in its name")

    try:
        choice, problems = _describe(flags.device, flags.target, flags.timeout)
        if problems or not choice:
            print(f"\n{_count(problems, 'problem')} must be mended before kernels can run.")
            return 1
        has_passed = not checks or _check(checks, choice, flags.repeat, flags.timeout)
        # One failure is enough to distrust a target, but it takes every check to trust it.
        if choice.home != HOST and (len(checks) == len(CHECKS) or not has_passed):
            for item in isolated(conclude, (choice, has_passed), flags.timeout):
                if isinstance(item, Finding):
                    _print_row(item.label, item.text)
        return int(not has_passed)
    except KeyboardInterrupt:
        return 130


def _read_home(text: str) -> Home:
    if text == "simulator":
        return HOST
    if not (match := re.fullmatch(r"(cuda|rocm):([0-9]{1,4})", text)):
        raise argparse.ArgumentTypeError(f"must be cuda:N, rocm:N or simulator, not {text!r}")
    return CUDA if match[1] == "cuda" else ROCM, int(match[2])


def _read_seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,5}(\.[0-9]+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"must be above 0 and below 100000, not {text!r}")
    return float(text)


def _describe(home: Home | None, target: str | None, timeout: float) -> tuple[Choice | None, int]:
    """Prints the findings, and gives what to check and the number of problems."""
    choice, problems = None, 0
    for item in isolated(examine, (home, target), timeout):
        if isinstance(item, Choice):
            choice = item
            continue
        if isinstance(item, Stopped):
            text = f"{item.reason} while the driver was asked; reinstall the driver, or reboot"
            item = Finding("problem", text)
        problems += item.label == "problem"
        _print_row(item.label, item.text)
    return choice, problems


def _check(checks: list[Check], choice: Choice, repeat: float, timeout: float) -> bool:
    """Prints each outcome. A fault may spoil a process, so the checks after one get a new one."""
    print()
    start, waiting, failures, skipped = time.monotonic(), list(checks), 0, 0
    while waiting:
        work = tuple(waiting), choice.home, choice.target, repeat
        for item in isolated(run_checks, work, repeat + timeout):
            outcome = Outcome(item.reason) if isinstance(item, Stopped) else item
            if not waiting:  # The process failed as it ended.
                break
            verdict = "FAILED" if outcome.failure else "skipped" if outcome.skipped else "ok"
            _print_row(verdict, waiting.pop(0).name, width=8)
            skipped += outcome.skipped
            if outcome.failure:
                failures += 1
                _print_row("", outcome.failure, width=10)

    tally = f"{_count(len(checks), 'check')} for {choice.target}"
    print(f"\n{tally} took {time.monotonic() - start:.0f} s: ", end="")
    if failures:
        print(f"{failures} FAILED.\nPlease report that, with all of this text.")
    else:
        print(f"{skipped} skipped, and the rest passed." if skipped else "all passed.")
    return not failures


def _print_row(label: str, text: str, width: int = _LABEL_WIDTH) -> None:
    print(f"{label:<{width}}{textwrap.indent(text, ' ' * width).lstrip()}", flush=True)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
