"""Checks kernels' results, then times them beside their peers."""

import argparse
import json
import re
import sys
from pathlib import Path

import report
import worker


def main():
    here = Path(__file__).parent
    known = {path.stem: f"{path.parent.name}.{path.stem}" for path in here.glob("*/[a-z]*.py")}
    names = ", ".join(sorted(known))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {names} (default: all)")
    parser.add_argument("-k", default="", type=re.compile, help="only cases that match this regex")
    parser.add_argument("--json", default="bench.json", type=Path, help="where to save results")
    parser.add_argument("--timeout", default=60.0, type=float, help="seconds for one case")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(known):
        parser.error(f"there is no group {min(unknown)!r}; choose from {names}")
    if not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")
    groups = {name: known[name] for name in options.groups or sorted(known)}

    messages = worker.run(groups, options.k, options.timeout)
    machine = next(messages)
    if machine["gpu"]:
        print("{gpu}, PyTorch {torch}, Triton {triton}".format(**machine))
        print("Median times; 'peer 1.10x' means that ours is 1.10 times as fast as that peer.")
    elif skipped := [name for name, module in groups.items() if module.startswith("gpu.")]:
        print(f"No GPU with PyTorch and Triton here, so these do not run: {', '.join(skipped)}.")

    results = []
    for result in messages:
        results.append(result)
        print(report.row(result), flush=True)
        saved = json.dumps({"machine": machine, "results": results}, indent=1, default=str)
        options.json.write_text(saved + "\n")
    for line in report.means(results):
        print(line)
    if not results:
        sys.exit("No case ran.")
    failed = sum(bool(result["errors"]) for result in results)
    print(f"{len(results) - failed} right, {failed} failed; saved in {options.json}")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
