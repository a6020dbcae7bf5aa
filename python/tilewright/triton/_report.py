"""Who compiled each kernel, and what in it is outside the guarantee."""

import dataclasses
import warnings
from typing import Literal

from .._errors import NativeNote


class FallbackWarning(UserWarning):
    """Tilewright cannot take a kernel, so Triton compiles it."""

    __module__ = "tilewright.triton"


@dataclasses.dataclass(frozen=True)
class Record:
    """A kernel that has been loaded. Its specialisations share one record if they fared alike."""

    name: str
    compiler: Literal["Tilewright", "Triton"]
    notes: tuple[str, ...]
    """Why Triton compiled it, or else what is outside the guarantee, each with its file and line."""

    def __str__(self) -> str:
        return "\n  ".join([f"{self.name}: {self.compiler}", *self.notes])


class Report(tuple[Record, ...]):
    def __str__(self) -> str:
        ours = sum(record.compiler == "Tilewright" for record in self)
        return "\n".join([f"Tilewright compiled {ours} of {len(self)} kernels", *map(str, self)])


_records: dict[Record, None] = {}


def report() -> Report:
    """The kernels that this process has loaded while Tilewright was enabled, in order."""
    return Report(_records)


def _find_author(note: NativeNote) -> tuple[str, int]:
    """The innermost call that is not in Triton's own library."""
    import triton

    places = [place for place in note[1] if not place[0].startswith(f"{triton.__path__[0]}/")]
    file, line, _ = (places or note[1] or [("<kernel>", 0, 0)])[0]
    return file, line


def _describe(note: NativeNote) -> str:
    file, line = _find_author(note)
    return f"{file}:{line}: {note[0]}"


def record_ours(name: str, notes: list[NativeNote]) -> None:
    _records[Record(name, "Tilewright", tuple(dict.fromkeys(map(_describe, notes))))] = None


def record_fallback(name: str, reason: NativeNote) -> None:
    record = Record(name, "Triton", (_describe(reason),))
    if record not in _records:
        _records[record] = None
        message = f"'{name}' runs on Triton, without Tilewright's guarantee: {reason[0]}"
        warnings.warn_explicit(message, FallbackWarning, *_find_author(reason))
