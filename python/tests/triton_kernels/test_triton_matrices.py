"""Products on flat pointers, which TMA takes over only where that changes no element."""

import random

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

B = tl.constexpr(64)


@triton.jit
def product(a, b, c, M, N, K, a0, am, bk, cm, batch, FORM: tl.constexpr):
    m = tl.program_id(0) * B + tl.arange(0, B)[:, None]
    n = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    k = tl.arange(0, B)
    a += a0 + tl.program_id(2) * batch + (m % M if FORM == "wrapped" else m) * am + k[None, :]
    b += k[:, None] * bk + n
    total = tl.zeros((B, B), tl.float32)
    for done in range(0, K, B):
        mask = k[None, :] < K - done
        if FORM == "masked":
            mask &= m < M
        left = tl.load(a) if FORM == "bare" else tl.load(a, mask, 0)
        total += tl.dot(left, tl.load(b, (k[:, None] + done < K) & (n < N), 0))
        a += B
        b += B * bk
    tl.store(c + (tl.program_id(2) * M + m) * cm + n, total, (m < M) & (n < N))


def ints(device, *shape):
    return torch.randint(-3, 4, shape, device=device).half()


def read(storage, start, pitch, rows, columns):
    """Any element outside the storage is 0."""
    at = start + torch.arange(rows)[:, None] * pitch + torch.arange(columns)
    inside = (at >= 0) & (at < len(storage))
    return torch.where(inside, storage.cpu()[at.clamp(0, len(storage) - 1)], 0).float()


@pytest.mark.parametrize("form", ["masked", "wrapped", "bare"])
@pytest.mark.targets("sm_80", "sm_90a")
def test_pitches_origins_and_storages_that_end_early(device, target, form):
    rng = random.Random(0)

    def mostly(usual, *others):
        """About a third of the launches pass the guard."""
        return usual if rng.random() < 0.75 else rng.choice(others)

    for case in range(80):
        M, N, K = (rng.choice(sizes) for sizes in [(48, 80, 128), (16, 80), (48, 64, 144)])
        am, bk, cm = mostly(K, K + 16, 32), mostly(N, N + 32), mostly(N, N + 16)
        a0, batch = mostly(0, 16, -32), mostly(M * am, 0, 16, M * am + 32)
        a = ints(device, batch + (M - 1) * am + K + mostly(0, am, -K, -24, -5 * am))
        b = ints(device, K * bk - mostly(0, 8, 3 * bk))
        c = torch.full((2 * M * cm - mostly(0, 24, cm),), 7.0, device=device)
        product[triton.cdiv(M, 64), triton.cdiv(N, 64), 2](
            a, b, c, M, N, K, a0, am, bk, cm, batch, form
        )
        expected = torch.full((2, M, cm), 7.0)
        for z in range(2):
            expected[z, :, :N] = read(a, a0 + z * batch, am, M, K) @ read(b, 0, bk, K, N)
        assert torch.equal(c.cpu(), expected.flatten()[: len(c)]), f"case {case}"


@triton.jit
def described(a, b, c, M, N, K):
    if not isinstance(c, tl.tensor_descriptor):
        c = tl.make_tensor_descriptor(c, [M, N], [N, 1], [B, B])
    i, j = tl.program_id(0) * B, tl.program_id(1) * B
    total = tl.zeros((B, B), tl.float32)
    for k in range(0, K, B):
        total = tl.dot(a.load([i, k]), b.load([j, k]).T, total)
    c.store([i, j], total)


@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.targets("sm_80", "sm_90a")
def test_descriptors_of_views(device, target, on_host):
    a, b = ints(device, 110, 96)[3:103, 8:80], ints(device, 88, 72)
    c = torch.empty(100, 88, device=device)
    descriptors = [TensorDescriptor.from_tensor(x, [64, 64]) for x in (a, b, c)]
    described[2, 2](*descriptors[:2], descriptors[2] if on_host else c, 100, 88, 72)
    assert torch.equal(c, a.float() @ b.float().T)


@pytest.mark.skipif(triton.__version__ >= "3.8", reason="block pointers are gone")
def test_block_pointers(device):
    @triton.jit
    def transpose(x, out, rows, columns):
        source = tl.make_block_ptr(x, (rows, columns), (columns, 1), (0, 0), (32, 32), (1, 0))
        to = tl.make_block_ptr(out, (rows, 64), (1, rows), (0, 0), (32, 32), (0, 1))
        for _ in range(2):
            tile = tl.load(source, boundary_check=(0, 1), padding_option="nan")
            tl.store(to, tile, boundary_check=(0,))
            source, to = tl.advance(source, (0, 32)), tl.advance(to, (0, 32))

    x, out = ints(device, 20, 50), torch.zeros(64, 20, dtype=torch.half, device=device)
    transpose[(1,)](x, out, 20, 50)
    assert torch.equal(out[:50], x.T) and out[50:].isnan().all()
