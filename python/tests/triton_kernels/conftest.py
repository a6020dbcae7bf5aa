"""These tests need PyTorch and Triton, which `./dev triton` installs."""

import importlib.util

import pytest

if not all(map(importlib.util.find_spec, ("torch", "triton"))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def triton_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        yield


@pytest.fixture
def device(request, monkeypatch):
    """Where tensors go, with Tilewright enabled and no fallback."""
    import torch

    import tilewright.triton

    if "target" in request.fixturenames:
        monkeypatch.setenv("TILEWRIGHT_TARGET", request.getfixturevalue("target"))
    torch.manual_seed(0)
    tilewright.triton.enable(fallback=False)
    yield "cuda" if request.config.getoption("gpu") else "cpu"
    tilewright.triton.disable()
