"""Dense arrays and grids past 2^32, which only a GPU can get through. The largest takes 21 GB."""

import demo
import pytest
from gpu import _sized_kernels as kernels

import tilewright as tw

pytestmark = [pytest.mark.gpu, pytest.mark.targets("sm_90a", any=True)]


@pytest.fixture
def torch(target):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    yield torch
    torch.cuda.empty_cache()


def random(torch, *shape, dtype):
    """Whole numbers, which every dtype here holds exactly."""
    return torch.empty(shape, dtype=dtype, device="cuda").random_(-4, 5)


def row_slices(array):
    """Small parts, so that the reference has no large size of its own to get right."""
    return [slice(start, start + 2_048) for start in range(0, len(array), 2_048)]


def test_cast(torch):
    x = random(torch, 40_960, 128_256, dtype=torch.bfloat16)
    y = torch.full(x.shape, torch.nan, dtype=torch.float16, device="cuda")
    assert kernels.copy.explain(x, y).index_bits == 64
    kernels.copy(x, y)
    assert all(torch.equal(y[rows], x[rows].half()) for rows in row_slices(x))


@pytest.mark.parametrize("operand", ["a", "b"])
def test_matmul(torch, operand):
    tall, short = (random(torch, rows, 8_192, dtype=torch.bfloat16) for rows in (270_000, 264))
    c = torch.full((270_000, 264), torch.nan, device="cuda")
    arguments = (tall, short.T, c) if operand == "a" else (short, tall.T, c.T)
    demo.load("matmul", "py")(*arguments)
    assert all(torch.equal(c[rows], tall[rows].float() @ short.float().T) for rows in row_slices(c))


def test_gather(torch):
    table = torch.empty((17_000_000, 264), dtype=torch.int8, device="cuda").random_(-128, 128)
    assert table.nbytes > 2**32
    ids = torch.randint(len(table), (100_003,), dtype=torch.int32, device="cuda")
    ids[0], ids[-1] = 0, len(table) - 1
    out = torch.zeros((len(ids), 264), dtype=torch.int8, device="cuda")
    kernels.gather(table, ids, out)
    assert torch.equal(out, table[ids.long()])


def test_each_of_four_billion_programs_runs_once(torch):
    @tw.kernel(num_warps=1)
    def visit(words):
        for i, j in tw.grid(words.shape[0], words.shape[1] * 4):
            tw.atomic_add(words, (i, j // 4), 1 << j % 4 * 8, order="relaxed")

    words = torch.zeros((65_537, 16_385), dtype=torch.int32, device="cuda")
    launch = visit.explain(words)
    assert launch.programs > 2**32 and launch.strided
    visit(words)
    assert all((words[rows] == 0x01010101).all() for rows in row_slices(words))


def test_a_backward_pass(torch):
    """The logits and their gradient each have more than 2^31 elements."""
    x, weight = (
        (random(torch, rows, 64, dtype=torch.bfloat16) / 8).requires_grad_()
        for rows in (17_000, 128_256)
    )
    labels = torch.randint(len(weight), (len(x),), device="cuda")
    logits = tw.ops.matmul(x, weight.T)
    assert logits.numel() > 2**31
    loss = tw.ops.cross_entropy(logits, labels, reduction="sum")
    ours = loss, *torch.autograd.grad(loss, (x, weight))

    wide, total = [each.detach().float().requires_grad_() for each in (x, weight)], 0
    for rows in row_slices(x):
        part = torch.nn.functional.cross_entropy(
            wide[0][rows] @ wide[1].T, labels[rows], reduction="sum"
        )
        part.backward()
        total += part.detach()
    torch.testing.assert_close(ours[0], total, rtol=1e-3, atol=0)
    for actual, each in zip(ours[1:], wide, strict=True):
        torch.testing.assert_close(actual.float(), each.grad, rtol=2e-2, atol=2e-2)
