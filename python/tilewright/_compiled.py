"""What `explain` and `compile` return: one variant of a kernel, and how it would be launched."""

import linecache
import os
import secrets
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from . import _native
from ._definition import Entry
from ._errors import CompileError
from ._trust import advise

_STAGES = {"tile": _native.Format.TILE, "llvm": _native.Format.LLVM, "asm": _native.Format.ASM}


class Explanation:
    """What a launch would do. Printed, it also gives the compiler's choices by source line.

    The figures are those of the kernel's first grid.
    """

    index_bits: int
    """32 when every element offset is known to fit `int32`, else 64."""
    programs: int
    grid: tuple[int, int, int]
    """CTAs along each axis of the launch."""
    threads: int
    """Threads per CTA."""
    strided: bool
    """Whether CTAs loop over programs."""
    shared_bytes: int
    """Shared memory per CTA."""
    config: Mapping[str, object]
    """The configuration that `tw.autotune` chose, if any."""

    def __init__(self, name: str, entry: Entry, variants: Sequence[_native.Variant]) -> None:
        self._name, self._entry, self._variants = name, entry, variants
        self._program = entry.program
        self._variant = variant = variants[0]
        self.index_bits = variant.index_bits
        self.programs = variant.programs
        self.grid = (variant.grid[0], variant.grid[1], variant.grid[2])
        self.threads = variant.threads
        self.strided = variant.strided
        self.shared_bytes = variant.shared_bytes
        self.config = dict(entry.config)

    @property
    def grids(self) -> list["Explanation"]:
        """The same for each of the kernel's grids."""
        if len(self._variants) == 1:
            return [self]
        return [
            Explanation(f"grid {number} of {self._name}", self._entry, [variant])
            for number, variant in enumerate(self._variants, 1)
        ]

    def __repr__(self) -> str:
        fields = "index_bits", "programs", "grid", "threads", "strided"
        return f"Explanation({', '.join(f'{name}={getattr(self, name)}' for name in fields)})"

    def __str__(self) -> str:
        if len(self._variants) > 1:
            return "\n\n".join(map(str, self.grids))
        registers, described = self._describe_registers()
        chip = _native.CHIPS[self._program.target]
        rows = {
            "config": describe_config(self.config),
            "programs": f"{self.programs:,}",
            "grid": " x ".join(f"{count:,}" for count in self.grid)
            + (" CTAs, which loop over the programs" if self.strided else " CTAs"),
            "threads": f"{self.threads} per CTA",
            "index bits": str(self.index_bits),
            "registers": described,
            "shared memory": f"{self.shared_bytes:,} bytes per CTA",
            "occupancy": chip.describe_occupancy(self.threads, registers, self.shared_bytes),
            "workspace": f"{size:,} bytes" if (size := self._variant.workspace_bytes) else "",
        }
        lines = [f"{self._name} for {self._program.target}"]
        lines += [f"  {label:<15}{text}" for label, text in rows.items() if text]

        if self._program.target == self._entry.device.target and (
            advice := advise(self._entry.device)
        ):
            lines.append(f"  {advice}")

        by_line: dict[tuple[str, int] | None, list[str]] = {}
        for message, chain in self._variant.notes:
            if not message.startswith("by threads and shared memory alone"):  # The table has more.
                by_line.setdefault(chain[0][:2] if chain else None, []).append(message)
        lines += [f"  {message}" for message in by_line.pop(None, [])]
        for place, messages in by_line.items():
            assert place
            source = linecache.getline(*place).strip()
            lines += ["", f"{os.path.basename(place[0])}:{place[1]}: {source}".rstrip()]
            lines += [f"  {message}" for message in dict.fromkeys(messages)]
        return "\n".join(lines)

    def _describe_registers(self) -> tuple[int, str]:
        try:
            registers, spilled = self._program.count_registers(self._variant)
        except CompileError as error:  # The simulator works without the vendor's assembler.
            return 0, f"unknown: {error.message}"
        spills = f", and {spilled:,} bytes spilled" if spilled else ""
        return registers, f"{registers} per thread{spills}"


class Compiled:
    """The variant of a kernel that some arguments need."""

    def __init__(self, entry: Entry, variants: Sequence[_native.Variant]) -> None:
        self._program, self._variants = entry.program, variants

    def text(self, stage: Literal["tile", "llvm", "asm"]) -> str:
        """The code as `tile-opt` input, as LLVM IR, or as PTX or AMD assembly.

        The last two have a module for each grid, one after another.
        """
        if stage not in _STAGES:
            raise ValueError(f"stage must be one of {', '.join(map(repr, _STAGES))}, not {stage!r}")
        variants = self._variants[:1] if stage == "tile" else self._variants
        return "\n".join(self._program.text(variant, _STAGES[stage]) for variant in variants)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        targets: str | Iterable[str] | None = None,
        simulator: bool = False,
    ) -> None:
        """Writes the file that the C and C++ runtime launches, for arrays of any size and strides.

        `targets` names its chips, by default the one that this was compiled for. With `simulator`,
        the simulator can run it too. An older file is replaced only on success.
        """
        targets = self._program.target if targets is None else targets
        chips = [targets] if isinstance(targets, str) else list(targets)
        contents, notes = self._program.save(self._variants, chips, simulator)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        file = Path(path).resolve()
        part = file.with_name(f".{secrets.token_hex(8)}.part")
        try:
            part.write_bytes(contents)
            part.replace(file)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            part.unlink(missing_ok=True)


def describe_config(config: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={getattr(v, '__name__', v)}" for name, v in config.items())
