"""What the launcher needs to know of array libraries. None of them is imported from here."""

import contextlib
import functools
import sys
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy.typing as npt

from ._dtypes import DType

Home: TypeAlias = tuple[int, int]
"""Where an array's elements are: DLPack's device type, and the ordinal."""

HOST: Final[Home] = (1, 0)
CUDA: Final = 2
ROCM: Final = 10
CUDA_MANAGED: Final = 13
PINNED: Final = (3, 11)

# DLPack's names for streams.
_UNORDERED: Final = -1
_CUDA_DEFAULT: Final = 1
_ROCM_DEFAULT: Final = 0


@dataclass(frozen=True)
class Strided:
    """An array of any library as the runtime sees it. It owns nothing; strides are in elements."""

    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    writable: bool
    home: Home

    @staticmethod
    def of(array: npt.NDArray[Any]) -> "Strided":
        strides = tuple(stride // array.itemsize for stride in array.strides)
        address, writable = array.ctypes.data, array.flags.writeable
        return Strided(address, array.dtype, array.shape, strides, writable, HOST)

    @property
    def bounds(self) -> tuple[int, int]:
        """The lowest address of its bytes, and the one past the highest."""
        if 0 in self.shape:
            return self.address, self.address
        size = self.dtype.itemsize
        reaches = [(n - 1) * step * size for n, step in zip(self.shape, self.strides, strict=True)]
        low = self.address + sum(reach for reach in reaches if reach < 0)
        return low, low + sum(map(abs, reaches)) + size


Leaf: TypeAlias = Strided | bool | int | float


def describe_home(home: Home) -> str:
    kind, ordinal = home
    if home == HOST:
        return "the CPU"
    if kind in (CUDA, ROCM):
        return f"{'cuda' if kind == CUDA else 'rocm'}:{ordinal}"
    return f"device {ordinal} of DLPack's type {kind}"


def describe(name: str, array: object) -> Strided:
    """Where an array's elements are. One that no kernel could take is refused by `name`."""
    from . import _native  # It imports this module.

    match _native.describe(name, array):
        case [Strided() as described]:
            return described
    raise TypeError(f"{name} must be an array, but is {type(array).__name__}")


@functools.lru_cache(maxsize=64)
def find_exchange(kind: type) -> object:
    """The capsule of C functions that read this type's instances, or None.

    Those functions cannot say that an array is read-only, so only PyTorch's are used.
    """
    torch = sys.modules.get("torch")
    if torch and issubclass(kind, torch.Tensor):
        return getattr(kind, "__dlpack_c_exchange_api__", None)
    return None


def export(array: Any, stream: int | None) -> tuple[object, int | None, bool]:
    """A DLPack capsule of `array` that is ready for use on `stream`, that stream, and whether the
    array's library takes it to be immutable.

    If the launch has no stream yet, an array on a GPU gives it its library's current one.
    """
    torch, cupy, jax = sys.modules.get("torch"), sys.modules.get("cupy"), sys.modules.get("jax")
    # JAX has no flag for this, and DLPack's does not reach us.
    immutable = jax is not None and isinstance(array, jax.Array)
    is_tensor = torch is not None and isinstance(array, torch.Tensor)
    if is_tensor:
        _check_tensor(array)
        array = array.detach()

    kind, ordinal = array.__dlpack_device__()
    if kind not in (CUDA, CUDA_MANAGED, ROCM):
        return _capsule(array), stream, immutable

    current, on_device = None, contextlib.nullcontext()
    if torch and is_tensor:
        current = torch.cuda.current_stream(ordinal).cuda_stream
        on_device = torch.cuda.device(ordinal)
    elif cupy and isinstance(array, cupy.ndarray):
        current = cupy.cuda.get_current_stream(ordinal).ptr
        on_device = array.device
    if stream is None:
        stream = current or 0
    with on_device:
        default = _ROCM_DEFAULT if kind == ROCM else _CUDA_DEFAULT
        awaited = _UNORDERED if stream == current else stream or default
        return _capsule(array, stream=awaited), stream, immutable


def _check_tensor(tensor: Any) -> None:
    """Refuses a PyTorch tensor whose values are not just what its address and strides point to."""
    if tensor.is_neg():
        raise ValueError("it is negated lazily; call resolve_neg() first")
    if tensor.is_nested or tensor.layout is not sys.modules["torch"].strided:
        raise ValueError("it is sparse or nested, and a kernel takes strided tensors")
    try:
        storage = tensor.untyped_storage()
        size = storage.nbytes() if storage.device.type != "meta" and storage.data_ptr() else 0
    except RuntimeError:
        size = 0
    if not tensor.numel():
        return
    if not size:
        raise ValueError(
            "it has no memory behind it, as with a fake, meta, wrapped or freed tensor; pass the "
            "tensor that holds the data"
        )
    reach = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    if (needed := (tensor.storage_offset() + reach + 1) * tensor.element_size()) > size:
        raise ValueError(f"it needs {needed:,} bytes of storage, which has shrunk to {size:,}")


def _capsule(array: Any, **keywords: int) -> object:
    try:
        return array.__dlpack__(max_version=(1, 1), **keywords)
    except TypeError:  # A library from before DLPack 1.0.
        return array.__dlpack__(**keywords)
