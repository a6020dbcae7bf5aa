"""Fixtures that run a test's kernels on the simulator for each target, or with `--gpu` on the GPU.

A test that takes `run` or `target` is repeated for each target. To take other targets than the
default ones, or fewer, mark it (or its module) with `pytest.mark.targets("sm_90a", "gfx950")`.
With `targets("sm_90a", any=True)` it also takes any other that `--target` or the GPU asks for.
"""

import functools
import os
import sys
import tempfile

import pytest

DEFAULT_TARGETS = ("sm_80", "sm_90a", "gfx942")


def pytest_addoption(parser):
    parser.addoption(
        "--target", action="append", help=f"repeatable; default: {', '.join(DEFAULT_TARGETS)}"
    )
    parser.addoption("--gpu", action="store_true", help="run kernels on the NVIDIA or AMD GPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "targets(*names): run on these targets, not the default")
    config.addinivalue_line("markers", "gpu: runs only with --gpu")
    config.addinivalue_line("markers", "simulator: runs only without --gpu")

    if config.getoption("gpu") and not get_gpu_targets():
        raise pytest.UsageError("--gpu needs an NVIDIA or AMD GPU that Tilewright compiles for")

    cache = tempfile.TemporaryDirectory(prefix="tilewright-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["TILEWRIGHT_CACHE_DIR"] = cache.name
    os.environ["TILEWRIGHT_VERIFY"] = "1"


def get_gpu_targets():
    from gpu_mirror import find_gpu

    return find_gpu()[1]


def pytest_generate_tests(metafunc):
    if "target" not in metafunc.fixturenames:
        return
    gpu = metafunc.config.getoption("gpu")
    asked = metafunc.config.getoption("target") or (gpu and get_gpu_targets())
    if marker := metafunc.definition.get_closest_marker("targets"):
        targets = [t for t in marker.args if not asked or t in asked]
        if marker.kwargs.get("any") and asked and not (gpu and targets):
            targets = asked
    else:
        targets = asked or DEFAULT_TARGETS
    if gpu:
        targets = [t for t in targets if t in get_gpu_targets()]
    metafunc.parametrize("target", targets)


def pytest_runtest_setup(item):
    gpu = item.config.getoption("gpu")
    if item.get_closest_marker("gpu") and not gpu:
        pytest.skip("needs --gpu")
    if item.get_closest_marker("simulator") and gpu:
        pytest.skip("needs the simulator")


def launch(config, kernel, args):
    """Runs a kernel on NumPy arrays, or with `--gpu` on their mirrors, and waits for it."""
    import tilewright as tw

    if config.getoption("gpu"):
        from gpu_mirror import mirrored

        with mirrored(args) as on_device:
            kernel(*on_device)
    else:
        kernel(*args)
        tw.synchronize()


@pytest.fixture
def run(request, target):
    """run(kernel, *args, **options) launches a kernel on NumPy arrays and waits for it."""
    return lambda kernel, *args, **options: launch(
        request.config, kernel.options(target=target, **options), args
    )


@functools.cache
def retarget(kernel, target):
    return kernel.options(target=target)


@pytest.fixture
def ops_on_target(monkeypatch, target):
    """Has `tilewright.ops` compile for the target. A kernel keeps the one of its first call."""
    import tilewright as tw

    monkeypatch.setenv("TILEWRIGHT_TARGET", target)
    for name in [name for name in sys.modules if name.startswith("tilewright.ops.")]:
        for key, value in vars(sys.modules[name]).items():
            if isinstance(value, tw.Kernel):
                monkeypatch.setattr(sys.modules[name], key, retarget(value, target))
