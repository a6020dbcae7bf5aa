"""Turns results into lines of a table. A ratio above 1 means that the first contender is faster."""

import statistics
import textwrap

NAME_WIDTH = 44
ERROR_LINES = 6


def row(result):
    seconds = result.get("seconds", {})
    cells = [f"{result['name']:<{NAME_WIDTH}}"]
    if (first := seconds.get(result.get("first"))) is not None:
        cells += [f"{_duration(first):>9}", f"{_rate(result, first):>13}"]
        cells += [f"{name} {ratio:.2f}x" for name, ratio in result["ratios"].items()]
    else:
        cells += [f"{name} {_duration(value)}" for name, value in seconds.items()]
    cells += [f"{key}={value}" for key, value in result.get("notes", {}).items()]
    lines = ["  ".join(cells).rstrip()]
    for name, error in result["errors"].items():
        head = "\n".join(error.splitlines()[:ERROR_LINES])
        lines.append(textwrap.indent(f"FAILED {name}: {head}", "    "))
    return "\n".join(lines)


def means(results):
    """For benchmarks with several cases, the geometric mean and the least of each ratio."""
    cases = {}
    for result in results:
        cases.setdefault(result["name"].partition("(")[0], []).append(result.get("ratios", {}))
    for name, ratios in cases.items():
        cells = [
            f"{peer} {statistics.geometric_mean(case[peer] for case in ratios):.2f}x "
            f"(least {min(case[peer] for case in ratios):.2f}x)"
            for peer in ratios[0]
            if all(peer in case for case in ratios)
        ]
        if len(ratios) > 2 and cells:
            yield f"{name:<{NAME_WIDTH}}  {'geometric mean':>24}  {'  '.join(cells)}"


def _duration(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def _rate(result, seconds):
    if result["flops"]:
        return f"{result['flops'] / seconds / 1e12:,.0f} TFLOP/s"
    return f"{result['bytes'] / seconds / 1e9:,.0f} GB/s" if result["bytes"] else ""
