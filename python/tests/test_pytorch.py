"""Kernels on PyTorch's tensors: on the CPU through the simulator, or with `--gpu` on the GPU."""

import concurrent.futures
import importlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from tilewright import ops
from tilewright._dtypes import MLIR_NAMES

torch = pytest.importorskip("torch")

MANUAL = Path(__file__).parents[2] / "docs" / "python.md"
# Cycles for which a stream is held up, long after the host has queued all that follows.
DELAY = 200_000_000


@tw.kernel
def affine(x, y, scale, shift=0):
    for i in tw.grid(tw.cdiv(x.shape[0], 256)):
        part = tw.span(i * 256, 256)
        y[part] = x[part] * scale + shift


@pytest.fixture
def device(request):
    return "cuda" if request.config.getoption("gpu") else "cpu"


class WithoutExchange(torch.Tensor):
    """A tensor as PyTorch had it before DLPack's table of C functions."""

    __dlpack_c_exchange_api__ = None


ROUTES = pytest.mark.parametrize("kind", [torch.Tensor, WithoutExchange])


@pytest.mark.parametrize("dtype", MLIR_NAMES, ids=str)
def test_every_dtype(device, dtype):
    values = torch.tensor([0.0, 1.0, 3.0]).to(getattr(torch, dtype.name))
    y = torch.empty(3, device=device)
    affine(values.to(device), y, 2)
    assert y.tolist() == (2 * values.float()).tolist()


@ROUTES
def test_views(device, kind):
    x, y = torch.arange(40.0, device=device), torch.zeros(9, 3, device=device)
    affine(x[3::4][:9].as_subclass(kind), y[:, 1].as_subclass(kind), 1)
    affine(x[5:6].expand(9).as_subclass(kind), y[:, 2].as_subclass(kind), 1)
    affine(x[:0].as_subclass(kind), y[:0, 0].as_subclass(kind), 1)
    assert y.tolist() == [[0, 3 + 4 * row, 5] for row in range(9)]


@ROUTES
def test_tensors_that_require_grad(device, kind):
    weight, y = torch.nn.Parameter(torch.ones(4, device=device)), torch.empty(4, device=device)
    for x, expected in (weight, 2), ((weight * 3).as_subclass(kind), 6):
        with torch.no_grad():
            affine(x, y, 2)
        assert y.tolist() == [expected] * 4


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda z: z, "has dtype torch.complex64"),
        (lambda z: z.conj().imag, "resolve_neg"),
        (lambda z: z.real.to_sparse(), "cannot be used as an array"),
        (lambda z: z.real.to("meta"), "(cannot be used as an array|has no memory)"),
    ],
)
def test_tensors_that_cannot_be_used(device, make, message):
    x = make(torch.ones(4, dtype=torch.complex64, device=device))
    with pytest.raises(tw.LaunchError, match=f"argument 'x'.*{message}"):
        affine(x, torch.empty(4, device=device), 1)


@ROUTES
@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x[1:], lambda x: x[1::2], lambda x: x[2:3]]
)
def test_a_lazily_negated_view(device, kind, view):
    x, y = view(torch._neg_view(torch.ones(6, device=device))), torch.zeros(6, device=device)
    for arguments, name in ((x.as_subclass(kind), y), "x"), ((y, x.as_subclass(kind)), "y"):
        with pytest.raises(tw.LaunchError, match=f"argument '{name}'.*resolve_neg"):
            affine(*arguments, 1)
    affine(x.resolve_neg(), y, 1)
    assert y[0] == -1


class Wrapper(torch.Tensor):
    """It has a shape and a device, but its data is in another tensor."""

    def __new__(cls, inner):
        self = torch.Tensor._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), inner.storage_offset(), device=inner.device
        )
        self.inner = inner
        return self

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs=None):
        return Wrapper(function(args[0].inner, *args[1:], **kwargs or {}))


def fake(x, view):
    return view(torch._subclasses.FakeTensorMode().from_tensor(x))


def shrunk(size):
    def make(x, view):
        x = view(x)
        x.untyped_storage().resize_(size)
        return x

    return make


WITHOUT_MEMORY = {
    "fake": fake,
    "meta": lambda x, view: view(x.to("meta")),
    "wrapped": lambda x, view: view(Wrapper(x)),
    "functional": lambda x, view: torch._to_functional_tensor(view(x)),
    "zero": lambda x, view: view(torch._efficientzerotensor(x.shape, device=x.device)),
    "freed": shrunk(0),
    "shrunk": shrunk(16),
}
SLICES = pytest.mark.parametrize("view", [lambda x: x, lambda x: x[5:]], ids=["whole", "slice"])


@SLICES
@pytest.mark.parametrize("make", WITHOUT_MEMORY.values(), ids=WITHOUT_MEMORY)
def test_a_tensor_without_memory(device, make, view):
    x = make(torch.ones(64, device=device), view)
    with pytest.raises(tw.LaunchError, match=r"argument 'x'.*(no memory|has shrunk to 16)"):
        affine(x, torch.empty(64, device=device), 1)


@SLICES
@pytest.mark.parametrize("transform", ["vmap", "grad", "functionalize"])
def test_a_tensor_inside_a_transform(device, transform, view):
    def function(x):
        affine(view(x), torch.empty(64, device=device), 1)

    x = torch.ones((2, 64) if transform == "vmap" else 64, device=device)
    with pytest.raises(tw.LaunchError, match=r"argument 'x'.*no memory"):
        getattr(torch.func, transform)(function)(x)


@pytest.mark.simulator
def test_a_distributed_tensor():
    from torch import distributed
    from torch.distributed.tensor import DTensor, Replicate, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        x = DTensor.from_local(torch.ones(64), init_device_mesh("cpu", (1,)), [Replicate()])
        y = torch.zeros(64)
        for view in x, x[5:]:
            with pytest.raises(tw.LaunchError, match=r"argument 'x'.*no memory"):
                affine(view, y, 2)
        affine(x.to_local(), y, 2)
        assert (y == 2).all()
    finally:
        distributed.destroy_process_group()


@pytest.mark.skipif(
    not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"), reason="PyTorch is too old"
)
def test_a_warm_launch_runs_no_python(device):
    x, events = torch.ones(128, device=device), []
    arguments = x[:64], x[64:], 2
    affine(*arguments)
    sys.setprofile(lambda frame, event, _: event == "call" and events.append(frame.f_code.co_name))
    try:
        affine(*arguments)
    finally:
        sys.setprofile(None)
    assert events == []


def fresh():
    """A kernel that has never been translated."""
    return tw.kernel(affine.__wrapped__)


@pytest.mark.parametrize(
    "make, call",
    [
        (fresh, lambda kernel, x, y: kernel(x, y, 2)),
        (fresh, lambda kernel, x, y: kernel.options(num_warps=2)(x, y, scale=2)),
        (fresh, lambda kernel, x, y: kernel(x, y, 1 + kernel.explain(x, y, 2).programs)),
        (
            lambda: tw.autotune([{"num_warps": 1}, {"num_warps": 2}], progress=False)(fresh()),
            lambda kernel, x, y: kernel(x, y, 2),
        ),
        (lambda: None, lambda _, x, y: fresh()(x, y, 2)),
    ],
    ids=["bare", "configured", "explained", "tuned", "defined inside"],
)
def test_a_first_call_under_torch_compile(device, make, call):
    def function(x):
        y = torch.empty_like(x)
        call(kernel, x + 1, y)
        return y + 1

    torch.compiler.reset()
    kernel, graphs = make(), []
    compiled = torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)
    for _ in "cold", "warm":
        assert compiled(torch.ones(3, device=device)).tolist() == pytest.approx([5] * 3)
    assert graphs


def test_an_operation_under_torch_compile(device):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: ops.cumsum(ops.matmul(x + 1, x.T)) + 1, backend="eager")
    for rows in 3, 5:
        x = torch.ones(rows, 2, device=device)
        torch.testing.assert_close(compiled(x), ((x + 1) @ x.T).cumsum(1) + 1)


@pytest.mark.parametrize("as_out", [np.asarray, torch.from_numpy])
def test_matmul_finds_an_overlap_between_storages(as_out):
    memory = np.random.default_rng(0).integers(-1, 2, (131, 130)).astype("float16")
    expected, a = memory[:-1].astype(float) @ memory[:-1], torch.from_numpy(memory[:-1])
    ops.matmul(a, a, out=as_out(memory[1:]))
    np.testing.assert_array_equal(memory[1:], expected)


def define_from_manual(folder, monkeypatch):
    section = MANUAL.read_text().partition("### Gradients")[2]
    (folder / "manual_example.py").write_text(re.search(r"(?s)```python\n(.*?)```", section)[1])
    monkeypatch.syspath_prepend(folder)
    return importlib.import_module("manual_example").Softplus.apply


def define_custom_op(*_):
    @torch.library.custom_op("example::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        y = x.new_empty(x.shape)
        affine(x.reshape(-1), y.view(-1), 2)
        return y

    double.register_fake(lambda x: x.new_empty(x.shape))
    double.register_autograd(lambda _, grad: 2 * grad)
    torch.library.opcheck(double, (torch.ones(3, 2).T.requires_grad_(),))
    return lambda x: torch.nn.functional.softplus(double(x) / 2)


@pytest.mark.parametrize("define", [define_from_manual, define_custom_op])
@pytest.mark.filterwarnings("error:argument .* requires grad")
def test_a_kernel_with_a_gradient(device, tmp_path, monkeypatch, define):
    softplus = define(tmp_path, monkeypatch)
    x = torch.linspace(-3, 3, 300, device=device).reshape(20, 15).T.requires_grad_()
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(lambda x: softplus(2 * x).sum(), fullgraph=True, backend=backend)
    total, expected = compiled(x), torch.nn.functional.softplus(2 * x).sum()
    torch.testing.assert_close(total, expected)
    torch.testing.assert_close(torch.autograd.grad(total, x), torch.autograd.grad(expected, x))


@pytest.mark.gpu
def test_a_tensor_on_another_device():
    for x in torch.ones(4), torch.ones(4).pin_memory(), np.ones(4, "float32"):
        with pytest.raises(tw.LaunchError, match=r"'x' is on the CPU and 'y' is on (cuda|rocm):0"):
            affine(x, torch.empty(4, device="cuda"), 1)


@pytest.mark.gpu
@ROUTES
def test_the_current_stream(kind):
    x, y = (torch.zeros(1000, device="cuda").as_subclass(kind) for _ in range(2))
    affine(x, y, 1)
    x.fill_(0)  # Loading a module waits for the GPU, so every kernel runs once beforehand.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        x.fill_(5)
        affine(x, y, 2)
        x.fill_(7)
    tw.synchronize()
    assert (y == 10).all()


@pytest.mark.gpu
@pytest.mark.parametrize("warm", [True, False])
def test_graph_capture(warm):
    x, y = torch.zeros(2, 1000, dtype=torch.float64 if warm else torch.int16, device="cuda")
    if warm:
        affine(x, y, 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        affine(x, y, 2, 1)
        affine(y, x, 1)
    assert not y.any()
    for _ in range(3):
        graph.replay()
    assert (x == 7).all()


@pytest.mark.gpu
def test_a_capture_puts_tuning_off(capsys):
    tuned = tw.autotune([{"num_warps": 1}, {"num_warps": 2}])(affine)
    x, graph = torch.zeros(777, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tuned(x, x, 1, 1)
    graph.replay()
    assert "tuning" not in capsys.readouterr().err
    tuned(x, x, 1, 1)
    assert "chose" in capsys.readouterr().err and (x == 2).all()


@pytest.mark.gpu
def test_threads_with_streams_of_their_own():
    def work(number):
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.zeros(1000 + number, dtype=torch.int64, device="cuda")
            for _ in range(200):
                affine(x, x, 1, number)
            return bool((x == 200 * number).all())

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(16)))


@pytest.mark.gpu
def test_a_thread_that_has_never_used_the_gpu():
    x = torch.ones(10, device="cuda")
    affine(x, x, 2)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(affine, x, x, 3).result()
    assert (x == 6).all()


@pytest.mark.gpu
def test_cupy_on_its_current_stream():
    cupy = pytest.importorskip("cupy")
    x, y = cupy.arange(1000, dtype="float32"), cupy.zeros(1000, "float32")
    affine(x[::-1], y, 1)
    np.testing.assert_array_equal(y.get(), np.arange(1000)[::-1])

    x.fill(1)
    stream = cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        torch.cuda._sleep(DELAY)
        x.fill(5)
        affine(x[::-1], y, 2)
    tw.synchronize()
    assert (y.get() == 10).all()


@pytest.mark.gpu
@pytest.mark.parametrize("first", ["torch", "cupy"])
def test_a_launch_waits_for_the_other_librarys_stream(first):
    cupy = pytest.importorskip("cupy")
    tensor, array = torch.zeros(1000, device="cuda"), cupy.zeros(1000, "float32")

    @tw.kernel
    def take(y, x):
        for _ in tw.grid(1):
            y[0] = x[0]

    y, x = (tensor, array) if first == "torch" else (array, tensor)
    take(y, x)
    array.fill(0)
    tensor.fill_(0)
    torch.cuda.synchronize()
    ours, theirs = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
    with torch.cuda.stream(torch.cuda.ExternalStream(theirs.ptr) if first == "torch" else ours):
        torch.cuda._sleep(DELAY)
    with torch.cuda.stream(ours), theirs:
        (array.fill if first == "torch" else tensor.fill_)(5)
        take(y, x)
    tw.synchronize()
    assert float(y[0]) == 5
