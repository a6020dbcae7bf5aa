"""Tilewright's entry in Triton's list of back ends. It is internal.

Triton imports this in every process, so it loads nothing unless `TILEWRIGHT_TRITON` is set.
"""

import os
import sys

if os.environ.get("TILEWRIGHT_TRITON", "") not in ("", "0"):
    from tilewright.triton import _switch

    _switch.read_variable()


def is_enabled() -> bool:
    switch = sys.modules.get("tilewright.triton._switch")
    return switch is not None and bool(switch.obey_variable())
