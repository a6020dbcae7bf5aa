"""Hopper's binaries leave the registers of a `wgmma` alone until it has ended. The simulator runs
the code before LLVM and `ptxas`, and so cannot tell.

TILEWRIGHT_RANDOM_KERNELS=first:end chooses the seeds of the random kernels.
"""

import os
import runpy

import pytest
from hopper_code import Instruction, disassemble, find_faults
from random_kernels import RandomKernel
from test_binaries import OPERATIONS, find_launch
from test_overlapped_products import WEIGHTS, halved_queries, make_arguments, two_layers
from test_random_kernels import IMPORTS, parameters
from test_schedules import attention

import tilewright as tw

SEEDS = range(*map(int, os.environ.get("TILEWRIGHT_RANDOM_KERNELS", "0:32").split(":")))

pytestmark = [pytest.mark.simulator, pytest.mark.targets("sm_90a")]


@pytest.fixture
def read(tmp_path, target):
    """read(kernel, *arguments) gives the instructions of each of its grids that has a `wgmma`."""

    def read(kernel, *arguments):
        compiled, path = kernel.options(target=target).compile(*arguments), tmp_path / "cubin"
        grids = []
        for variant in compiled._variants if "wgmma" in compiled.text("asm") else []:
            path.write_bytes(compiled._program.binary(variant))
            grids.append(disassemble(path))
        return [code for code in grids if any(one.is_product for one in code)]

    return read


@pytest.mark.parametrize("weigh", WEIGHTS)
def test_two_layers(read, weigh):
    [code] = read(two_layers, *make_arguments(), weigh)
    assert find_faults(code) == []


def test_a_left_operand_that_is_computed_before_the_loop(read):
    [code] = read(halved_queries, *make_arguments(), 128)
    assert find_faults(code) == []


@pytest.mark.parametrize("causal", [False, True])
def test_textbook_attention(read, causal):
    [code] = read(attention, *make_arguments(), causal)
    assert find_faults(code) == []


@pytest.mark.parametrize("name", [name for name in OPERATIONS if "matmul" in name] + ["attention"])
def test_operations(ops_on_target, read, name):
    for call in OPERATIONS[name]:
        kernel, arguments = find_launch(name, *call)
        [code] = read(kernel, *arguments)
        assert find_faults(code) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernels(read, tmp_path, seed):
    case, path = RandomKernel(seed), tmp_path / "kernel.py"
    path.write_text(IMPORTS + case.source())
    kernel = tw.kernel(runpy.run_path(path)["kernel"]).options(**case.options)
    if not (grids := read(kernel, *case.arguments.make(parameters(case))[0])):
        pytest.skip("this kernel has no wgmma")
    assert [fault for code in grids for fault in find_faults(code)] == []


def test_a_missing_wait_is_found(read):
    [code] = read(attention, *make_arguments(), False)
    for one in code:
        one.name = one.name.replace("WARPGROUP.DEPBAR", "NOP")
    faults = "\n".join(find_faults(code))
    assert "overwrites the left operand" in faults and "touches the sums" in faults


@pytest.mark.parametrize(("sums", "faults"), [("R24", 0), ("R4", 1)])
def test_a_product_may_take_only_the_sums_of_another(target, sums, faults):
    first, second = (
        Instruction("0", "", "HGMMA.64x8x16.F32", [to, left, "gdesc[UR4]", to, "gsb0"])
        for to, left in (("R24", "R4"), (sums, "R8"))
    )
    first.successors.append(second)
    assert len(find_faults([first, second])) == faults
