"""PyTorch's tracers capture the call of any kernel, and autograd notices its writes."""

import subprocess
import sys
import warnings
from typing import NamedTuple

import numpy as np
import pytest
from test_pytorch import ROUTES, affine, device, fresh, torch  # noqa: F401

import tilewright as tw

# ruff: noqa: F811 (`device` is a fixture)
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def compile_with(backend, **options):
    return lambda f, x: torch.compile(f, fullgraph=True, backend=backend, **options)


TRACERS = {
    "eager": compile_with("eager"),
    "aot_eager": compile_with("aot_eager"),
    "dynamic": compile_with("aot_eager", dynamic=True),
    "export": lambda f, x: torch.export.export(Module(f), (x,)).module(),
    "strict export": lambda f, x: torch.export.export(Module(f), (x,), strict=True).module(),
    "functional": lambda f, x: torch.export.export(Module(f), (x,)).run_decompositions().module(),
    "make_fx": lambda f, x: make_fx(f)(x),
    "symbolic": lambda f, x: make_fx(f, tracing_mode="symbolic")(x),
    "pre_dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "jit": lambda f, x: torch.jit.trace(f, x, check_trace=False),
}


@pytest.fixture(autouse=True)
def forget_graphs():
    torch.compiler.reset()


class Pair(NamedTuple):
    source: object
    targets: list


@tw.kernel
def apply(
    pair, *terms, negate=False, unused=None, FUNCTION: tw.Const, DTYPE: tw.Const = tw.float32
):
    for i in tw.grid(len(pair.source)):
        value = FUNCTION(pair.source[i]).astype(DTYPE) + sum(terms)
        pair.targets[1][i] = -value if negate else value


def times(factor):
    return lambda x: x * factor


HALVE = times(0.5)


@pytest.mark.parametrize("tracer", TRACERS)
def test_calls_are_captured(device, tracer):
    def function(x):
        y, z = torch.zeros_like(x), torch.empty_like(x)
        affine.options(num_warps=2)(x[1:] + 1, y[:-1], 2.5, shift=1)
        apply(Pair(y, [x, z]), 3, 0.25, negate=True, FUNCTION=HALVE, DTYPE=tw.int32)
        affine(x, x, 2)
        return z

    traced = TRACERS[tracer](function, torch.ones(5, device=device))
    x = torch.arange(5.0, device=device)
    assert traced(x).tolist() == [-6.25, -7.25, -8.25, -9.25, -3.25]
    assert x.tolist() == [0, 2, 4, 6, 8]


def test_inductor(device):
    def function(x, factor):
        y = torch.empty_like(x)
        affine(x, y, factor, len(x))
        affine(y[1:], x[1:], 1)
        return y

    compiled = torch.compile(function, fullgraph=True)
    for length, factor in (3, 2.0), (4, 0.5), (5, 3.0):
        x = torch.ones(length, device=device)
        assert compiled(x, factor).tolist() == [factor + length] * length
        assert x.tolist() == [1] + [factor + length] * (length - 1)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_serves_any_float(device, backend):
    def function(x, factor):
        y = torch.empty_like(x)
        affine(x, y, factor)
        return y

    compiled, x = (
        torch.compile(function, fullgraph=True, backend=backend),
        torch.ones(3, device=device),
    )
    with torch._dynamo.config.patch(recompile_limit=2):
        for step in range(1, 6):
            assert compiled(x, step / 4).tolist() == [step / 4] * 3


def test_only_what_is_written_counts_as_changed(device):
    x, y = torch.ones(3, device=device), torch.ones(3, device=device)
    graph = make_fx(lambda x, y: affine(x, y, 2))(x, y).graph
    [call] = [node for node in graph.nodes if node.op == "call_function"]
    assert [[str(node) for node in nodes] for nodes in call.args[2:4]] == [["y_1"], ["x_1"]]
    torch.library.opcheck(call.target, (*call.args[:2], [y], [x], *call.args[4:]))


def test_an_argument_that_overlaps_a_written_one_stays_with_it(device):
    @tw.kernel
    def write_then_read(written, read, out):
        for _ in tw.grid(1):
            written[1] = 7
            out[0] = read[0]

    def function(x):
        y, out = x + 1, torch.zeros_like(x)
        write_then_read(y, y[1:], out)
        return out

    assert compile_with("aot_eager")(function, None)(torch.ones(2, device=device))[0] == 7


def test_another_kernel_or_constant_is_compiled_again(device):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def function(x, kernel, how, dtype):
        y = torch.empty_like(x)
        kernel(Pair(x, [x, y]), FUNCTION=how, DTYPE=dtype)
        return y.sum()

    @tw.kernel
    def seven(pair, FUNCTION: tw.Const, DTYPE: tw.Const):
        for i in tw.grid(1):
            pair.targets[1][i] = 7

    x = torch.full((1,), 3.0, device=device)
    assert function(x, apply, HALVE, tw.float32) == 1.5
    assert function(x, apply, HALVE, tw.int32) == 1
    assert function(x, apply, times(2), tw.int32) == 6
    assert function(x, seven, HALVE, tw.int32) == 7


def test_a_constant_that_is_a_size(device):
    @tw.kernel
    def total(x, out, LENGTH: tw.Const):
        for _ in tw.grid(1):
            out[()] = tw.sum(x[tw.span(0, LENGTH)])

    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def function(x):
        out = x.new_empty(())
        total(x, out, len(x))
        return out

    assert [function(torch.ones(n, device=device)) for n in (3, 5)] == [3, 5]


def test_a_tuned_kernel(device):
    tuned = tw.autotune([{"num_warps": 1}, {"num_warps": 2}], progress=False)(fresh())
    x = torch.ones(3, device=device)
    compile_with("aot_eager")(lambda x: tuned(x, x, 2), x)(x)
    assert x.tolist() == [2, 2, 2]


SETTINGS = {}


def test_a_graph_follows_the_kernels_globals(device):
    @tw.kernel
    def fill(arrays):
        for i in tw.grid(1):
            arrays[SETTINGS["which"]][i] = SETTINGS["value"]

    SETTINGS.update(which=0, value=1)
    x, y = torch.zeros(1, device=device), torch.zeros(1, device=device)
    traced = make_fx(lambda x, y: fill([x, y]))(x, y)
    SETTINGS["value"] = 2
    traced(x, y)
    assert (x, y) == (2, 0)
    SETTINGS["which"] = 1
    with pytest.raises(tw.LaunchError, match=r"now writes to argument 'arrays\[1\]'"):
        traced(x, y)


def test_a_saved_program_runs_in_a_process_without_the_kernel(device, tmp_path):
    def function(x):
        y = torch.empty_like(x)
        apply.options(num_warps=1)(Pair(x, [x, y]), 1, negate=True, FUNCTION=HALVE)
        return tw.ops.cumsum(y)

    program = torch.export.export(Module(function), (torch.ones(2, device=device),))
    torch.export.save(program, tmp_path / "program.pt2")
    script = f"""if True:
        import torch, tilewright.torch
        module = torch.export.load({str(tmp_path / "program.pt2")!r}).module()
        assert module(torch.tensor([2.0, 4.0], device={device!r})).tolist() == [-2, -5]
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.simulator
def test_arrays_of_other_libraries_cannot_be_traced():
    with pytest.raises(tw.LaunchError, match="argument 'x' is no tensor"):
        make_fx(lambda y: affine(np.ones(3, "float32"), y, 2))(torch.ones(3))
    x, y = np.ones(3, "float32"), torch.zeros(3)
    torch.compile(lambda y: affine(x, y, 2), backend="eager")(y)
    assert y.tolist() == [2, 2, 2]


@ROUTES
def test_a_write_bumps_the_version(device, kind):
    x, y = (torch.ones(4, device=device).as_subclass(kind) for _ in range(2))
    product = torch.ones(4, device=device, requires_grad=True) * y
    before = x._version, y._version
    affine(x, y[1:], 2)
    assert (x._version, y._version) == (before[0], before[1] + 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_a_tensor_that_has_no_version(device):
    with torch.inference_mode():
        x = torch.ones(4, device=device)
        affine(x, x, 2)
    affine(x, x, 2)
    assert (x == 4).all()


@ROUTES
def test_a_gradient_that_would_be_lost_is_warned_of(device, kind):
    x, y = torch.ones(4, device=device, requires_grad=True), torch.empty(4, device=device)
    for call in affine, make_fx(lambda x, y, n: affine(x, y, 2)):
        with pytest.warns(UserWarning, match="argument 'x' of affine requires grad") as warned:
            call(x.as_subclass(kind), y, 2)
        assert warned[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        affine(x, y.int(), 2)
        affine(x.detach(), y, 2)
        with torch.no_grad():
            affine(x, y, 2)


def test_a_tangent_is_refused(device):
    x = torch.ones(4, device=device)
    with torch.autograd.forward_ad.dual_level():
        affine(x, x, 2)
        with pytest.raises(NotImplementedError, match="affine has no forward-mode"):
            affine(torch.autograd.forward_ad.make_dual(x, x.clone()), x.clone(), 2)
    assert (x == 2).all()
