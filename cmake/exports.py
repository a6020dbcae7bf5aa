"""Writes a linker script by which a library exports what some object files use of it, and no more.

Usage: exports.py <llvm-nm> <output> <object>...
"""

import re
import subprocess
import sys
from pathlib import Path

nm, output, *objects = sys.argv[1:]
listing = subprocess.check_output([nm, "--portability", *objects], text=True)
# Undefined symbols, and the weak variables that both sides must agree on, such as MLIR's type ids.
names = sorted(set(re.findall(r"^(\w*(?:4mlir|4llvm)\w*|LLVM\w+) [UV] ", listing, re.MULTILINE)))
Path(output).write_text(
    f"EXTERN({' '.join(names)})\n"
    f"VERSION {{ TILEWRIGHT {{ global: {'; '.join(names)}; local: *; }}; }}\n"
)
