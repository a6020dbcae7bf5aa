"""What sets the chips apart: their routes to the matrix units, and what those units lose."""

import re

import numpy as np
import pytest
from test_products import check, matmul, matrix, notes, product

import tilewright as tw
from tilewright._native import CHIPS, TARGETS
from tilewright.ops._attention import _attention

every_chip = pytest.mark.targets(*TARGETS)
blackwell = pytest.mark.targets("sm_100", "sm_120")


def assembly(kernel, *args, **options):
    return kernel.options(**options).compile(*args).text("asm")


@every_chip
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "int8", "uint8"])
def test_the_matrix_unit_takes_each_narrow_type(run, target, dtype):
    a, b = matrix(70, 150, dtype), matrix(150, 41, dtype, "F", 1)
    arguments = a, b, np.zeros((70, 41), "float32"), 64, 32, 64
    run(matmul, *arguments)
    check(arguments[2], product(a, b))
    assert re.search(
        r"uses (mma.sync|wgmma|tcgen05|mfma|wmma)", notes(matmul, *arguments, target=target)
    )


@every_chip
def test_the_smallest_8_bit_floats_are_not_flushed(run):
    a = np.resize(np.arange(8, dtype="uint8"), (32, 32)).view("float8_e5m2")
    b, c = np.eye(32).astype(a.dtype), np.zeros((32, 32), "float32")
    run(matmul, a, b, c, 32, 32, 32, num_warps=1)
    check(c, product(a, b))


@pytest.mark.simulator
@pytest.mark.targets("gfx90a", "gfx942")
def test_cdna2_alone_flushes_subnormal_halves(run, target):
    a, c = np.full((16, 16), 2.0**-15, "float16"), np.ones((16, 16), "float32")
    run(matmul, a, np.eye(16, dtype="float16"), c, 16, 16, 16, num_warps=1)
    assert (c == (0 if target == "gfx90a" else 2.0**-15)).all()


@pytest.mark.targets("sm_89", "sm_90a", "sm_100", "sm_120")
@pytest.mark.parametrize("depth", [32, 256])
def test_small_fp8_products_count_beside_a_large_sum(run, target, depth):
    """The first product is 2^16, to which a narrow accumulator cannot add ones."""
    a, b = np.zeros((2, 64, 512), "float8_e4m3fn")
    a[:, 0] = b[:, 0] = 256
    a[:, 128::32] = b[:, 128::32] = 1
    arguments = a, b.T, np.zeros((64, 64), "float32"), 64, 64, depth
    run(matmul, *arguments)
    assert (arguments[2] == 2**16 + 12).all()
    assert re.search(r"mma\S*\.e4m3\.e4m3", assembly(matmul, *arguments, target=target))


@tw.kernel
def tf32_product(a, b, c, ROUTE: tw.Const):
    for _ in tw.grid(1):
        n, acc = tw.span(0, 64), tw.zeros((64, 64), tw.float32)
        for k0 in range(0, a.shape[1], 32):
            left, right = a[n, tw.span(k0, 32)], b[tw.span(k0, 32), n]
            if ROUTE == "computed":
                left, right = -left, -right
            if ROUTE == "buffer":
                buffer, k = tw.shared((32, 64), tw.float32), tw.span(0, 32)
                buffer[k, n] = right
                right = buffer[k, n]
            acc = tw.dot(left, right, acc, precision="tf32")
        c[n, n] = acc


def expect_tf32(target, x):
    """The nearest number of 11 bits, with ties away from zero, where the chip has the format."""
    if all(kind != "tf32" for kind, *_ in CHIPS[target].matrix_instructions):
        return x
    fraction, exponent = np.frexp(x.astype("float64"))
    return np.ldexp(np.copysign(np.floor(abs(fraction) * 2048 + 0.5), x), exponent - 11)


@pytest.mark.targets("sm_80", "sm_90a", "sm_120", "gfx942", "gfx950", any=True)
@pytest.mark.parametrize("route", ["loaded", "computed", "buffer"])
@pytest.mark.parametrize("order", "CF")
def test_tf32_operands_are_rounded_to_nearest(run, target, route, order):
    x = np.random.default_rng(0).standard_normal((64, 64), "float32")
    x[0, :4] = 1 + 2.0**-11, -1 - 2.0**-11, 1 + 2.0**-11 - 2.0**-23, 2 - 2.0**-23
    for a, b in (x, np.eye(64, dtype="float32")), (np.eye(64, dtype="float32"), x):
        c = np.zeros_like(x)
        run(tf32_product, a, np.asarray(b, order=order), c, route)
        check(c, expect_tf32(target, x))


@pytest.mark.targets("sm_80", "sm_90a", "gfx942")
def test_rounding_to_tf32_keeps_infinities_and_every_nan(run):
    a, b, c = np.zeros((64, 32), "float32"), np.ones((32, 64), "float32"), np.zeros((64, 64), "f4")
    a.view("uint32")[:5, 0] = 0x7F800000, 0xFF800000, 0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF
    run(tf32_product, a, b, c, "loaded")
    np.testing.assert_array_equal(c[:6, 0], [np.inf, -np.inf, np.nan, np.nan, np.nan, 0])


@blackwell
@pytest.mark.parametrize("warps, ctas", [(4, 1), (8, 1), (4, 2), (4, 16)])
def test_bulk_copies_feed_the_products_of_single_warps(run, target, warps, ctas):
    a, b = matrix(270, 113, "float16"), matrix(113, 140, "float16", seed=1)
    arguments = a, b, matrix(270, 140, "float16", seed=2), 128, 128, 32
    options = {"num_warps": warps, "num_ctas": ctas, "max_grid": ctas}
    run(matmul, *arguments, **options)
    check(arguments[2], product(a, b))

    text = assembly(matmul, *arguments, target=target, **options)
    space = "cta" if target == "sm_120" else "cluster"
    assert f"cp.async.bulk.tensor.2d.shared::{space}.global" in text and "mma.sync" in text
    assert not re.search("setmaxnreg|multicast", text)


@blackwell
def test_no_producer_takes_registers_that_the_accumulators_need(run, target):
    a, b = matrix(130, 70, "float16"), matrix(70, 260, "float16", seed=1)
    arguments = a, b, np.zeros((130, 260), "float32"), 128, 256, 32
    run(matmul, *arguments)
    check(arguments[2], product(a, b))
    assert "asynchronous copies" in notes(matmul, *arguments, target=target)


@blackwell
def test_no_producer_takes_registers_that_a_second_sum_needs(target):
    q = np.zeros((1, 1, 256, 128), "float16")
    arguments = q, q, q, q.copy(), 1.0, False, 128, 64, 128, 128
    assert "asynchronous copies" in notes(_attention, *arguments, target=target)


@tw.kernel
def centre(x, y):
    for i in tw.grid(len(x)):
        at = i, tw.span(0, 4096)
        y[at] = x[at] - tw.sum(x[at])


@blackwell
@pytest.mark.parametrize("ctas", [8, 16])
def test_programs_within_and_beyond_the_largest_cluster(run, ctas):
    x, y = matrix(5, 4096, "float32"), np.zeros((5, 4096), "float32")
    run(centre, x, y, num_warps=1, num_ctas=ctas)
    check(y, x - x.sum(1, keepdims=True))


@pytest.mark.targets("sm_90a")
def test_the_last_arrival_of_a_cluster_follows_its_accesses_to_peers(target):
    """Reads take a fence, and arrivals at a peer's mbarriers a release."""
    x, half = matrix(256, 4096, "float32"), matrix(256, 256, "float16")
    for last, kernel, *args in (
        (["fence", "arrive.relaxed"], centre, x, x.copy()),
        (["arrive"], matmul, half, half, half.copy(), 256, 128, 64),
    ):
        text = assembly(kernel, *args, target=target, num_ctas=2)
        steps = re.findall(r"fence|ld.shared::cluster|(?<=cluster\.)arrive(?:\.relaxed)?", text)
        assert steps[-len(last) :] == last
