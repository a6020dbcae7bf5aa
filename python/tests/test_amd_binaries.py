"""AMD's binaries keep the rules of `amd_rules.py`. The simulator runs the code before LLVM's back
end, and so cannot tell.

TILEWRIGHT_RANDOM_KERNELS=first:end chooses the seeds of the random kernels.
"""

import os
import runpy

import demo
import numpy as np
import pytest
from amd_code import disassemble, read_assembly, run_llvm
from amd_rules import ends_fence, find_faults, is_barrier
from random_kernels import RandomKernel
from test_binaries import OPERATIONS, SIZES, find_launch, zeros
from test_random_kernels import IMPORTS, parameters

import tilewright as tw
from tilewright import ops
from tilewright._native import TARGETS

CHIPS = [target for target in TARGETS if target.startswith("gfx")]
SEEDS = range(*map(int, os.environ.get("TILEWRIGHT_RANDOM_KERNELS", "0:32").split(":")))

pytestmark = [pytest.mark.simulator, pytest.mark.targets(*CHIPS)]


@pytest.fixture
def check(tmp_path):
    """check(compiled, target) verifies a kernel's hsaco, and gives its instructions."""

    def check(compiled, target):
        path = tmp_path / "kernel.hsaco"
        path.write_bytes(compiled._program.binary(compiled._variants[0]))
        code = disassemble(path)
        faults = find_faults(code, read_assembly(compiled.text("asm")), target)
        if faults:
            lines = (f"{rule}: {fault}" for rule, each in faults.items() for fault in each[:5])
            pytest.fail("\n".join([f"{path} breaks these rules:", *lines]), pytrace=False)
        return code

    return check


@pytest.fixture
def record(ops_on_target):
    """record(name, *arguments) compiles what a call of an operation would launch."""

    def record(name, *arguments):
        kernel, values = find_launch(name, *arguments)
        return kernel.compile(*values)

    return record


def compile_example(example, target, form):
    """Each form takes another variant: wide accesses, single elements, or 64-bit addresses."""
    arguments, _ = example(*(size - (form == "ragged") for size in SIZES[example]))
    if form == "reversed":
        arguments = [np.flip(one) if isinstance(one, np.ndarray) else one for one in arguments]
    return demo.load(example.__name__, "mlir").options(target=target).compile(*arguments)


@pytest.mark.parametrize("form", ["aligned", "ragged", "reversed"])
@pytest.mark.parametrize("example", SIZES, ids=lambda example: example.__name__)
def test_examples(check, target, example, form):
    check(compile_example(example, target, form), target)


@pytest.mark.parametrize("name", ops.__all__)
def test_operations(check, record, target, name):
    for arguments in OPERATIONS[name]:
        check(record(name, *arguments), target)


@tw.kernel
def product(a, b, c):
    for i in tw.grid(tw.cdiv(c.shape[0], 64)):
        m, n = tw.span(i * 64, 64), tw.span(0, 64)
        total = tw.zeros((64, 64), c.dtype)
        for k0 in range(0, a.shape[1], 64):
            k = tw.span(k0, 64)
            total = tw.dot(a[m, k], b[k, n], total)
        c[m, n] = total * total


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_products_of_other_types(check, target, dtype):
    a, c = zeros(64, 64, dtype=dtype), zeros(64, 64, dtype="int32" if dtype == "int8" else dtype)
    check(product.options(target=target).compile(a, a.T, c), target)


def attention_operands(width):
    return [zeros(1, 2, 256, width)] * 3


@pytest.mark.targets("gfx1250")
@pytest.mark.parametrize("width", [40, 64])
def test_narrow_attention(check, record, target, width):
    compiled = record("attention", *attention_operands(width))
    check(compiled, target)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernels(request, check, tmp_path, seed):
    chips = [chip for chip in CHIPS if chip in (request.config.getoption("target") or CHIPS)]
    if not chips:
        pytest.skip("no AMD chip was asked for")
    case, target, path = RandomKernel(seed), chips[seed % len(chips)], tmp_path / "kernel.py"
    path.write_text(IMPORTS + case.source())
    kernel = tw.kernel(runpy.run_path(path)["kernel"]).options(**case.options, target=target)
    check(kernel.compile(*case.arguments.make(parameters(case))[0]), target)


@tw.kernel(num_warps=4)
def barrier_at_loop_head(x, rounds):
    for _ in tw.grid(1):
        n = tw.span(0, 256)
        b = tw.shared((256,), tw.float32)
        b[n] = x[n]
        top = tw.max(b[255 - n.index])
        for _ in range(rounds):
            b[n] = b[255 - n.index] + top
        x[n] = b[n]


# With one stage, the load of the slot stays between the store and its release.
@tw.kernel(num_warps=1, num_stages=1)
def flag_after_data(x, flags, slot):
    for p in tw.grid(slot.shape[0]):
        x[tw.span(p * 64, 64)] = tw.full((64,), 1, tw.float32)
        tw.atomic_exchange(flags, slot[p], 1)


def compile_loop(target):
    return barrier_at_loop_head.options(target=target).compile(zeros(256, dtype=np.float32), 3)


def compile_flag(target):
    arguments = zeros(256, dtype=np.float32), zeros(4, dtype=np.int32), zeros(4, dtype=np.int32)
    return flag_after_data.options(target=target).compile(*arguments)


def test_barrier_at_loop_head(check, target):
    assert any(map(is_barrier, check(compile_loop(target), target)))


def test_flag_after_data(check, target):
    assert any(map(ends_fence, check(compile_flag(target), target)))


@tw.kernel(num_warps=1)
def long_loop(x, rounds):
    for _ in tw.grid(1):
        n = tw.span(0, 2_048)
        tile = x[n]
        for _ in range(rounds):
            for step in tw.static_range(400):
                tile = tile * tile + (step + 0.3)
        x[n] = tile


@pytest.mark.targets("gfx1201", "gfx1250")
def test_loop_beyond_the_reach_of_a_branch(check, target):
    code = check(
        long_loop.options(target=target).compile(zeros(2_048, dtype=np.float32), 2), target
    )
    end = max(one.address for one in code if one.name.startswith(("s_branch", "s_cbranch")))
    assert end - code[0].address > 128 << 10


@pytest.mark.parametrize(
    ("rule", "chip", "build"),
    [
        ("registers", "gfx1250", lambda chip: compile_example(demo.matmul, chip, "ragged")),
        ("barrier", "gfx942", compile_loop),
        ("barrier", "gfx1201", compile_loop),
        ("release", "gfx942", compile_flag),
        ("release", "gfx950", compile_flag),
        ("entry", "gfx1250", compile_flag),
    ],
)
def test_rules_find_the_faults_of_llvm(tmp_path, rule, chip, build):
    assert rule in find_faults_of_llvm(build(chip), chip, tmp_path)


@pytest.mark.targets("gfx1250")
def test_rules_find_the_hazards_of_llvm(record, tmp_path, target):
    compiled = record("attention", *attention_operands(64))
    assert "hazard" in find_faults_of_llvm(compiled, target, tmp_path)


def find_faults_of_llvm(compiled, chip, folder):
    """`llc` has none of the workarounds, so the same code comes out of it with LLVM's faults."""
    options = [f"-mcpu={chip}", "-relocation-model=pic"]
    run_llvm("llc", *options, "-filetype=obj", "-o", folder / "o", stdin=compiled.text("llvm"))
    assembly = run_llvm("llc", *options, stdin=compiled.text("llvm"))
    return find_faults(disassemble(folder / "o"), read_assembly(assembly), chip)
