"""Registers the operators `torch.ops.tilewright`, through which PyTorch sees our calls.

The first call that needs them imports this. Import it yourself only to load a saved program.
"""

from . import _attention, _kernels, _products, _quantised, _rows  # noqa: F401

__all__: list[str] = []
