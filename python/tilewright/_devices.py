"""The devices that this process has opened."""

import os
import sys
from typing import Any

from . import _native
from ._arrays import CUDA, CUDA_MANAGED, HOST, PINNED, ROCM, Home, describe_home
from ._errors import LaunchError
from ._trust import apply_verdict

# GPUs by their home, and simulators by their default target, their seed and whether they check.
_opened: dict[Home | tuple[str, int, bool], _native.Device] = {}


def open_device(home: Home, *, check: bool = False) -> _native.Device:
    """The GPU that holds such arrays, or the simulator for the host's."""
    kind, ordinal = home
    if home == HOST:
        key = _read_target(), _read_seed(), check
        return _opened.get(key) or _opened.setdefault(key, _native.Device.simulator(*key))
    if kind in (CUDA, ROCM):
        open_gpu = _native.Device.cuda if kind == CUDA else _native.Device.hip
        return _opened.get(home) or _opened.setdefault(home, apply_verdict(open_gpu(ordinal)))
    raise LaunchError(
        f"kernels cannot be launched on {describe_home(home)}; "
        "they run on NVIDIA and AMD GPUs, and on the simulator for arrays on the CPU"
    )


def find_device(array: Any) -> _native.Device:
    """The device on which a kernel runs if it is given this array."""
    kind, ordinal = map(int, array.__dlpack_device__())
    if kind == HOST[0] or kind in PINNED:
        return open_device(HOST)
    return open_device((CUDA if kind == CUDA_MANAGED else kind, ordinal))


def find_shared_limit(device: _native.Device, target: str) -> int | None:
    """The shared memory of a CTA on this device, if that is less than the target's."""
    if device.gpu and device.gpu.shared_bytes < _native.CHIPS[target].shared_bytes:
        return device.gpu.shared_bytes
    return None


def list_package_directories() -> list[str]:
    """Where the vendors' Python packages may be."""
    return [path for path in sys.path if isinstance(path, str) and path.isprintable()]


def _read_target() -> str:
    target = os.environ.get("TILEWRIGHT_TARGET") or "sm_90a"
    if target not in _native.TARGETS:
        choices = ", ".join(_native.TARGETS)
        raise LaunchError(f"TILEWRIGHT_TARGET must be one of {choices}, not {target!r}")
    return target


def _read_seed() -> int:
    seed = os.environ.get("TILEWRIGHT_SEED") or "0"
    if not seed.isdecimal() or int(seed) >> 64:
        raise LaunchError(f"TILEWRIGHT_SEED must be a number below 2**64, not {seed!r}")
    return int(seed)


def synchronize() -> None:
    """Waits for all work on every device that has run a kernel.

    Raises `LaunchError` if an `assert` in a kernel has failed since the last report.
    """
    for device in list(_opened.values()):
        device.synchronize()
