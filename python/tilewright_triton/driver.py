"""Offers Triton the simulator, while Tilewright is enabled on a machine without a GPU."""

from typing import Any

from triton.backends.driver import DriverBase

from . import is_enabled


class Driver(DriverBase):  # type: ignore[misc]
    @staticmethod
    def is_active() -> bool:
        if not is_enabled():
            return False
        from tilewright.triton._simulator import has_gpu

        return not has_gpu()

    def __new__(cls) -> Any:
        from tilewright.triton._simulator import SimulatorDriver

        return SimulatorDriver()


Driver.__abstractmethods__ = frozenset()
