"""Assembles PTX, and finds the main loops of its SASS, with the tools that come with Triton."""

import collections
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from triton import knobs


class Loop(NamedTuple):
    """The instructions of a round that waits for nothing."""

    # For a warp that takes no optional branch, and for one that reaches every marked instruction.
    fewest: list[str]
    most: list[str]


class Binary(NamedTuple):
    registers: int
    loops: list[Loop]


def _run(tool, *arguments):
    done = subprocess.run([tool.path, *arguments], capture_output=True, text=True, check=True)
    return done.stdout


def _find_round(code, labels, start):
    """The shortest way from an instruction back to itself, or nothing."""
    ways, seen = [[start]], set()
    for way in ways:
        _, guard, name, operands = code[way[-1]]
        following = [labels[label] for label in re.findall(r"\.L_x_\d+", operands) if "BRA" in name]
        is_conditional = guard or re.search(r"U?P\d", operands) or "DIV" in name
        if is_conditional or not name.startswith(("BRA", "EXIT", "RET")):
            following.append(way[-1] + 1)
        if start in following:
            return way
        ways += [[*way, at] for at in following if at not in seen and at < len(code)]
        seen.update(following)
    return []


def assemble(ptx, marks):
    """Its loops are the innermost that hold an instruction whose name matches `marks`."""
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx)
        _run(knobs.nvidia.ptxas_blackwell, "-arch=sm_100a", source, "-o", cubin)
        text = _run(knobs.nvidia.nvdisasm, "-c", cubin)
    pattern = r"^((?:\.L_x_\d+:\n)*) +/\*\w+\*/ +(@\S+ )?(\S+)([^;]*);"
    code = re.findall(pattern, text, re.MULTILINE)
    labels = {name: at for at, (names, *_) in enumerate(code) for name in names.split(":\n")}
    by_span = collections.defaultdict(list)
    for at, (_, _, name, _) in enumerate(code):
        if re.match(marks, name) and (way := _find_round(code, labels, at)):
            by_span[min(way), max(way)].append(way)
            by_span[min(way), max(way)].append(_find_round(code, labels, min(way)))
    loops = [
        Loop(*([code[at][2] for at in way] for way in (min(ways, key=len), set().union(*ways))))
        for (first, last), ways in by_span.items()
        if sum(first <= low and high <= last for low, high in by_span) == 1
    ]
    # The assembler's own figure is that at launch, before some warps hand theirs to others.
    return Binary(1 + max(map(int, re.findall(r"\bR(\d+)", text))), loops)
