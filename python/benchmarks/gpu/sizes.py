"""What it costs to be right at any size: narrow against wide, plain against strided, and sizes past
2^31 elements against those just below."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import demo
import torch
from harness import Comparison, benchmark, fastest, into

from . import _sized_kernels as kernels

CHECKED_ROWS = 4_096  # At a time, which bounds the memory that a reference takes.


@dataclass
class Problem:
    """A kernel, whose last argument is its output."""

    kernel: object
    arguments: tuple
    # The right output for a slice of its rows.
    reference: Callable
    tolerance: float
    work: dict
    # Caps to try for the strided launch, in CTAs for each multiprocessor.
    caps: tuple

    def launch(self, **options):
        return into(self.arguments[-1], self.kernel.options(**options), *self.arguments)

    def registers(self, **options):
        text = str(self.kernel.options(**options).explain(*self.arguments))
        return int(re.search(r"registers +(\d+)", text)[1])

    def check(self, out):
        for start in range(0, len(out), CHECKED_ROWS):
            rows = slice(start, start + CHECKED_ROWS)
            expected = self.reference(rows).float()
            margin = self.tolerance * (expected.abs() + expected.square().mean().sqrt())
            if not ((out[rows].float() - expected).abs() <= margin).all():
                raise AssertionError(f"a row from {start} on is wrong")


def random(rows, columns):
    return torch.randn(rows, columns, dtype=torch.bfloat16, device="cuda")


def copy(elements):
    x = random(elements // 8_192, 8_192)
    arguments = x, torch.empty_like(x)
    return Problem(kernels.copy, arguments, x.__getitem__, 0, {"bytes": 2 * x.nbytes}, (16, 64))


def gather(elements):
    table, out = random(elements // 256, 256), random(1 << 20, 256)
    ids = torch.randint(len(table), (len(out),), dtype=torch.int32, device="cuda")
    ids[-1] = len(table) - 1
    work = {"bytes": 2 * out.nbytes + ids.nbytes}
    return Problem(
        kernels.gather, (table, ids, out), lambda rows: table[ids[rows].long()], 0, work, (16, 64)
    )


def softmax(elements):
    x = random(elements // 4_096, 4_096)
    return Problem(
        demo.load("softmax", "py"),
        (x, torch.empty_like(x)),
        lambda rows: torch.softmax(x[rows].float(), 1),
        1e-2,
        {"bytes": 2 * x.nbytes},
        (16, 64),
    )


def matmul(elements):
    a, b = random(elements // 8_192, 8_192), random(2_048, 8_192).T
    return Problem(
        demo.load("matmul", "py"),
        (a, b, random(len(a), b.shape[1])),
        lambda rows: a[rows] @ b,
        2e-2,
        {"flops": 2 * a.numel() * b.shape[1]},
        (1,),
    )


PROBLEMS = {problem.__name__: problem for problem in (copy, gather, softmax, matmul)}


def compare(contenders, problems, notes):
    outputs = {problem.arguments[-1].data_ptr(): problem for problem in problems}

    def spoil():
        for problem in problems:
            problem.arguments[-1].fill_(float("nan"))

    return Comparison(
        contenders,
        expected=lambda out: outputs[out.data_ptr()].check(out),
        reset=spoil,
        notes=notes,
        **problems[0].work,
    )


@benchmark(*[(name,) for name in PROBLEMS])
def choices(name):
    """The automatic choice, which is narrow here, against the others that the options can force."""
    problem = PROBLEMS[name](1 << 28)
    units = torch.cuda.get_device_properties(0).multi_processor_count
    strided = [{"max_grid": cap * units} for cap in problem.caps]
    settings = {
        "automatic": [{}],
        "wide": [{"index_bits": 64}],
        "strided": strided,
        "wide+strided": [{"index_bits": 64, **options} for options in strided],
    }
    contenders = {
        label: fastest([problem.launch(**options) for options in candidates])
        for label, candidates in settings.items()
    }
    registers = [f"{label}:{problem.registers(**first)}" for label, (first, *_) in settings.items()]
    return compare(contenders, [problem], {"registers": ",".join(registers)})


@benchmark(*[(name,) for name in PROBLEMS])
def past_int32(name):
    """The two sizes differ by a thousandth, so the ratio of their times is that of their rates."""
    past, below = (PROBLEMS[name]((1 << 31) + change) for change in (1 << 20, -(1 << 20)))
    notes = {
        label: f"{problem.kernel.explain(*problem.arguments).index_bits} bits,"
        f"{problem.registers()} registers"
        for label, problem in (("past", past), ("below", below))
    }
    return compare({"past": past.launch(), "below": below.launch()}, [past, below], notes)
