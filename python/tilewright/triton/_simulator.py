"""Triton's driver for a machine without a GPU."""

import functools
import types
from collections.abc import Callable
from typing import Any

from triton.backends import backends
from triton.backends.compiler import GPUTarget

from .._arrays import HOST
from .._devices import open_device

VENDORS = [backends[name] for name in ("nvidia", "amd") if name in backends]


@functools.cache
def has_gpu() -> bool:
    return any(vendor.driver.is_active() for vendor in VENDORS)


class SimulatorDriver:
    def __init__(self) -> None:
        self.utils = types.SimpleNamespace(get_device_properties=_describe_device)

    def get_current_target(self) -> Any:
        chip = open_device(HOST).chip
        if chip.name.startswith("sm_"):
            return GPUTarget("cuda", int(chip.name.removeprefix("sm_").rstrip("af")), 32)
        return GPUTarget("hip", chip.name, chip.warp_size)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return _run_untimed


def _describe_device(index: int) -> dict[str, int]:
    device = open_device(HOST)
    return {
        "max_shared_mem": device.shared_bytes,
        "max_num_regs": 65536,
        "multiprocessor_count": device.multiprocessors,
        "warpSize": device.chip.warp_size,
    }


def _run_untimed(launch: Callable[[], object], *, quantiles: list[float]) -> list[float]:
    """The simulator's time says nothing, so an autotuner keeps the first config that runs."""
    launch()
    return [0.0] * len(quantiles)
