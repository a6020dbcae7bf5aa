"""Fixtures that run a test's kernels on the simulator for each target, or with `--gpu` on the GPU.

A test that takes `run` or `target` is repeated for each target. To take other targets than the
default ones, or fewer, mark it (or its module) with `pytest.mark.targets("sm_90a", "gfx950")`.
"""

import os
import tempfile

import pytest

DEFAULT_TARGETS = ("sm_80", "sm_90a", "gfx942")
HOPPER_TARGETS = ("sm_80", "sm_90a")


def pytest_addoption(parser):
    parser.addoption(
        "--target", action="append", help=f"repeatable; default: {', '.join(DEFAULT_TARGETS)}"
    )
    parser.addoption("--gpu", action="store_true", help="run kernels on a Hopper GPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "targets(*names): run on these targets, not the default")
    config.addinivalue_line("markers", "gpu: runs only with --gpu")
    config.addinivalue_line("markers", "simulator: runs only without --gpu")

    cache = tempfile.TemporaryDirectory(prefix="tilewright-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["TILEWRIGHT_CACHE_DIR"] = cache.name
    os.environ["TILEWRIGHT_VERIFY"] = "1"


def pytest_generate_tests(metafunc):
    if "target" not in metafunc.fixturenames:
        return
    asked = metafunc.config.getoption("target")
    if marker := metafunc.definition.get_closest_marker("targets"):
        targets = [t for t in marker.args if not asked or t in asked]
    else:
        targets = asked or DEFAULT_TARGETS
    if metafunc.config.getoption("gpu"):
        targets = [t for t in targets if t in HOPPER_TARGETS]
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
