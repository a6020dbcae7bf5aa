"""Runs cases in a process of their own, so that a fault or a hang costs only the case at fault."""

import importlib
import multiprocessing
import platform
import sys
import traceback
from pathlib import Path

from harness import describe, measure

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(groups, pattern, timeout):
    """Yields a description of the machine, then the result of each case that matches `pattern`."""
    context = multiprocessing.get_context("spawn")
    finished, described = set(), False
    while True:
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(sender, groups, pattern, finished))
        process.start()
        sender.close()
        current = None
        try:
            while receiver.poll(timeout):
                kind, content = receiver.recv()
                if kind == "end":
                    return
                if kind == "machine" and not described:
                    described = True
                    yield content
                elif kind == "start":
                    current = content
                elif kind == "result":
                    finished.add(current)
                    yield {"name": current, **content}
                elif kind == "restart":
                    break
            else:
                raise TimeoutError(f"no result in {timeout} s")
        except (EOFError, TimeoutError) as error:
            if current is None:
                raise
            if current not in finished:
                finished.add(current)
                yield {"name": current, "errors": {"case": str(error) or "the process died"}}
        finally:
            process.kill()
            process.join()


def _serve(sender, groups, pattern, finished):
    sys.path.append(str(EXAMPLES))
    machine = _machine()
    sender.send(("machine", machine))
    for group, module in groups.items():
        if group in finished or (module.startswith("gpu.") and not machine["gpu"]):
            continue
        sender.send(("start", group))
        try:
            members = vars(importlib.import_module(module))
        except Exception as error:
            sender.send(("result", _failure(error)))
            continue
        for name, function, case in _cases(group, members):
            if name in finished or not pattern.search(name):
                continue
            sender.send(("start", name))
            sender.send(("result", _result(function, case)))
            if machine["gpu"] and not _gpu_works():
                sender.send(("restart", None))
                return
    sender.send(("end", None))


def _cases(group, members):
    for name, function in members.items():
        if getattr(function, "__module__", None) == members["__name__"]:
            for case in getattr(function, "cases", ()):
                arguments = f"({', '.join(map(str, case))})" if case else ""
                yield f"{group}.{name}{arguments}", function, case


def _result(function, case):
    try:
        comparison = function(*case)
        seconds, errors = measure(comparison)
    except Exception as error:
        return _failure(error)
    first = next(iter(comparison.contenders))
    peers = [name for name in seconds if name != first] if first in seconds else []
    return {
        "first": first,
        "seconds": seconds,
        "ratios": {name: seconds[name] / seconds[first] for name in peers},
        "bytes": comparison.bytes,
        "flops": comparison.flops,
        "notes": comparison.notes,
        "errors": errors,
    }


def _failure(error):
    return {"errors": {"case": describe(error)}, "traceback": traceback.format_exc()}


def _machine():
    machine = {"gpu": None, "python": platform.python_version()}
    try:
        import torch
        import triton
    except ModuleNotFoundError:
        return machine
    if torch.cuda.is_available():
        machine["gpu"] = torch.cuda.get_device_name()
    return machine | {"torch": str(torch.__version__), "triton": triton.__version__}


def _gpu_works():
    """After a fault in a kernel, every later call in the process fails."""
    import torch

    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True
