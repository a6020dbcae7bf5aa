"""`tilewright.ops` under autograd, autocast and PyTorch's compilers, against plain PyTorch."""

import inspect
import io
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tilewright import ops

torch = pytest.importorskip("torch")
functional = torch.nn.functional


@pytest.fixture
def device(request):
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device("cuda" if request.config.getoption("gpu") else "cpu") as chosen:
        yield chosen.type


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype).requires_grad_()


half = partial(normal, dtype=torch.float16)


def index(*values):
    return torch.tensor(values, dtype=torch.int32)


def attend(q, k, v, lengths=None, window=1000, scale=None):
    """Causal, with the last query at the last key."""
    keys = torch.arange(k.shape[2])
    lengths = (torch.full((len(q),), len(keys)) if lengths is None else lengths)[
        :, None, None, None
    ]
    ahead = keys - torch.arange(q.shape[2])[:, None] - (lengths - q.shape[2])
    seen = (ahead <= 0) & (ahead >= -window)
    return functional.scaled_dot_product_attention(q, k, v, seen, scale=scale, enable_gqa=True)


def attend_pages(q, k, v, lengths, table):
    k, v = (x[table.clamp(0)].transpose(1, 2).flatten(2, 3) for x in (k, v))
    return attend(q, k, v, lengths)


def recur(a, b):
    states = [b[0]]
    for factor, term in zip(a[1:], b[1:], strict=True):
        states.append(factor * states[-1] + term)
    return torch.stack(states)


def multiply_groups(a, b, offs):
    groups = (torch.arange(len(a))[:, None] >= offs).sum(1)
    return torch.einsum("mk,mkn->mn", a, torch.cat([b, 0 * b[:1]])[groups])


def multiply_int4(x, packed, scales, zeros):
    codes = torch.stack([packed & 15, packed >> 4], -1).flatten(1).T.double()
    zeros, scales = (each.repeat_interleave(32, 0)[: len(codes)] for each in (zeros, scales))
    return x @ ((codes - zeros) * scales)


def multiply_blocks(*blocks):
    return torch.cat([torch.cat(row, 1) for row in ops.tiled_matmul([blocks[:2]], nest(blocks))])


def nest(blocks):
    return [blocks[2:4], blocks[4:]]


def scale_blocks(a, b, scale_a, scale_b):
    scale_b = scale_b.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return (a * scale_a.repeat_interleave(128, 1)[:, :136]) @ (b * scale_b[:136, :130])


def fp8(*scales):
    a, b = (normal(*shape, dtype=torch.float8_e4m3fn) for shape in ((5, 136), (136, 130)))
    return a, b, *(normal(*shape) for shape in scales)


def uint8(limit, *shape):
    return torch.randint(limit, shape, dtype=torch.uint8)


def multiply_mxfp4(x, packed, exponents):
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=x.dtype)
    codes = torch.stack([packed & 15, packed >> 4], 1).flatten(0, 1).long()
    scales = 2 ** (exponents.repeat_interleave(32, 0)[: len(codes)].double() - 127)
    return x @ (torch.cat([magnitudes, -magnitudes])[codes] * scales)


ATTEND = partial(ops.attention, causal=True, align="lower_right")
# Each has our function, PyTorch's, and what makes their arguments. No tile divides a shape.
CASES = {
    "attention": (
        lambda q, k, v, n: ATTEND(q, k, v, seqlens_k=n, window_size=(9, 0), scale=0.4),
        partial(attend, window=9, scale=0.4),
        lambda: (half(2, 4, 19, 24), half(2, 2, 37, 24), half(2, 2, 37, 8), index(37, 21)),
    ),
    "attention in shared pages": (
        lambda q, k, v, n, table: ATTEND(q, k, v, seqlens_k=n, block_table=table),
        attend_pages,
        lambda: (
            *(half(2, 4, 3, 24), half(4, 2, 5, 24), half(4, 2, 5, 8)),
            *(index(13, 7), index([2, 0, 3], [2, 1, -1])),
        ),
    ),
    "cross_entropy": (
        partial(ops.cross_entropy, ignore_index=2),
        lambda x, labels: functional.cross_entropy(x.mT, labels.long(), ignore_index=2),
        lambda: (normal(2, 3, 37), index([1, 2, 36], [0, 5, 2])),
    ),
    "cross_entropy of each row": (
        partial(ops.cross_entropy, reduction="none"),
        partial(functional.cross_entropy, reduction="none"),
        lambda: (normal(3, 37), torch.tensor([4, -100, 36])),
    ),
    "cumsum": (partial(ops.cumsum, axis=0), lambda x: x.cumsum(0), lambda: [normal(7, 2, 3)]),
    "grouped_matmul": (
        ops.grouped_matmul,
        multiply_groups,
        lambda: (half(21, 24), half(3, 24, 40), index(5, 5, 19)),
    ),
    "grouped_matmul of transposes": (
        lambda a, b, offs: ops.grouped_matmul(a, b.mT, offs),
        lambda a, b, offs: multiply_groups(a, b.mT, offs),
        lambda: (half(21, 24), half(3, 40, 24), index(5, 5, 19)),
    ),
    "int4_matmul": (
        partial(ops.int4_matmul, group_size=32),
        multiply_int4,
        lambda: (half(2, 3, 40), uint8(256, 24, 20), normal(2, 24), uint8(16, 2, 24)),
    ),
    "layer_norm": (
        ops.layer_norm,
        lambda x, *vectors: functional.layer_norm(x, [37], *vectors),
        lambda: (half(2, 3, 37), normal(37), half(37)),
    ),
    "layer_norm without vectors": (
        ops.layer_norm,
        lambda x: functional.layer_norm(x, [37]),
        lambda: [normal(37)],
    ),
    "linear_recurrence": (
        partial(ops.linear_recurrence, axis=0),
        recur,
        lambda: (normal(9, 3), normal(9, 3)),
    ),
    "matmul": (
        lambda x, w: ops.matmul(x, w.T),
        functional.linear,
        lambda: (half(2, 5, 24), half(40, 24)),
    ),
    "rms_norm": (
        ops.rms_norm,
        lambda x, weight: functional.rms_norm(x, [37], weight, 1e-6),
        lambda: (normal(2, 3, 37), normal(37)),
    ),
    "scaled_matmul": (
        ops.scaled_matmul,
        lambda a, b, rows, columns: a @ b * rows[:, None] * columns,
        lambda: fp8([5], [1, 130]),
    ),
    "scaled_matmul by blocks": (ops.scaled_matmul, scale_blocks, lambda: fp8([5, 2], [2, 2])),
    "scaled_matmul of MXFP4 weights": (
        lambda x, b, scales: ops.scaled_matmul(x, b, None, scales.view(torch.float8_e8m0fnu)),
        multiply_mxfp4,
        lambda: (normal(5, 72, dtype=torch.bfloat16), uint8(256, 36, 24), 125 + uint8(4, 3, 24)),
    ),
    "softmax": (ops.softmax, lambda x: x.softmax(-1), lambda: [normal(2, 3, 37)]),
    "tiled_matmul": (
        multiply_blocks,
        lambda *x: torch.cat(x[:2], 1) @ torch.cat([torch.cat(row, 1) for row in nest(x)]),
        lambda: [half(5, k) for k in (8, 24)] + [half(k, n) for k in (8, 24) for n in (16, 40)],
    ),
}
TOLERANCES = {1: 0.13, 2: 2e-2, 4: 1e-4}


def compare(ours, theirs, arguments, tolerance=None):
    """The result and every gradient, against PyTorch's in float64."""
    wide = [x.detach().double().requires_grad_() if x.requires_grad else x for x in arguments]
    actual, expected = ours(*arguments), theirs(*wide)
    pull = torch.randn(expected.shape).to(actual.dtype)
    leaves = [x for x in arguments if x.requires_grad]
    pairs = zip(
        (actual, *torch.autograd.grad(actual, leaves, pull)),
        (
            expected,
            *torch.autograd.grad(expected, [x for x in wide if x.requires_grad], pull.double()),
        ),
        strict=True,
    )
    for left, right in pairs:
        bound = tolerance or TOLERANCES[min(left.element_size(), actual.element_size())]
        typical = right.square().mean().sqrt().nan_to_num().item()
        torch.testing.assert_close(left.double(), right, rtol=bound, atol=bound * typical)


def test_every_operation_has_a_case_and_a_route_with_its_parameters():
    from tilewright.torch._library import ROUTES

    def list_parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    for name in ops.__all__:
        assert name in CASES
        assert list_parameters(ROUTES[name]) == list_parameters(getattr(ops, name))


@pytest.mark.parametrize("name", CASES)
def test_gradients(device, name):
    ours, theirs, make = CASES[name]
    compare(ours, theirs, make())


@pytest.mark.parametrize(
    "left, right",
    [
        ([24], [24]),
        ([24], [2, 24, 8]),
        ([2, 5, 24], [24]),
        ([2, 1, 5, 24], [3, 24, 8]),
        ([0, 8], [8, 8]),
    ],
)
def test_the_gradients_of_vectors_and_batches(device, left, right):
    compare(ops.matmul, torch.matmul, [half(*left), half(*right)])


def test_a_product_into_one_of_its_operands(device):
    def square(x):
        y = x.clone()
        assert ops.matmul(y, y, out=y) is y
        return y

    compare(square, lambda x: x @ x, [half(8, 8)])


def test_a_product_into_a_tensor_is_not_autocast(device):
    a, out = torch.randn(8, 8), torch.empty(8, 8, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        assert ops.matmul(a, a, out=out) is out
    torch.testing.assert_close(out, (a.double() @ a.double()).float())


def test_numpy_scalars_and_arrays_beside_tensors(device):
    x, weight, eps = torch.randn(3, 8), torch.randn(8), np.float32(0.5)
    expected = functional.rms_norm(x, [8], weight, 0.5)
    compiled = torch.compile(lambda x: ops.rms_norm(x, weight, eps), backend="aot_eager")
    torch.testing.assert_close(compiled(x), expected)
    with torch.autocast("cpu"):
        mixed = ops.rms_norm(x.cpu(), weight.cpu().numpy(), eps)
    torch.testing.assert_close(mixed, expected.cpu())


def test_the_result_for_a_vector_is_no_view(device):
    for function in ops.softmax, ops.layer_norm, lambda x: ops.rms_norm(x, x), ops.cumsum:
        assert not function(normal(8))._is_view()


def test_autocast_leaves_a_backward_pass_alone(device):
    """In float16, these gradients would be zero."""
    cast = torch.autocast(device, torch.float16)(lambda *x: ops.scaled_matmul(*x))
    arguments = fp8([5], [130])
    pull = torch.full((5, 130), 1e-10, dtype=torch.bfloat16)
    eager, compiled = (
        torch.autograd.grad(function(*arguments), arguments[2], pull)
        for function in (cast, torch.compile(cast, backend="aot_eager"))
    )
    torch.testing.assert_close(compiled, eager, atol=0, rtol=1e-3)


def test_an_eight_bit_scale_has_no_gradient(device):
    scales = normal(2, 8, dtype=torch.float8_e4m3fn)
    c = ops.scaled_matmul(half(4, 32), uint8(256, 16, 8), None, scales)
    with pytest.raises(NotImplementedError, match="8-bit scale cannot hold its gradient"):
        c.sum().backward()


def test_a_transposed_weights_gradient_has_its_layout(device):
    weight = half(40, 24)
    (gradient,) = torch.autograd.grad(ops.matmul(half(5, 24), weight.T).sum(), weight)
    assert gradient.is_contiguous()


class Calls(torch.utils._python_dispatch.TorchDispatchMode):
    """Keeps one call of each of our operators."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "tilewright":
            self.calls.setdefault(operator, args)
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("name", ops.__all__)
def test_opcheck(device, name):
    ours, _, make = CASES[name]
    with Calls() as seen:
        result = ours(*make())
        result.backward(torch.ones_like(result))
    assert getattr(torch.ops.tilewright, name).default in seen.calls
    for operator, arguments in seen.calls.items():
        is_forward = operator.__name__ == f"{name}.default"

        def copy(x, is_forward=is_forward):
            wants = is_forward and x.is_floating_point() and x.element_size() > 1
            return x.detach().clone().requires_grad_(wants)

        copies = torch.utils._pytree.tree_map_only(torch.Tensor, copy, arguments)
        # The test of the schema compares the inputs by arithmetic, which 8-bit floats lack.
        checks = ["test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
        checks += ["test_schema"] * (operator != torch.ops.tilewright.scaled_matmul.default)
        torch.library.opcheck(operator, copies, test_utils=checks)


@pytest.mark.parametrize("name", CASES)
def test_torch_compile(device, name):
    ours, theirs, make = CASES[name]
    backend = "inductor" if device == "cuda" else "aot_eager"
    compare(torch.compile(lambda *x: ours(*x), fullgraph=True, backend=backend), theirs, make())


def test_one_graph_serves_any_length(device):
    def block(x, w):
        y = ops.matmul(ops.rms_norm(x, w[0]), w.T)
        return ops.attention(y, y, y, True)

    graphs, w = [], half(16, 16)

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend=backend)
    for length in 19, 23:
        x = half(2, 3, length, 16)
        results = [
            (y, *torch.autograd.grad(y.sum(), (x, w))) for y in (compiled(x, w), block(x, w))
        ]
        torch.testing.assert_close(*results, rtol=1e-2, atol=1e-2)
    assert len(graphs) == 1


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


@pytest.mark.parametrize("name", ops.__all__)
def test_export(device, name):
    ours, theirs, make = CASES[name]
    file = io.BytesIO()
    torch.export.save(torch.export.export(Module(ours), tuple(x.detach() for x in make())), file)
    program = torch.export.load(file)
    assert f"tilewright.{name}" in str(program.graph)
    compare(program.module(), theirs, make())


def test_jit_trace(device):
    ours, theirs, make = CASES["rms_norm"]
    compare(torch.jit.trace(lambda x, w: ours(x, w), make()), theirs, make())


@pytest.mark.parametrize("name", ops.__all__)
def test_autocast(device, name):
    """Products and attention take its dtype. The others add in float32 anyway, and keep theirs."""
    ours, theirs, make = CASES[name]
    arguments = [
        x.detach().float().requires_grad_() if x.dtype == torch.half else x for x in make()
    ]
    lowers = name == "attention" or (name.endswith("matmul") and name != "scaled_matmul")
    cast = torch.autocast(device, torch.float16)(ours)
    with torch.no_grad():
        assert cast(*arguments).dtype == (torch.float16 if lowers else ours(*arguments).dtype)
    compare(cast, theirs, arguments)


def test_autocast_under_torch_compile(device):
    cast = torch.autocast(device, torch.bfloat16)(lambda a, b: ops.matmul(a, b))
    compiled = torch.compile(cast, fullgraph=True, backend="aot_eager")
    assert compiled(normal(5, 24), half(24, 8)).dtype == torch.bfloat16
    compare(compiled, torch.matmul, [normal(5, 24), half(24, 8)])


def test_checkpointing(device):
    ours, theirs, make = CASES["attention"]
    compare(partial(torch.utils.checkpoint.checkpoint, ours, use_reentrant=False), theirs, make())


def test_derivatives_that_are_missing_are_errors(device):
    x = normal(3, 5)
    (first,) = torch.autograd.grad(ops.softmax(x)[0, 0], x, create_graph=True)
    with pytest.raises(NotImplementedError, match="softmax_backward has no gradient"):
        first.sum().backward()
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x.detach(), torch.ones(3, 5))
        with pytest.raises(NotImplementedError, match="softmax has no forward-mode"):
            ops.softmax(dual)


def test_a_call_without_gradients_goes_round_the_dispatcher(device):
    x = normal(3, 5)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        ops.softmax(x.detach())
        with torch.no_grad():
            ops.softmax(x)
        ops.cumsum(x)
    names = {event.name for event in profile.events() if event.name.startswith("tilewright::")}
    assert names == {"tilewright::cumsum"}


@pytest.mark.parametrize("name", CASES)
def test_repeated_calls(device, name):
    """From the third on, they follow a recipe."""
    ours, theirs, make = CASES[name]
    for _ in range(3):
        compare(ours, theirs, arguments := make())
        with torch.no_grad():
            direct = ours(*arguments)
        assert torch.equal(direct, ours(*arguments))


def test_an_operator_enters_python_once_for_plain_tensors_alone(device):
    import tilewright.torch  # noqa: F401

    x, frames = normal(3, 8).detach(), []
    sys.setprofile(lambda frame, *_: frames.append(frame.f_code.co_name))
    try:
        plain = torch.ops.tilewright.softmax(x)
    finally:
        sys.setprofile(None)
    assert "call" in frames and "redispatch" not in frames
    torch.testing.assert_close(plain, x.softmax(-1))
    torch.testing.assert_close(torch.ops.tilewright.softmax(torch._neg_view(-x)), plain)
    wrapped = torch.ops.tilewright.softmax(torch._to_functional_tensor(x))
    torch.testing.assert_close(torch._from_functional_tensor(wrapped), plain)


def test_a_recipe_is_only_for_calls_like_its_own(device):
    x, y = (half(2, 8, 8).detach() for _ in range(2))
    pairs = [(x, x[0]), (x, x), (x, y[0]), (x, y), (y, x), (x.mT, y[0]), (x[:, :4], y[0])]
    pairs += [(x[0, 0], y[0]), (x.float(), y.float()), (x.mT[1], x[1]), (y.mT[0], x[1])]
    for a, b in pairs:
        for _ in range(3):
            torch.testing.assert_close(ops.matmul(a, b), a @ b, rtol=2e-3, atol=2e-3)
    for eps in 1, 1, 1, 1.0, 9.0:
        expected = functional.layer_norm(x, [8], eps=eps)
        torch.testing.assert_close(ops.layer_norm(x, eps=eps), expected, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("batch, first", [((), 0), ((2,), 0), ((3,), 1)])
@pytest.mark.parametrize("side", [0, 1])
def test_a_recipe_knows_whether_out_overlaps(device, batch, first, side):
    """The product has several programs, so one would read what another has stored.

    All overlaps share the recipe that is written at a shift of `first`.
    """
    other, shape = torch.randint(-1, 2, (130, 130)).half(), (*batch, 130, 130)
    size = torch.Size(shape).numel()
    for shift in size, first, size - 1, 130, 0:
        for _ in range(3):
            memory = torch.randint(-1, 2, (2 * size,)).half()
            x, out = memory[:size].view(shape), memory[shift : shift + size].view(shape)
            a, b = (other, x) if side else (x, other)
            expected = a @ b
            assert ops.matmul(a, b, out=out) is out and torch.equal(out, expected)
            assert out._version > 0


def test_a_warm_operation_runs_none_of_its_own_code(device):
    x, lengths, names = half(1, 1, 3, 16).detach(), index(2), set()

    def work():
        ops.attention(x, x, x, seqlens_k=lengths)
        ops.matmul(x, weight)
        ops.matmul(x, weight, out=out)

    weight, out = half(16, 16).detach(), torch.empty_like(x)
    for _ in range(2):
        work()
    sys.setprofile(lambda frame, event, _: event == "call" and names.add(frame.f_code.co_filename))
    try:
        work()
    finally:
        sys.setprofile(None)
    assert {Path(name).name for name in names if "/ops/" in name} == {"_operation.py"}


def test_bad_arguments_are_named_on_this_route_too(device):
    with pytest.raises(TypeError, match="b must hold one of float16"):
        ops.matmul(half(4, 4), normal(4, 4))
    with pytest.raises(ValueError, match=r"but out has shape \(1, 4, 4\)"):
        ops.matmul(half(4, 4), half(4, 4), out=torch.empty(1, 4, 4))
    with pytest.raises(ValueError, match="a_blocks must be a rectangular"):
        ops.tiled_matmul([[half(4, 4)], []], [[half(4, 4)]])


@pytest.mark.simulator
def test_pytorch_is_imported_only_by_its_user():
    script = """if True:
        import sys, numpy, tilewright as tw
        tw.ops.softmax(numpy.ones(3))
        assert "torch" not in sys.modules
        import torch
        x = torch.ones(3, requires_grad=True)
        assert torch.compile(tw.ops.softmax, fullgraph=True, backend="eager")(x).grad_fn
    """
    # conda's PyTorch needs its own C++ library, which a source build would keep from loading.
    preload = (
        f"import ctypes, glob; [*map(ctypes.CDLL, glob.glob('{sys.prefix}/lib/libstdc++.so.6'))]"
    )
    subprocess.run([sys.executable, "-c", f"{preload}\n{script}"], check=True)
