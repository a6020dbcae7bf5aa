"""How a call's arguments reach a kernel, and the messages for those that cannot."""

import collections
import math
import sys

import numpy as np
import pytest
from gpu_mirror import mirrored

import tilewright as tw
from tilewright import _frontend
from tilewright._arrays import CUDA, HOST, Strided
from tilewright._dtypes import MLIR_NAMES

pytestmark = pytest.mark.targets("sm_90a")


@tw.kernel
def copy(x, y):
    for i in tw.grid(x.shape[0]):
        y[i, tw.span(0, 8)] = x[i, tw.span(0, 8)]


@tw.kernel
def put(out, value):
    for _ in tw.grid(1):
        out[0] = value


@tw.kernel
def digits(out, a, /, b, c=3, *rest, d, e: tw.Const = 5):
    for _ in tw.grid(1):
        number = 0
        for digit in (a, b, c, *rest, d, e):
            number = number * 10 + digit
        out[0] = number


class Exported:
    """An array of a library that is known only through DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class ExportedBeforeVersions(Exported):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize(
    "args, keywords, expected",
    [
        ((1, 2), {"d": 4}, 12345),
        ((1,), {"e": 9, "d": 8, "c": 7, "b": 6}, 16789),
        ((1, 2, 9, 8, 7), {"d": 4}, 1298745),
    ],
)
def test_arguments_bind_as_in_python(args, keywords, expected):
    out = np.zeros(1, "int64")
    digits(out, *args, **keywords)
    assert out[0] == expected


@pytest.mark.parametrize(
    "args, keywords, message",
    [
        ((1,), {"d": 4}, "missing.*'b'"),
        ((1, 2), {}, "missing.*'d'"),
        ((1, 2), {"b": 2, "d": 4}, "multiple values.*'b'"),
        ((1, 2), {"d": 4, "f": 6}, "unexpected keyword.*'f'"),
        ((), {"a": 1, "b": 2, "d": 4}, "'a'"),
        ((1, 2), {"d": 4, "num_warps": 4}, r"\.options\(num_warps="),
    ],
)
def test_arguments_that_do_not_bind(args, keywords, message):
    with pytest.raises(tw.LaunchError, match=rf"digits\(out, a, /, b.*{message}") as error:
        digits(np.zeros(1, "int64"), *args, **keywords)
    assert isinstance(error.value, TypeError)


def test_too_many_arguments():
    with pytest.raises(tw.LaunchError, match=r"put\(out, value\): too many"):
        put(np.zeros(1), 1, 2)


def test_nests(run):
    @tw.kernel
    def gather(out, nest):
        (x, nothing), [scale, (y,)] = nest
        for _ in tw.grid(1):
            out[0] = x[0] + scale * y[0] + (100 if nothing is None else nothing)

    out, x, y = np.zeros(1, "int32"), np.array([1], "int8"), np.array([3], "int16")
    run(gather, out, ((x, None), [10, (y,)]))
    assert out[0] == 131
    run(gather, out, [collections.namedtuple("Pair", "x n")(x, 500), (20, [y])])
    assert out[0] == 561


def test_named_tuples_keep_their_fields(run):
    @tw.kernel
    def subtract(out, pair):
        for _ in tw.grid(1):
            out[0] = pair.left - pair.right

    out = np.zeros(1, "int32")
    for fields, expected in ("left right", 5), ("right left", -5):
        run(subtract, out, collections.namedtuple("Pair", fields)(7, 2))
        assert out[0] == expected


@pytest.mark.parametrize(
    "dtype, values",
    [
        ("int64", [-(2**63), 2**63 - 1, np.int8(-3), np.uint64(2**63 - 1), True, np.True_, False]),
        ("float64", [0.1, -math.inf, np.float32(0.5), np.float64(1e300), tw.bfloat16.type(3)]),
    ],
)
def test_scalars(run, dtype, values):
    out = np.zeros(1, dtype)
    for value in values:
        run(put, out, value)
        assert out[0] == value


@pytest.mark.parametrize("value", [2**63, -(2**63) - 1, np.uint64(2**63), 10**5000], ids=range(4))
def test_an_integer_out_of_range(value):
    with pytest.raises(tw.LaunchError, match="argument 'value' does not fit int64"):
        put(np.zeros(1, "int64"), value)


@pytest.mark.parametrize("value", ["relu", 1j, np.complex64(1), {1: 2}, tw.float32, math.sin])
def test_a_value_of_another_type(value):
    with pytest.raises(tw.LaunchError, match=r"argument 'value\[1\]\[0\]' has type .*tw\.Const"):
        put(np.zeros(1), (0, [value]))


def test_a_list_that_contains_itself():
    loop = []
    loop.append(loop)
    with pytest.raises(tw.LaunchError, match="'value' is nested too deeply"):
        put(np.zeros(1), loop)


def test_equal_constants_of_different_types_differ(monkeypatch):
    @tw.kernel
    def idle(value: tw.Const):
        for _ in tw.grid(0):
            pass

    def record(function, arguments):
        seen.append(repr(arguments["value"]))
        return translate(function, arguments)

    def values():
        numbers = [1, 1.0, True, 0.0, -0.0, math.nan, np.int8(1), np.uint8(1), np.float32(-0.0)]
        return [*numbers, str(10), (1,), [1], (1.0,), ((1,),), ((), 1), None]

    seen, translate = [], _frontend.translate
    monkeypatch.setattr(_frontend, "translate", record)
    for value in values() + values():
        idle(value)
    assert seen == list(map(repr, values()))


def test_constants():
    @tw.kernel
    def apply(out, function: tw.Const, value: tw.Const, dtype: tw.Const, mode: tw.Const):
        for _ in tw.grid(1):
            result = tw.full((1,), function(value), tw.float32).astype(dtype)
            out[tw.span(0, 1)] = result if mode == "plain" else -result

    out = np.zeros(1, "float32")
    for args, expected in [
        ((lambda v: v + 1, 1.5, tw.float32, "plain"), 2.5),
        ((lambda v: v + 2, 1.5, tw.int8, "plain"), 3),
        ((abs, np.int32(-7), tw.int8, "negated"), -7),
    ]:
        apply(out, *args)
        assert out[0] == expected


@pytest.mark.parametrize("dtype", MLIR_NAMES, ids=str)
def test_every_dtype(run, dtype):
    x = (np.arange(10).reshape(2, 5) % 4).astype(dtype)
    y = np.zeros_like(x)
    run(copy, x, y)
    assert y.tobytes() == x.tobytes()


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[::-2, ::-1],
        lambda a: a.T[1:],
        lambda a: np.broadcast_to(a[2], (3, 7)),
        lambda a: a[:0],
    ],
    ids=["reversed", "transposed", "broadcast", "empty"],
)
def test_any_strides(run, view):
    x = view(np.arange(42, dtype="float32").reshape(6, 7))
    y = np.zeros(x.shape, x.dtype)
    run(copy, x, y[::-1])
    np.testing.assert_array_equal(y[::-1], x)


def test_an_array_of_rank_zero(run):
    @tw.kernel
    def double(x):
        for _ in tw.grid(1):
            x[()] = x[()] * 2

    x = np.array(21, "int32")
    run(double, x)
    assert x == 42


@pytest.mark.parametrize("library", [Exported, ExportedBeforeVersions])
def test_dlpack(library):
    x, y = np.arange(24, dtype="int16").reshape(3, 8)[::-1, 1::2], np.zeros((3, 4), "int16")
    references = sys.getrefcount(y)
    copy(library(x), library(y))
    np.testing.assert_array_equal(y, x)
    assert sys.getrefcount(y) == references


@pytest.mark.parametrize("library", [np.asarray, Exported])
def test_a_read_only_array_is_not_written(library):
    x, y = np.ones((2, 2), "float32"), np.zeros((2, 2), "float32")
    y.flags.writeable = False
    with pytest.raises(tw.LaunchError, match=r"'y'.* is read-only"):
        copy(library(x), library(y))
    copy(library(y), library(x))
    assert not x.any()


@pytest.mark.parametrize(
    "array, message",
    [
        (np.zeros((2, 2), ">f4"), "byte order"),
        (np.zeros((2, 2), "complex64"), "has dtype complex64"),
        (np.zeros((2, 2), object), "has dtype object"),
        (np.zeros((2, 2), "i1,f4")["f1"], "stride of 5 bytes"),
        (np.zeros(17, "uint8")[1:].view("float32").reshape(2, 2), "not aligned"),
        (Exported(np.zeros((2, 2), "complex64")), "do not support"),
        (Exported(np.zeros((2, 2), object)), "cannot be used as an array: DLPack"),
    ],
)
def test_an_array_that_cannot_be_used(array, message):
    with pytest.raises(tw.LaunchError, match=f"argument 'x'.*{message}"):
        copy(array, np.zeros((2, 2), "float32"))


def test_the_mirror_behind_gpu_tests_keeps_overlaps_and_surroundings():
    memory = np.arange(100, dtype="int16").reshape(10, 10)
    sparse = np.zeros((3, 1 << 26), "int16")[::-1, :4]
    expected = memory.copy()
    expected[6:3:-1, 1:9:2] = sparse[...] = 1000
    with mirrored((sparse, memory[6:3:-1, 1:9:2], memory.T), HOST) as (x, y, whole):
        assert y.address - whole.address == 122
        assert (
            whole.address != memory.ctypes.data and (whole.address - memory.ctypes.data) % 256 == 0
        )
        copy(x, y)
        assert memory.max() == 99
    np.testing.assert_array_equal(memory, expected)


def test_arrays_on_different_devices():
    elsewhere = Strided(256, tw.float32, (1,), (1,), True, (CUDA, 1))
    with pytest.raises(tw.LaunchError, match=r"'out' is on the CPU and 'value\[1\]' is on cuda:1"):
        put(np.zeros(1), (None, elsewhere))


def test_an_array_on_a_device_without_a_runtime():
    with pytest.raises(tw.LaunchError, match="cannot be launched on device 0 of DLPack's type 8"):
        put(Strided(256, tw.float32, (1,), (1,), True, (8, 0)), 1)
