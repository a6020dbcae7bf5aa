"""Runs each pass, alone and with all that follow it, on the IR as it is after every other pass.

Each run must give valid IR or a diagnostic. Prints the diagnostics that occur.
"""

import re
import subprocess
import sys

source, arch = sys.argv[1:]


def run(*flags, text=None):
    command = ["tile-opt", "--mlir-disable-threading", *flags]
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if result.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} crashes:\n{result.stderr[-3000:]}")
    return result.stderr


dumps = run(
    source, f"--tile-lower=arch={arch}", "--mlir-print-ir-after-all", "--mlir-print-ir-module-scope"
)
stages = re.findall(r"IR Dump After \w+ \(([\w-]+)\).*\n((?:#.*\n)*module[\s\S]*?\n}\n)", dumps)[
    :-1
]
passes = [f"--{name}" for name, _ in stages]
passes[0] += f"=arch={arch}"
with open(source, encoding="utf-8") as original:
    inputs = "// -----\n".join(dict.fromkeys([original.read(), *(text for _, text in stages)]))

errors = set()
for first, name in enumerate(passes):
    for flags in [name], passes[first:]:
        errors.update(re.findall(r"error: (.*)", run("--split-input-file", *flags, text=inputs)))
print(*sorted(errors), sep="\n")
