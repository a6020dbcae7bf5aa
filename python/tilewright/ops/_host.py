"""What the operations need of NumPy, PyTorch and CuPy. The last two are never imported here."""

import functools
import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import describe
from .._devices import find_device
from .._native import Chip, Device

FLOATS = ("float16", "bfloat16", "float32", "float64")
INDICES = ("int32", "int64")
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
# The 32-bit registers that a CTA's tiles may take if two CTAs are to share a multiprocessor.
CTA_WORDS = 16_384
# The largest cluster that needs no opting in.
MAX_CTAS = 8


@functools.cache
def _name_dtype(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def check_array(name: str, x: Any, dtypes: Sequence[str] = (), min_rank: int = 1) -> str:
    """Refuses an argument that the operation cannot take, and gives the name of its dtype."""
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"{name} must be an array, but is {type(x).__name__}")
    dtype = _name_dtype(x.dtype)
    if dtypes and dtype not in dtypes:
        raise TypeError(f"{name} must hold one of {', '.join(dtypes)}, but holds {dtype}")
    if x.ndim < min_rank:
        raise ValueError(
            f"{name} must have {min_rank} or more axes, but has shape {tuple(x.shape)}"
        )
    return dtype


def check_shape(name: str, x: Any, dtypes: Sequence[str], shape: Sequence[int]) -> None:
    """Refuses an argument that has none of these dtypes, or not this shape."""
    check_array(name, x, dtypes, min_rank=0)
    if tuple(x.shape) != tuple(shape):
        raise ValueError(f"{name} must have shape {tuple(shape)}, but has {tuple(x.shape)}")


def empty(like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
    """A new contiguous array with the kind and device of `like`, and by default its dtype."""
    if isinstance(like, np.ndarray):
        return np.empty(shape, dtype or like.dtype)
    if hasattr(like, "new_empty"):
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype) if dtype else None)
    if (cupy := sys.modules.get("cupy")) and isinstance(like, cupy.ndarray):
        with like.device:
            return cupy.empty(shape, dtype or like.dtype)
    raise TypeError(f"expected an array of NumPy, PyTorch or CuPy, but got {type(like).__name__}")


class Gpu(NamedTuple):
    """What tiles are chosen from: a chip's capabilities, and one card's figures."""

    chip: Chip
    shared_bytes: int
    multiprocessors: int
    # How many CTAs one program may have.
    max_ctas: int = MAX_CTAS

    @property
    def busy_ctas(self) -> int:
        """About as many CTAs as keep it busy, as a power of two."""
        return 1 << round(math.log2(4 * self.multiprocessors))

    @property
    def has_wgmma(self) -> bool:
        """Whether grouped products keep their sums in registers, and take almost any width."""
        return self.chip.has_grouped_products and not self.chip.tensor_columns

    @property
    def is_short_of_registers(self) -> bool:
        """Whether a product's operands must be in registers, of which a thread has few."""
        return not self.chip.has_grouped_products and self.chip.max_registers <= 256


@functools.cache
def _describe_gpu(device: Device) -> Gpu:
    chip, gpu, count = device.chip, device.gpu, device.multiprocessors
    # Without clusters, a program's CTAs need a cooperative launch, which graphs must capture too.
    can_join = (
        chip.max_cluster > 1 or not gpu or (gpu.launches_cooperative and gpu.captures_cooperative)
    )
    resident = 1 << (count.bit_length() - 1)
    return Gpu(chip, device.shared_bytes, count, min(MAX_CTAS, resident) if can_join else 1)


# By PyTorch's ordinal. Its `__dlpack_device__` is Python code, and would be asked on every call.
_gpus_of_tensors: dict[int, Gpu] = {}


def find_gpu(x: Any) -> Gpu:
    """The GPU, or the simulator, that runs kernels on this array."""
    if not getattr(x, "is_cuda", False):
        return _describe_gpu(find_device(x))
    if (ordinal := x.get_device()) not in _gpus_of_tensors:
        _gpus_of_tensors[ordinal] = _describe_gpu(find_device(x))
    return _gpus_of_tensors[ordinal]


def fold_rows(x: Any) -> Any:
    """A view of all the rows of `x` as one matrix, or None if they are not evenly spaced."""
    strides = x.stride() if hasattr(x, "stride") else getattr(x, "strides", None)
    if strides is None:
        return None
    *sizes, width = x.shape
    axes = [(size, step) for size, step in zip(sizes, strides[:-1], strict=True) if size != 1]
    if any(outer != size * step for (_, outer), (size, step) in itertools.pairwise(axes)):
        return None
    return x.reshape(math.prod(sizes), width)


def may_overlap(out: Any, **inputs: Any) -> bool:
    """Whether the range of addresses that `out` spans meets that of an input."""
    low, high = describe("out", out).bounds
    ranges = (describe(name, x).bounds for name, x in inputs.items())
    return any(max(low, start) < min(high, stop) for start, stop in ranges)


def tile_size(length: int, low: int, high: int) -> int:
    """The smallest power of two that covers `length`, kept between two others."""
    return max(low, min(high, 1 << (length - 1).bit_length()))


@functools.cache
def configure(kernel: Any, warps: int | None, ctas: int = 1, stages: int | None = None) -> Any:
    """`kernel.options` costs more than a launch, so each configuration is made once."""
    return kernel.options(num_warps=warps, num_ctas=ctas, num_stages=stages)
