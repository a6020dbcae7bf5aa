"""Copies of arrays in a device's own memory, which overlap and are aligned as the originals."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

from . import _native
from ._arrays import Home, Strided
from ._devices import open_device

# More than any alignment that a variant's facts depend on.
_ALIGNMENT = 256


@dataclasses.dataclass
class _Region:
    low: int
    high: int
    shift: int = 0
    """From an original address to its copy's."""


class Replica:
    def __init__(self, device: _native.Device, home: Home, regions: list[_Region]) -> None:
        self._device, self._home, self._regions = device, home, regions

    def relocate(self, array: Strided) -> Strided:
        """The copy of `array`. One that lies outside the replica stays where it is."""
        low, high = array.bounds
        region = self._find(low, high)
        if not region and low < high:
            return array
        shift = region.shift if region else 0
        return dataclasses.replace(array, address=array.address + shift, home=self._home)

    def fill(self, low: int, high: int, stream: int = 0) -> None:
        """Copies these bytes of the original."""
        if region := self._find(low, high):
            self._device.copy(low + region.shift, low, high - low, stream)

    def fill_all(self, stream: int = 0) -> None:
        for region in self._regions:
            self.fill(region.low, region.high, stream)

    def write_back(self, low: int, high: int) -> None:
        """Overwrites these bytes of the original."""
        if region := self._find(low, high):
            self._device.copy(low, low + region.shift, high - low, 0)

    def _find(self, low: int, high: int) -> _Region | None:
        return next((r for r in self._regions if r.low <= low < high <= r.high), None)


@contextlib.contextmanager
def replicate(
    home: Home, wanted: Iterable[Strided], others: Iterable[Strided] = ()
) -> Iterator[Replica]:
    """Room on `home` for the `wanted` arrays, and for those of the `others` that overlap them."""
    needed = {array.bounds for array in wanted}
    regions: list[_Region] = []
    for low, high in sorted(needed | {array.bounds for array in others}):
        if regions and low < regions[-1].high:
            regions[-1].high = max(regions[-1].high, high)
        else:
            regions.append(_Region(low, high))
    regions = [r for r in regions if any(r.low <= low < high <= r.high for low, high in needed)]

    device = open_device(home)
    with contextlib.ExitStack() as stack:
        for region in regions:
            memory = device.allocate(region.high - region.low + _ALIGNMENT)
            stack.callback(device.deallocate, memory)
            region.shift = memory + (region.low - memory) % _ALIGNMENT - region.low
        yield Replica(device, home, regions)
