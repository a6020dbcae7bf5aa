"""Reads Hopper's machine code, and finds the registers that it touches while `wgmma` has them.

A `wgmma` reads its left operand and updates its sums until a wait covers its group. Nothing in the
hardware holds back another instruction on those registers.
"""

import dataclasses
import itertools
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from amd_code import trace_facts

# A wait leaves at most seven groups in flight.
OLDEST = 8


@dataclasses.dataclass(eq=False)
class Instruction:
    address: str
    condition: str
    name: str
    operands: list[str]
    successors: list["Instruction"] = dataclasses.field(default_factory=list, repr=False)

    def __str__(self) -> str:
        return f"`{self.name} {', '.join(self.operands)}` at 0x{self.address}"

    @property
    def is_product(self) -> bool:
        return "GMMA" in self.name

    @property
    def named(self) -> set[int]:
        """A run of registers is aligned, and named by its first."""
        return set(map(int, re.findall(r"\bR(\d+)", " ".join(self.operands))))

    @property
    def written(self) -> set[int]:
        if re.match(r"BAR|WARPSYNC|NANOSLEEP|RET|R2UR|FCHK|\w*SETP", self.name):
            return set()
        # Some have a predicate as their first result.
        return list_run(next((o for o in self.operands if not re.match(r"P[T\d]", o)), ""), 1)

    @property
    def sums(self) -> set[int]:
        return list_run(self.operands[0], int(self.name.split("x")[1]) // 2)

    @property
    def left(self) -> set[int]:
        return list_run(self.operands[1], 4)


def list_run(operand: str, count: int) -> set[int]:
    first = re.match(r"R(\d+)", operand)
    return set(range(int(first[1]), int(first[1]) + count)) if first else set()


def find_nvdisasm() -> str | Path:
    """CUDA's, or else the one that `./dev setup` installs."""
    return shutil.which("nvdisasm") or next(
        file.locate() for file in metadata.files("nvidia-cuda-nvdisasm") if file.name == "nvdisasm"
    )


def disassemble(path: Path) -> list[Instruction]:
    """The instructions of the one kernel in a file, each linked to those that can run next."""
    listing = subprocess.check_output([find_nvdisasm(), "--print-code", path], text=True)
    code, labels = [], {}
    for line in listing.splitlines():
        if parts := re.match(r"\s+/\*(\w+)\*/\s+(@\S+ )?(\S+) *(.*?) *;", line):
            code.append(Instruction(parts[1], parts[2] or "", parts[3], parts[4].split(", ")))
        elif line.endswith(":"):
            labels[line[:-1]] = len(code)
    for one, following in itertools.pairwise(code):
        assert not one.name.startswith(("BRX", "JMX")), f"cannot follow {one}"
        if one.name.startswith(("BRA", "CALL")):
            one.successors.append(code[labels[re.search(r"`\((.*)\)", one.operands[-1])[1]]])
        leaves = one.name.startswith(("EXIT", "RET", "BPT")) or one.name == "BRA"
        if not leaves or one.condition or len(one.operands) > 1:
            one.successors.append(following)
    return code


def update_flights(one: Instruction, flights: frozenset) -> frozenset:
    """A flight is a product, and how many groups have been closed since it started."""
    if one.name.startswith("WARPGROUP.DEPBAR") and not one.condition:
        return frozenset((p, age) for p, age in flights if age <= int(one.operands[1], 0))
    if not one.is_product:
        return flights
    closes = one.operands[-1] == "gsb0"
    return frozenset((p, min(age + closes, OLDEST)) for p, age in flights | {(one, 0)})


def find_faults(code: list[Instruction]) -> list[str]:
    faults = []
    for one, flights in trace_facts(code, frozenset(), update_flights).items():
        if not flights:
            continue
        # A product may take over another's sums.
        written, named = (one.sums, one.left) if one.is_product else (one.written, one.named)
        for product, _ in flights:
            if written & product.left:
                faults.append(f"{one} overwrites the left operand of {product}")
            if named & product.sums:
                faults.append(f"{one} touches the sums of {product}")
    return faults
