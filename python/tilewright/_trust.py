"""Which GPUs get a target by default although no GPU has run its instructions for us.

They are those of a model, and with a driver, on which `tile-doctor` has passed with that target.
"""

from . import _cache, _native


def find_untried_target(device: _native.Device) -> str | None:
    """The GPU's best target, if that is not its default."""
    gpu = device.gpu
    return gpu.targets[0] if gpu and gpu.targets[0] != device.target else None


def _key(device: _native.Device, target: str) -> object:
    assert device.gpu
    return "tile-doctor passed", device.name, device.gpu.release, target


def apply_verdict(device: _native.Device) -> _native.Device:
    if (target := find_untried_target(device)) and _cache.load(_key(device, target)) == b"yes":
        device.trust()
    return device


def needs_verdict(device: _native.Device, target: str) -> bool:
    targets = device.gpu.targets if device.gpu else []
    return targets[:1] == [target] and target != _native.find_tried_target(targets)


def record_verdict(device: _native.Device, target: str, has_passed: bool) -> bool:
    """Whether it is now on record."""
    verdict = b"yes" if has_passed else b"no"
    _cache.store(_key(device, target), verdict)
    return _cache.load(_key(device, target)) == verdict


def advise(device: _native.Device) -> str:
    """How to get the GPU's best target, if it lacks that."""
    if not (target := find_untried_target(device)):
        return ""
    return (
        f"this GPU's newest matrix instructions need the target {target}, which has yet to run on "
        f"one; `tile-doctor --target {target}` checks it, and then makes it the default"
    )
