"""What the launcher needs of PyTorch, to learn what it is doing on this thread."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Probes(NamedTuple):
    """The launcher reads these by position."""

    tensor: type
    parameter: type
    library: str
    """The file through which it finds the C++ functions behind the next two."""
    is_included: Callable[[Any], bool]
    is_excluded: Callable[[Any], bool]
    tracing_keys: tuple[Any, ...]
    """Dispatch keys that are included under a dispatch mode or a tracer."""
    autocast_keys: tuple[Any, ...]
    """Dispatch keys that are excluded unless autocast is on."""
    forward_ad: dict[str, Any]
    """Its `_current_level` is -1 outside forward-mode differentiation."""
    is_grad_enabled: Callable[[], bool]
    bump_versions: Callable[[Iterable[Any]], None]


def find_probes(torch: Any) -> Probes | None:
    """Gives None while PyTorch is still being imported."""
    try:
        core = torch._C
        return Probes(
            torch.Tensor,
            torch.nn.Parameter,
            core.__file__,
            core._dispatch_tls_is_dispatch_key_included,
            core._dispatch_tls_is_dispatch_key_excluded,
            tuple(map(core._dispatch_key_parse, ["Python", "PreDispatch", "Tracer"])),
            tuple(map(core._dispatch_key_parse, ["AutocastCPU", "AutocastCUDA"])),
            vars(torch.autograd.forward_ad),
            core.is_grad_enabled,
            torch.autograd.graph.increment_version,
        )
    except AttributeError:
        return None
