"""Triton's language, against PyTorch and NumPy."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

import tilewright as tw
import tilewright.triton


def ints(device, *shape, dtype=torch.float32):
    return torch.randint(-3, 4, shape, device=device).to(dtype)


@triton.jit
def copy(x, out, start, step, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + i, tl.load(x + start + i * step, i < n, other=-7), i < n + 16)


@pytest.mark.parametrize(
    ("start", "step", "n"),
    [(0, 1, 1024), (16, 1, 992), (3, 1, 1001), (1500, -1, 1008), (-16, 2, 48)],
)
def test_masks_fills_and_strides(device, target, start, step, n):
    whole, out = ints(device, 2048, dtype=torch.half), torch.zeros(1024, device=device)
    copy[(2,)](whole[32:], out, start, step, n, 512)
    expected = torch.zeros_like(out)
    expected[n : n + 16] = -7
    expected[:n] = whole[32 + start + step * torch.arange(n)]
    assert torch.equal(out, expected)


@pytest.mark.parametrize("length", [96, 99])
def test_a_stray_read_gives_zero_and_not_the_fill(device, length):
    x, out = torch.ones(length, device=device), torch.empty(256, device=device)
    copy[(1,)](x, out, -16, 1, 240, 256)
    assert out.tolist() == [0] * 16 + [1] * length + [0] * (224 - length) + [-7] * 16


def test_a_grid_may_be_empty_or_have_axes_that_the_kernel_ignores(device):
    @triton.jit
    def count(out):
        tl.atomic_add(out + tl.program_id(0), 1)

    out = torch.zeros(2, dtype=torch.int32, device=device)
    for grid in [(2,), (1, 3, 5), (2, 0), (0,)]:
        count[grid](out)
    assert out.tolist() == [16, 1]


@triton.jit
def clamp_sign(x):
    if x < 0:
        return x * 0 - 1
    if x > 0:
        return x * 0 + 1
    return x


def test_calls_early_returns_and_loops(device, target):
    @triton.jit
    def walk(x, out, n):
        p = tl.program_id(0)
        if p == 2:
            return
        total = 0
        for k in range(n - 1, p, -2):
            total += clamp_sign(tl.load(x + k)) * k
        while total > 5:
            total -= 3
        tl.store(out + p, total)

    x = ints(device, 40, dtype=torch.int32)
    out = torch.full((4,), 99, dtype=torch.int32, device=device)
    walk[(4,)](x, out, 40)
    totals = [sum(int(x[k].sign()) * k for k in range(39, p, -2)) for p in range(4)]
    expected = [total if total <= 5 else 3 + total % 3 for total in totals]
    assert out.tolist() == [*expected[:2], 99, expected[3]]


def test_offsets_that_a_loop_carries(device, target):
    @triton.jit
    def sums(x, out, pitch, rows):
        at, total = tl.arange(0, 64), tl.zeros((64,), tl.float32)
        for _ in range(rows):
            total += tl.load(x + at)
            at += 2 * pitch
        tl.store(out + tl.arange(0, 64), total + at)

    x, out = ints(device, 10, 80), torch.empty(64, device=device)
    sums[(1,)](x, out, 80, 5)
    assert torch.equal(out, x[::2, :64].sum(0) + torch.arange(800, 864, device=device))


def test_an_overflow_is_exact_in_an_address_and_wraps_in_data(device):
    @triton.jit
    def far(x, out, pitch):
        at = tl.arange(0, 4) * pitch
        tl.store(out + tl.arange(0, 4), at + tl.load(x + at))

    x = torch.empty((3 << 30) + 1, dtype=torch.int8, device=device)
    x[:: 1 << 30] = torch.arange(1, 5)
    out = torch.empty(4, dtype=torch.int64, device=device)
    far[(1,)](x, out, 1 << 30)
    assert out.tolist() == [1, 2**30 + 2, -(2**31) + 3, -(2**30) + 4]
    tw.triton.enable(check=True)
    with pytest.raises((tw.LaunchError, tw.SimulationError), match=r"(?s)overflowed.*x \+ at"):
        far[(1,)](x, out, 1 << 30)


def test_a_hash_wraps_even_in_an_address(device):
    @triton.jit
    def look_up(keys, table, out):
        i = tl.arange(0, 64)
        tl.store(out + i, tl.load(table + 100 + tl.load(keys + i) * 1103515245 % 100))

    keys, table = np.arange(64, dtype="int32") * 977, torch.arange(200, device=device)
    out = torch.empty(64, dtype=torch.int64, device=device)
    look_up[(1,)](torch.tensor(keys, device=device), table, out)
    assert out.tolist() == (100 + np.fmod(keys * 1103515245, 100)).tolist()


@pytest.mark.parametrize("sanitize", [True, False])
def test_masks_and_data_that_are_meant_to_wrap(device, sanitize):
    @triton.jit
    def wrap(out, seed, table, n):
        i = tl.arange(0, 16)
        tl.store(out + i, 1, tl.core.mul(i + 2**15 - 8, 65536, sanitize_overflow=False) < 0)
        unsigned = (i + 2**30).to(tl.uint32)
        tl.store(out + 16 + i, 1, unsigned + unsigned == 0x80000000)
        tl.store(out + 32 + i, tl.load(table + tl.abs((i + seed) * 40503 * 31337) % n))
        h = i + seed
        for _ in range(9):
            tl.store(out + 48 + i, tl.where(h < 0, -h, h))
            h = h * 31 + 7

    out = torch.zeros(4, 16, dtype=torch.int32, device=device)
    wrap[(1,)](out, 77, torch.arange(1000, device=device), 1000, sanitize_overflow=sanitize)
    i = h = np.arange(77, 93, dtype="int32")
    for _ in range(8):
        h = h * 31 + 7
    expected = [np.arange(16) >= 8, np.arange(16) == 0, abs(i * 40503 * 31337) % 1000, abs(h)]
    assert out.tolist() == np.array(expected).tolist()


def test_a_large_odd_stride_is_no_hash(device):
    @triton.jit
    def fill(out, n):
        at = (tl.program_id(0) + 4096) * 1000001 + tl.arange(0, 16)
        tl.store(out + at, 1, at < n)
        tl.store(out + tl.arange(0, 16), 2, at >= n)

    out = torch.zeros(16, device=device)
    fill[(1,)](out, 100)
    assert out.tolist() == [2] * 16


def test_pointers_that_are_chosen_retyped_and_stored(device):
    @triton.jit
    def mix(a, b, halves, addresses):
        i = tl.arange(0, 16)
        chosen = tl.where(i % 2 == 0, a + i, b + i)
        tl.store(halves + i, tl.load(chosen.to(tl.pointer_type(tl.int16)) + 1))
        odd = (chosen.to(tl.int64) + 1).to(tl.pointer_type(tl.float32))
        tl.store(addresses + i, (odd + 1).to(tl.int64))

    a, b = (torch.randint(1 << 30, (17,), dtype=torch.int32, device=device)[1:] for _ in range(2))
    halves, addresses = (
        torch.empty(16, dtype=t, device=device) for t in (torch.int16, torch.int64)
    )
    mix[(1,)](a, b, halves, addresses)
    assert halves.tolist() == [int((a, b)[i % 2][i]) >> 16 for i in range(16)]
    assert addresses.tolist() == [(a, b)[i % 2][i:].data_ptr() + 5 for i in range(16)]


def test_tuples_none_and_scalars_of_each_kind(device):
    @triton.jit
    def total(out, pair, absent, small: tl.uint8, large, flag, real):
        tl.static_assert(absent is None)
        tl.store(out, tl.load(pair[0]) + pair[1][0] + small + flag.to(tl.float64) + real)
        tl.store(out + 1, (large >> 60).to(tl.float64))

    out = torch.zeros(2, dtype=torch.float64, device=device)
    total[(1,)](out, (torch.ones(1, device=device), (-20, 1)), None, 200, 2**63, True, 0.5)
    assert out.tolist() == [182.5, 8]
    with pytest.raises(OverflowError, match="300 does not fit"):
        total[(1,)](out, (out, (-20, 1)), None, 300, 2**63, True, 0.5)


def test_folds_and_shapes(device, target):
    @triton.jit
    def various(x, out):
        i = tl.arange(0, 8)[:, None] * 32 + tl.arange(0, 32)[None, :]
        tile = tl.load(x + i)
        even, odd = tl.split(tl.reshape(tile, (8, 16, 2)))
        tl.store(out + i, tl.interleave(odd, even))
        tl.store(out + 256 + i, tl.cumsum(tile, 1, reverse=True))
        tl.store(out + 512 + i, tl.sort(tile))
        tl.store(out + 768 + i, tl.gather(tile, (i * 5) % 8, 0))
        tl.store(out + 1024 + i, tl.argmax(tl.trans(tile), 0)[:, None] + tile * 0)

    x, out = ints(device, 8, 32), torch.empty(5, 8, 32, device=device)
    various[(1,)](x, out)
    rows = torch.arange(256, device=device).view(8, 32) * 5 % 8
    expected = [x.view(8, 16, 2).flip(2).view(8, 32), x.flip(1).cumsum(1).flip(1), x.sort()[0]]
    expected += [x.gather(0, rows), x.argmax(1, keepdim=True).expand(8, 32)]
    assert torch.equal(out, torch.stack(expected))


def test_functions(device):
    @triton.jit
    def various(x, out):
        i = tl.arange(0, 64)
        v = tl.load(x + i)
        tl.store(out + i, tl.exp(-50 * v))
        tl.store(out + 64 + i, v / (v * 1e38))
        tl.store(out + 128 + i, libdevice.pow(v, v) + libdevice.tanh(v))
        tl.store(out + 192 + i, v.to(tl.bfloat16, fp_downcast_rounding="rtz"))

    x, out = torch.linspace(0.1, 1.8, 64, device=device), torch.empty(4, 64, device=device)
    various[(1,)](x, out)
    wide, cut = x.double(), (x.view(torch.int32) & -65536).view(torch.float32)
    expected = [(-50 * wide).exp(), wide / (wide * 1e38), wide**wide + wide.tanh(), cut]
    torch.testing.assert_close(out.double(), torch.stack(expected), rtol=2e-5, atol=0)


@triton.jit
def with_assembly(x, out):
    i = tl.arange(0, 512)
    flipped = tl.inline_asm_elementwise(
        "xor.b32 $0, $1, 0x01010101;", "=r, r", [tl.load(x + i)], tl.int8, True, 4
    )
    tl.store(out + i, flipped + libdevice.brev(i << 25).to(tl.int8))


@pytest.mark.gpu
def test_assembly_and_a_function_of_libdevice_alone(device):
    x, out = ints(device, 512, dtype=torch.int8), torch.empty(512, dtype=torch.int8, device=device)
    with_assembly[(1,)](x, out)
    reversed_bits = torch.tensor([int(f"{i % 128:07b}"[::-1], 2) for i in range(512)])
    assert torch.equal(out, (x ^ 1) + reversed_bits.to(out))


@pytest.mark.simulator
def test_the_simulator_says_that_it_has_no_assembly(device):
    x = torch.zeros(512, dtype=torch.int8)
    with pytest.raises(tw.SimulationError, match=r"(?s)no model of this 'asm'.*test_triton_lang"):
        with_assembly[(1,)](x, x.clone())


def test_a_lock_orders_programs(device):
    @triton.jit
    def add(lock, total):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        i = tl.arange(0, 256)
        tl.store(total + i, tl.load(total + i) + tl.program_id(0))
        tl.atomic_xchg(lock, 0)

    tw.triton.enable(check=True)
    lock, total = (torch.zeros(n, dtype=torch.int32, device=device) for n in (1, 256))
    add[(40,)](lock, total)
    assert total.tolist() == [780] * 256


@pytest.mark.simulator
def test_a_race_is_reported_at_its_line(device):
    @triton.jit
    def add(total):
        tl.store(total, tl.load(total) + 1)

    tw.triton.enable(check=True)
    with pytest.raises(tw.SimulationError, match=r"(?s)race.*tl.load\(total\) \+ 1"):
        add[(100,)](torch.zeros(1))
