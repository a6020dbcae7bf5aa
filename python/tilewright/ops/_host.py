"""What the operations need of NumPy, PyTorch and CuPy. The last two are never imported here."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import CUDA, HOST, ROCM
from .._devices import open_device

FLOATS = ("float16", "bfloat16", "float32", "float64")
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
# About as many CTAs as keep a large GPU busy.
BUSY_CTAS = 512
# The 32-bit registers that a CTA's tiles may take if two CTAs are to share a multiprocessor.
CTA_WORDS = 16_384
# The largest cluster that needs no opting in.
MAX_CTAS = 8


def check_array(name: str, x: Any, dtypes: Sequence[str] = (), min_rank: int = 1) -> str:
    """Refuses an argument that the operation cannot take, and gives the name of its dtype."""
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"{name} must be an array, but is {type(x).__name__}")
    dtype = str(x.dtype).removeprefix("torch.")
    if dtypes and dtype not in dtypes:
        raise TypeError(f"{name} must hold one of {', '.join(dtypes)}, but holds {dtype}")
    if x.ndim < min_rank:
        raise ValueError(
            f"{name} must have {min_rank} or more axes, but has shape {tuple(x.shape)}"
        )
    return dtype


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


def find_target(x: Any) -> str:
    """The chip that kernels on this array are compiled for."""
    kind, ordinal = x.__dlpack_device__()
    return open_device((int(kind), ordinal) if kind in (CUDA, ROCM) else HOST).target


def may_overlap(a: Any, b: Any) -> bool:
    """Whether two arrays of one kind might share elements."""
    if hasattr(a, "untyped_storage") and hasattr(b, "untyped_storage"):
        return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())
    return type(a) is type(b) and bool(np.may_share_memory(a, b))


def tile_size(length: int, low: int, high: int) -> int:
    """The smallest power of two that covers `length`, kept between two others."""
    return max(low, min(high, 1 << (length - 1).bit_length()))


@functools.cache
def configure(kernel: Any, warps: int | None, ctas: int = 1) -> Any:
    """`kernel.options` costs more than a launch, so each configuration is made once."""
    return kernel.options(num_warps=warps, num_ctas=ctas)
