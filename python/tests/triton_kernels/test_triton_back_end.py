"""Turning the back end on and off, falling back, the report, and Triton's own tools."""

import os
import subprocess
import sys
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl

import tilewright as tw
import tilewright.triton

PROGRAM = """
import sys
import torch, triton, triton.language as tl

@triton.jit
def fill(x):
    tl.store(x + tl.arange(0, 8), 1.0)

if len(sys.argv) > 1:
    x = torch.zeros(4)
    fill[(1,)](x)
    print(x.tolist())
print("tilewright" in sys.modules)
"""


def run_program(tmp_path, variable, *arguments):
    (path := tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"TILEWRIGHT_TRITON": variable}
    command = [sys.executable, path, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("variable", ["", "0"])
def test_being_installed_changes_nothing(tmp_path, variable):
    assert run_program(tmp_path, variable).stdout == "False\n"


def test_the_variable_serves_a_program_that_is_not_edited(tmp_path):
    done = run_program(tmp_path, "report", "launch")
    assert done.stdout == "[1.0, 1.0, 1.0, 1.0]\nTrue\n", done.stderr
    assert "Tilewright compiled 1 of 1 kernels\nfill: Tilewright" in done.stderr
    assert "writes outside the storage" in run_program(tmp_path, "check", "launch").stderr
    assert "not 'yes'" in run_program(tmp_path, "yes").stderr


def test_importing_ours_does_not_import_triton():
    program = "import sys, tilewright.triton; sys.exit('triton' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_triton_prints_the_generic_form_of_a_module_with_a_stray_attribute(device):
    from tilewright.triton._import import Import

    compiled = fill[(1,)](torch.zeros(8, device=device), 8)
    assert '"tt.func"() <{' in Import.from_bytes(compiled.kernel).ttir


@triton.jit
def fill(x, B: tl.constexpr):
    tl.store(x + tl.arange(0, B), 1.0)


@triton.jit
def in_hexadecimal(x):
    tl.store(x, ((tl.program_id(0) + 2**30) * 4 + 5).to(tl.float32))
    if tl.program_id(0) > 0:
        tl.device_print("x", tl.load(x), hex=True)


def test_a_refusal_names_the_line(device):
    with pytest.raises(tw.CompileError, match="no printing in hexadecimal") as caught:
        in_hexadecimal[(1,)](torch.zeros(1, device=device))
    assert "device_print" in caught.value.source


@pytest.mark.gpu
def test_a_refused_kernel_runs_on_triton_with_one_warning(device):
    tw.triton.enable()
    x = torch.zeros(2, device=device)
    with pytest.warns(tw.triton.FallbackWarning, match="hexadecimal") as caught:
        in_hexadecimal[(1,)](x)
        in_hexadecimal[(1,)](x[1:], debug=True, sanitize_overflow=False)
    assert x.tolist() == [5, 5]
    assert [warning.filename for warning in caught] == [__file__]
    assert ("in_hexadecimal", "Triton") in {(r.name, r.compiler) for r in tw.triton.report()}


@pytest.mark.gpu
def test_a_launch_that_is_refused_runs_on_triton(device):
    tw.triton.enable()
    x = torch.zeros(8, device=device)
    programs = 2 * torch.cuda.get_device_properties().multi_processor_count
    with pytest.warns(tw.triton.FallbackWarning, match="cooperative"):
        fill[(programs,)](x, 8, launch_cooperative_grid=True)
    assert x.all()


@pytest.mark.gpu
def test_disabling_gives_kernels_back(device):
    x = torch.zeros(8, device=device)
    assert "cubin" not in fill[(1,)](x, 8).asm
    tw.triton.disable()
    assert "cubin" in fill[(1,)](x, 8).asm
    assert "TILEWRIGHT_TRITON" not in os.environ


def test_the_report_lists_what_is_outside_the_guarantee(device):
    @triton.jit
    def through_table(table):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)

    x = torch.zeros(1, device=device)
    through_table[(1,)](torch.tensor([x.data_ptr()], device=device))
    (record,) = (record for record in tw.triton.report() if record.name == "through_table")
    line = through_table.fn.__code__.co_firstlineno + 2
    assert record.notes == (
        f"{__file__}:{line}: a pointer that is made from an integer has no bounds",
    )
    assert x == 1


def test_a_wrong_argument_is_named(device):
    compiled = fill[(1,)](torch.zeros(8, device=device), 8)
    with pytest.raises(TypeError, match="'x' must be a tensor or an address, not str"):
        compiled[1, 1, 1]("x", 8)


def test_a_bare_address_is_in_the_report(device):
    x = torch.zeros(8, device=device)
    fill[(1,)](torch.empty_like(x), 8)[1, 1, 1](x.data_ptr(), 8)
    assert x.all()
    assert "fill: Tilewright\n  'x' is a bare address" in str(tw.triton.report())


def test_the_switch_outlives_a_restored_environment(device):
    with mock.patch.dict(os.environ, clear=True):
        tw.triton.disable()
    tw.triton.enable()
    assert "cubin" not in fill[(1,)](torch.zeros(8, device=device), 8).asm


def test_an_autotuner_passes_over_a_config_that_is_too_large(device, monkeypatch):
    from tilewright.triton import _import

    def on_a_small_gpu(text, options, shared_bytes, make=_import._make_program):
        return make(text, options, 0)

    monkeypatch.setattr(_import, "_make_program", on_a_small_gpu)

    @triton.autotune([triton.Config({}, num_warps=warps) for warps in (16, 1)], key=[])
    @triton.jit
    def total(x, out):
        tl.store(out, tl.sum(tl.load(x + tl.arange(0, 4096))))

    x, out = torch.ones(4096, device=device), torch.empty(1, device=device)
    total[(1,)](x, out)
    assert out == 4096 and total.best_config.num_warps == 1


@pytest.mark.gpu
def test_a_graph_captures_launches(device):
    x, graph = torch.zeros(8, device=device), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fill[(1,)](x, 8)
    assert not x.any()
    graph.replay()
    assert x.all()


@pytest.mark.gpu
def test_the_kernels_of_torch_compile(device):
    def step(x):
        return (x * x.softmax(-1)).cumsum(-1)

    x = torch.randn(37, 1000, device=device)
    torch.testing.assert_close(torch.compile(step)(x), step(x))
    generated = [record for record in tw.triton.report() if record.name.startswith("triton_")]
    assert generated and all(record.compiler == "Tilewright" for record in generated)
