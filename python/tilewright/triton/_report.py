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
    """A kernel that has been loaded. Its specialisations share one record for each compiler."""

    name: str
    compiler: Literal["Tilewright", "Triton"]
    notes: tuple[str, ...]
    """Why Triton compiled it, or else what is outside the guarantee, with files and lines."""

    def __str__(self) -> str:
        return "\n  ".join([f"{self.name}: {self.compiler}", *self.notes])


class Report(tuple[Record, ...]):
    def __str__(self) -> str:
        ours = sum(record.compiler == "Tilewright" for record in self)
        return "\n".join([f"Tilewright compiled {ours} of {len(self)} kernels", *map(str, self)])


_notes: dict[tuple[str, Literal["Tilewright", "Triton"]], dict[str, None]] = {}


def report() -> Report:
    """The kernels that this process has loaded while Tilewright was enabled, in order."""
    return Report(Record(*key, tuple(notes)) for key, notes in list(_notes.items()))


def _find_author(note: NativeNote) -> tuple[str, int]:
    """The innermost call that is not in Triton's own library."""
    import triton

    places = [place for place in note[1] if not place[0].startswith(f"{triton.__path__[0]}/")]
    file, line, _ = (places or note[1] or [("<kernel>", 0, 0)])[0]
    return file, line


def _describe(note: NativeNote) -> str:
    return "{}:{}: {}".format(*_find_author(note), note[0]) if note[1] else note[0]


def record_ours(name: str, notes: list[NativeNote]) -> None:
    _notes.setdefault((name, "Tilewright"), {}).update(dict.fromkeys(map(_describe, notes)))


def record_fallback(name: str, reason: NativeNote) -> None:
    reasons = _notes.setdefault((name, "Triton"), {})
    if _describe(reason) not in reasons:
        reasons[_describe(reason)] = None
        message = f"'{name}' runs on Triton, without Tilewright's guarantee: {reason[0]}"
        warnings.warn_explicit(message, FallbackWarning, *_find_author(reason))
