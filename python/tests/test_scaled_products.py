"""Products with block scales, in hardware and in software, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from test_products import check, product, whole
from test_tensor_memory import assemble

import tilewright as tw
from tilewright import ops
from tilewright.ops import _microscaled

POWER, FP4 = "float8_e8m0fnu", "float4_e2m1fn"
HARDWARE = "sm_100a", "sm_103a", "sm_120a"
# Each has its operands' dtypes, its scales' dtype, and the run of one scale.
FORMATS = {
    "mxfp8": ("float8_e4m3fn", "float8_e5m2", POWER, 32),
    "mxfp4": (FP4, FP4, POWER, 32),
    "nvfp4": (FP4, FP4, "float8_e4m3fn", 16),
    "mxfp8 by mxfp4": ("float8_e5m2", FP4, POWER, 32),
    "long runs": ("float8_e4m3fn", "float8_e4m3fn", POWER, 64),
}


def numbers(x, rows, step, depth):
    if x.dtype == tw.uint8:
        return tw.unpack(x[rows, tw.span(step * depth // 2, depth // 2)], tw.float4_e2m1fn)
    return x[rows, tw.span(step * depth, depth)]


@tw.kernel
def scaled(a, sa, b, sb, c, steps, TILE: tw.Const, RUN: tw.Const):
    rows, columns, depth = TILE
    for i, j in tw.grid(tw.cdiv(c.shape[0], rows), tw.cdiv(c.shape[1], columns)):
        m, n = tw.span(i * rows, rows), tw.span(j * columns, columns)
        acc = tw.zeros((rows, columns), tw.float32)
        for step in range(steps):
            s = tw.span(step * depth // RUN, depth // RUN)
            left, right = numbers(a, m, step, depth), numbers(b, n, step, depth)
            acc = tw.scaled_dot(left, None if sa is None else sa[m, s], right.T, sb[n, s].T, acc)
        c[m, n] = acc


def make_operand(rows, depth, dtype, kind, length, seed):
    """What is stored, the scales, and the values that those stand for. All lie along k."""
    random = np.random.default_rng(seed)
    stored = values = whole((rows, depth), "float32", seed).astype(dtype)
    if dtype == FP4:
        codes = random.integers(16, size=(rows, depth), dtype="uint8")
        values, stored = codes.view(ml_dtypes.float4_e2m1fn), codes[:, ::2] | codes[:, 1::2] << 4
    if kind is None:
        return stored, None, values
    choices = [0.5, 1, 2, 4] if kind == POWER else [0, 0.5, 1.5, 1.75]
    scales = random.choice(choices, (rows, -(-depth // length)))
    return stored, scales.astype(kind), values.astype("f8") * scales.repeat(length, 1)[:, :depth]


def multiply(run, target, form, tile, scales_a=True, **options):
    left, right, kind, length = form
    m, n, k = tile[0] + 9, tile[1] + 5, 3 * tile[2] - length
    a, sa, x = make_operand(m, k, left, kind if scales_a else None, length, 0)
    b, sb, y = make_operand(n, k, right, kind, length, 1)
    c = np.ones((m, n), "float32")
    run(scaled, a, sa, b, sb, c, 3, tile, length, **options)
    check(c, product(x, y.T))
    return assemble(scaled, a, sa, b, sb, c, 3, tile, length, target=target, **options)


@pytest.mark.targets(*HARDWARE, "sm_90a", "gfx942", any=True)
@pytest.mark.parametrize("name", FORMATS)
def test_formats(run, target, name):
    text = multiply(run, target, FORMATS[name], (128, 32, 128))
    assert ("block_scale" if target in HARDWARE else "scaled first, to bf16") in text


@pytest.mark.targets("sm_100a", "sm_120a")
@pytest.mark.parametrize("name", ["mxfp8", "mxfp4", "nvfp4"])
@pytest.mark.parametrize(
    "tile, options",
    [
        ((128, 16, 64), {"num_warps": 4}),
        ((128, 256, 64), {}),
        ((256, 64, 256), {"num_stages": 2}),
        ((256, 128, 64), {"num_ctas": 2}),
        ((96, 80, 64), {"num_stages": 1}),
    ],
)
def test_shapes_of_tiles(run, target, name, tile, options):
    assert "block_scale" in multiply(run, target, FORMATS[name], tile, **options)


@pytest.mark.targets("sm_100a")
def test_it_says_why_no_instruction_applies_the_scales(run, target):
    assert "the tile is too small" in multiply(run, target, FORMATS["mxfp4"], (64, 16, 64))
    assert "a power of two" in multiply(run, target, FORMATS["mxfp8"], (128, 16, 96))
    assert "block_scale" in multiply(run, target, FORMATS["mxfp8"], (128, 16, 32), scales_a=False)


@pytest.mark.parametrize(
    "form, scales_a, wide",
    [
        (("bfloat16", FP4, POWER, 32), False, "bf16"),
        (("float16", FP4, POWER, 32), False, "tf32"),
        (("int8", "float8_e4m3fn", "float16", 3), True, "f32"),
    ],
)
def test_other_types_are_scaled_in_one_that_loses_nothing(run, target, form, scales_a, wide):
    assert f"scaled first, to {wide}" in multiply(run, target, form, (16, 16, 96), scales_a)


@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize(
    "form, tile, scales_a",
    [
        (("bfloat16", FP4, POWER, 32), (16, 64, 128), False),
        (("float8_e4m3fn", FP4, "float8_e4m3fn", 16), (8, 128, 32), True),
        ((FP4, "float8_e5m2", POWER, 32), (96, 24, 256), True),
        ((FP4, "float8_e5m2", POWER, 4), (64, 16, 64), True),
    ],
)
def test_fp4_weights_on_either_side_of_a_few_rows(run, target, form, tile, scales_a):
    text = multiply(run, target, form, tile, scales_a)
    assert ("in another order along k" in text) == (form[3] >= 8)


@pytest.mark.targets("sm_90a", "sm_100a", "sm_120a", "gfx942", any=True)
@pytest.mark.parametrize("name", ["mxfp4", "nvfp4"])
def test_every_scale(run, target, name):
    """An instruction's e4m3 scale has no sign, and the loss of one must show."""
    _, _, kind, length = FORMATS[name]
    a, b = np.zeros((256, 32), "uint8"), np.zeros((16, 32), "uint8")
    a[:, 0], b[:, 0] = 0x02, 0x0A
    sa, sb = np.ones((256, 64 // length), kind), np.ones((16, 64 // length), kind)
    sa.view("uint8")[:, 0] = np.maximum(np.arange(256), kind == POWER)
    c = np.zeros((256, 16), "float32")
    run(scaled, a, sa, b, sb, c, 1, (128, 16, 64), length)
    expected = -sa[:, 0].astype("float32")
    if target in HARDWARE:
        expected[expected > 0] = np.nan
    np.testing.assert_array_equal(c[:, 3], expected)


@pytest.mark.targets("sm_100a")
@pytest.mark.parametrize("name", ["mxfp8", "nvfp4"])
def test_buffers_of_other_ops_may_leave_no_room(run, target, name):
    left, right, kind, length = FORMATS[name]

    @tw.kernel
    def kernel(a, sa, b, sb, order, c):
        for _ in tw.grid(1):
            m, s = tw.span(0, 128), tw.span(0, 128 // length)
            sums = tw.scaled_dot(
                numbers(a, m, 0, 128), sa[m, s], numbers(b, m, 0, 128).T, sb[m, s].T
            )
            for _ in (0, 1, 2, 3, 4, 5):
                sums = tw.take_along_axis(sums, order[m][:, None], 0)
            c[m, m] = sums

    a, sa, x = make_operand(128, 128, left, kind, length, 0)
    b, sb, y = make_operand(128, 128, right, kind, length, 1)
    arguments = a, sa, b, sb, np.roll(np.arange(128), 1), np.zeros((128, 128), "float32")
    run(kernel, *arguments)
    check(arguments[-1], np.roll(product(x, y.T), 6, 0))
    assert "do not fit side by side" in str(kernel.options(target=target).explain(*arguments))


def test_a_batch_with_scales_that_broadcast(run):
    @tw.kernel
    def kernel(a, b, scales, c):
        for _ in tw.grid(1):
            z, m, k = tw.span(0, 3), tw.span(0, 16), tw.span(0, 32)
            c[z, m, m] = tw.scaled_dot(a[z, m, k], None, b[k, m], scales[tw.span(0, 2)][:, None], 1)

    a, b, c = whole((3, 16, 32), "f2"), whole((32, 16), "f4", 1), np.zeros((3, 16, 16), "f4")
    run(kernel, a, b, np.array([2, -3], "f4"), c)
    check(c, 1 + product(a, b * np.repeat([2, -3], 16)[:, None]))


@pytest.mark.parametrize(
    "a, scale, message",
    [
        (
            ((16, 64), tw.float16),
            ((16, 3), tw.float32),
            "a_scale must have the shape \\(m, runs\\), where",
        ),
        (((16, 64), tw.float16), ((2, 16), tw.float32), "a_scale must broadcast to \\(16, 16\\)"),
        (((16, 64), tw.float16), ((16, 2), tw.uint8), "use .view\\(tw.float8_e8m0fnu\\)"),
        (
            ((16, 64), tw.float64),
            ((16, 2), tw.float32),
            "floats of up to 32 bits, but a is float64",
        ),
        (((16, 32), tw.float16), ((16, 2), tw.float32), "scaled_dot needs matrices of shapes"),
    ],
)
def test_wrong_uses(a, scale, message):
    @tw.kernel
    def kernel(c):
        for _ in tw.grid(1):
            b = tw.zeros((64, 16), tw.float16)
            c[tw.span(0, 16), tw.span(0, 16)] = tw.scaled_dot(
                tw.zeros(*a), tw.zeros(*scale), b, None
            )

    with pytest.raises(tw.CompileError, match=message):
        kernel(np.zeros((16, 16), "f4"))


@pytest.mark.simulator
@pytest.mark.targets("sm_90a", "sm_100a", "sm_120a", any=True)
@pytest.mark.parametrize(
    "form, scales_a, shape",
    [
        *((FORMATS[name], True, (150, 70, 200)) for name in ("mxfp8", "mxfp4", "nvfp4")),
        (("bfloat16", FP4, POWER, 32), False, (3, 70, 2100)),
        (FORMATS["nvfp4"], True, (1, 20, 64)),
        (FORMATS["mxfp8"], True, (5, 7, 0)),
    ],
)
def test_the_operation(ops_on_target, form, scales_a, shape):
    (left, right, kind, length), (m, n, k) = form, shape
    a, sa, x = make_operand(m, k, left, kind if scales_a else None, length, 0)
    b, sb, y = make_operand(n, k, right, kind, length, 1)
    check(ops.scaled_matmul(a, b.T, sa, sb.T), product(x, y.T).astype("float32"))


def test_the_operation_names_what_does_not_fit():
    a, sa, _ = make_operand(4, 64, FP4, POWER, 32, 0)
    with pytest.raises(ValueError, match=r"scale_b must have shape \(2, 4\), but has \(4, 2\)"):
        ops.scaled_matmul(a, a.T, sa, sa)
    with pytest.raises(ValueError, match="a holds 64 numbers along k, and b 32"):
        ops.scaled_matmul(a, a.T[:16], sa, sa.T)
    with pytest.raises(TypeError, match="scale_a must hold one of float8_e8m0fnu"):
        ops.scaled_matmul(a, a.T, sa.astype("float32"), sa.T)


@pytest.mark.targets("sm_90a", "sm_100a", "gfx942")
def test_a_split_with_more_scales_than_shared_memory_holds(run):
    steps = 2 * _microscaled.HELD_STEPS + 3
    a, _, x = make_operand(5, steps * 128 - 32, "bfloat16", None, 32, 0)
    b, sb, y = make_operand(70, steps * 128 - 32, FP4, POWER, 32, 1)
    c = np.ones((5, 70), "float32")
    run(_microscaled._few_rows, a, b, None, sb, c, steps, 16, 128, 2)
    check(c, product(x, y.T))
