"""`compile(...).save`, with the file launched through the C API, and the frozen textual IR."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / "build/lib/CAPI/libtile-compiler.so"
pytestmark = pytest.mark.simulator


class Argument(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint32),
        ("data", ctypes.c_void_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_uint32),
        ("type", ctypes.c_uint32),
    )


def describe(array):
    if isinstance(array, int):
        return Argument(4, array % 2**64)
    if isinstance(array, float):
        return Argument(6, np.float64(array).view("uint64").item())
    axes = ctypes.c_int64 * array.ndim
    strides = axes(*(stride // array.itemsize for stride in array.strides))
    number = {"int32": 3, "float16": 11, "float32": 13}[array.dtype.name]
    return Argument(1, array.ctypes.data, axes(*array.shape), strides, array.ndim, number)


def launch_saved(path, target, *arrays):
    api = ctypes.CDLL(str(LIBRARY))
    api.tileErrorGetText.restype = ctypes.c_char_p

    def call(function, *arguments):
        function.restype = ctypes.c_void_p
        error = function(*arguments)
        assert not error, api.tileErrorGetText(ctypes.c_void_p(error)).decode()

    kernel, device = ctypes.c_void_p(), ctypes.c_void_p()
    call(api.tileKernelLoadFile, bytes(path), ctypes.byref(kernel))
    call(api.tileDeviceOpenSimulator, target.encode(), ctypes.byref(device))
    arguments = (Argument * len(arrays))(*map(describe, arrays))
    call(api.tileKernelLaunch, kernel, device, None, arguments, ctypes.c_size_t(len(arrays)))
    api.tileKernelDestroy(kernel)
    api.tileDeviceDestroy(device)


@tw.kernel(num_warps=1)
def double(x, y):
    for i in tw.grid(tw.cdiv(x.shape[0], 64)):
        part = tw.span(i * 64, 64)
        y[part] = 2 * x[part]


def test_a_saved_kernel_takes_other_arrays_than_its_example(tmp_path):
    path = tmp_path / "twice größer.twk"
    example = np.zeros(64, np.float32)
    compiled = double.options(max_grid=2).compile(example, example.copy())
    compiled.save(path, targets=["sm_80", "gfx942"], simulator=True)
    values = np.arange(1000, dtype=np.float32)
    for target in "sm_80", "gfx942":
        for x in values[:100], values, values[1:], values[::-3]:
            y = np.zeros(len(x), np.float32)
            launch_saved(path, target, x, y)
            np.testing.assert_array_equal(y, 2 * x)
    both = values.copy()
    launch_saved(path, "sm_80", both, both)
    np.testing.assert_array_equal(both, 2 * values)


@tw.kernel(num_warps=1)
def running_sums(x, y):
    for i in tw.grid(tw.cdiv(x.shape[0], 32)):
        part = tw.span(i * 32, 32)
        y[part] = tw.cumsum(x[part], 0, across=i)


def test_a_saved_scan_keeps_its_workspace(tmp_path):
    x = np.arange(5000, dtype=np.int32)
    y = np.zeros_like(x)
    running_sums.compile(x[:1], y[:1]).save(tmp_path / "scan.twk", simulator=True)
    launch_saved(tmp_path / "scan.twk", "sm_90a", x, y)
    np.testing.assert_array_equal(y, x.cumsum())


def test_a_failed_save_leaves_the_older_file(tmp_path):
    x = np.zeros(4, np.float32)
    compiled = double.options(target="gfx942").compile(x, x.copy())
    path = tmp_path / "double.twk"
    path.write_bytes(b"older")
    with pytest.raises(tw.CompileError, match="sm_1"):
        compiled.save(path, targets="sm_1")
    with pytest.raises(tw.CompileError, match="at least one target"):
        compiled.save(path, targets=[])
    with pytest.raises(FileNotFoundError, match=r"nowhere/double\.twk"):
        compiled.save(tmp_path / "nowhere/double.twk")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"older"
    compiled.save(path)
    assert b"gfx942" in path.read_bytes()


def test_the_frozen_ir_keeps_its_meaning(target, capfd):
    kernel = tw.from_mlir((ROOT / "test/Embed/Inputs/every-op-1.mlir").read_text())
    x = np.arange(15 * 12, dtype=np.float32).reshape(15, 12)
    y, z = np.zeros((2, 16, 16), np.float32)
    ints = np.full(16, 100)
    kernel.options(target=target)(x, y, z, ints, 3)

    k = np.arange(16)
    padded = np.pad(x, ((0, 1), (0, 4)), constant_values=1)
    np.testing.assert_array_equal(y, padded @ padded.T)
    np.testing.assert_array_equal(z[1, 2:], np.add.outer(k, k).sum(1)[::-1].cumsum()[::-1][:14])
    np.testing.assert_array_equal(ints, 100 + k % 2 * ((((k // 3) << 3) + k % 3) >> 1))
    assert capfd.readouterr().out == "n is 3\n"


@tw.kernel(num_warps=1)
def from_the_end(x, y):
    sums = tw.workspace(len(x), x.dtype)
    for i in tw.grid(tw.cdiv(len(x), 48)):
        sums[tw.span(i * 48, 48)] = tw.cumsum(x[tw.span(i * 48, 48)], 0, across=i)
    for i in tw.grid(tw.cdiv(len(x), 48)):
        y[tw.span(i * 48, 48)] = sums[len(x) - 1] - sums[tw.span(i * 48, 48)]


def test_several_grids_are_one_file_of_version_2(tmp_path):
    x, path = np.arange(5000, dtype=np.int32), tmp_path / "grids.twk"
    y = np.zeros_like(x)
    from_the_end.compile(x[:1], y[:1]).save(path, targets=["sm_80", "gfx942"], simulator=True)
    for target, given in ("sm_80", x), ("gfx942", x[::-1]):
        launch_saved(path, target, given, y)
        np.testing.assert_array_equal(y, given.sum() - given.cumsum())
    assert path.read_bytes()[16] == 2
    double.compile(x, y).save(path)
    assert path.read_bytes()[16] == 1


def test_the_second_frozen_ir_keeps_its_meaning(run):
    kernel = tw.from_mlir((ROOT / "test/Embed/Inputs/every-op-2.mlir").read_text())
    x = np.array([[9, 3, 8, 1, 0, 7, 2, 2, 1, 6, 5, 4]], np.float32)
    y, ints = np.zeros((5, 12), np.float32), np.ones((3, 6), np.int64)
    powers = 2.0 ** np.arange(-6, 6)
    run(kernel, x, y, ints, powers.astype(tw.float8_e8m0fnu))

    both = np.array([9, 8, 7, 6, 5, 4, 4, 2, 3, 0, 0, 0])
    batch = both.reshape(3, 2, 2)
    expected = both, 1 + both.cumsum() - both, 2 * both, (batch @ batch + batch).ravel(), powers
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(ints[0], np.array([0, 2, 5, -7, -6, -5]) ^ 1)
    np.testing.assert_array_equal(ints[1, :5], [1, 0, 1, 0, 0])
    assert ints[2, :2].view("u4").tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
