"""Runs Triton's kernels, unchanged, through Tilewright. Triton is imported only by `enable`."""

from ._report import FallbackWarning, Record, Report, report
from ._switch import disable, enable

__all__ = ["FallbackWarning", "Record", "Report", "disable", "enable", "report"]
