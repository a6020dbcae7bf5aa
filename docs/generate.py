"""Writes the dialect and pass reference from the .td files. With --check, only compares."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
NOTICE = "<!-- Generated from the .td files by `./dev format`. Edit those. -->\n"
PASSES = """# Passes

`tile-opt --tile-lower=arch=sm_90a` runs the whole pipeline, and each pass also runs alone. Add
`--mlir-print-ir-after-all` to see their order and what each one does to a kernel.
"""

# What mlir-tblgen says about the C++ classes, which a writer of IR has no use for.
CPP_DETAILS = [
    r"^<!--.*\n",
    r"^\[TOC\]\n",
    r"^(Traits|Interfaces|Effects): .*\n",
    r"^Syntax:\n\n```\n[^#]*?```\n",
    r"^#### \w+:\n\n(.+\n)+",
    r"^## Enums\n[\s\S]*",
    r" \(tile::\w+\)$",
]


def tablegen(path, *flags):
    upstream = subprocess.check_output(["llvm-config-22", "--includedir"], text=True).strip()
    command = ["mlir-tblgen-22", *flags, "-Iinclude", f"-I{upstream}", path]
    text = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    for pattern in CPP_DETAILS:
        text = re.sub(pattern, "", text, flags=re.MULTILINE)
    return text


def pages():
    ops = "include/tile/Dialect/Tile/IR/TileOps.td"
    yield "dialect.md", tablegen(ops, "-gen-dialect-doc", "-dialect=tile")
    sections = [
        f"\n## {path.parent.relative_to(ROOT / 'include/tile')}\n{tablegen(path, '-gen-pass-doc')}"
        for path in sorted(ROOT.glob("include/tile/**/Passes.td"))
    ]
    yield "passes.md", PASSES + "".join(sections)


for name, body in pages():
    page = ROOT / "docs" / name
    text = re.sub(r"\n{3,}", "\n\n", f"{NOTICE}\n{body}").rstrip() + "\n"
    if "--check" not in sys.argv:
        page.write_text(text, "utf-8")
    elif page.read_text("utf-8") != text:
        sys.exit(f"docs/{name} is out of date; run ./dev format")
