"""The README's program and every operation launch within each card's limits, on the stand-in."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import stand_in
from stand_in import CARDS, Card, call_on

import tilewright as tw
from tilewright import _native, ops

pytestmark = [stand_in.needs_driver, pytest.mark.simulator]

TARGETS = {"sm_87": "sm_80", "sm_90": "sm_90a", "sm_110": "sm_100"}
# No such card exists. It has less shared memory than any chip whose code it runs.
SMALL = Card("sm_130", 65_536, 6, 8)


def empty(*shape, dtype=tw.bfloat16):
    """Nothing reads or writes it, so it takes no memory."""
    return np.empty(shape, dtype)


def fp8_operands(*scales):
    a = empty(4_096, 4_096, dtype=tw.float8_e4m3fn)
    return a, a.T, *(empty(*shape, dtype=tw.float32) for shape in scales)


# The calls that ask the most of a card: its largest tiles, and its most CTAs in a program.
CALLS = {
    "attention": lambda: [[empty(1, 8, 2_048, dim)] * 3 + [dim == 128] for dim in (128, 256)],
    "cross_entropy": lambda: [[empty(256, 1 << 16), empty(256, dtype=tw.int64)]],
    "cumsum": lambda: [[empty(*shape, dtype=tw.float32)] for shape in ([1 << 24], [600, 1 << 15])],
    "grouped_matmul": lambda: [[empty(4_096, 512), empty(2, 512, 4_096), empty(2, dtype=tw.int32)]],
    "int4_matmul": lambda: [[empty(512, 256), empty(512, 128, dtype=tw.uint8), empty(2, 512)]],
    "layer_norm": lambda: [[empty(256, 1 << 16)]],
    "linear_recurrence": lambda: [[empty(4, 1 << 16, dtype=tw.float32)] * 2],
    "matmul": lambda: [[empty(4_096, 4_096)] * 2, [empty(64, 8_192), empty(8_192, 64)]],
    "rms_norm": lambda: [[empty(256, 1 << 16), empty(1 << 16)]],
    "scaled_matmul": lambda: [fp8_operands([4_096], [4_096]), fp8_operands([4_096, 32], [32, 32])],
    "softmax": lambda: [[empty(256, 1 << 16)]],
    "tiled_matmul": lambda: [[[[empty(2_048, 2_048)] * 2] * 2] * 2],
}


def launch_readme(target=None):
    readme = (stand_in.ROOT / "README.md").read_text("utf-8")
    Path("program.py").write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], "utf-8")
    names = runpy.run_path("program.py")
    kernel, arrays = names["matmul"].options(target=target), [names[name] for name in "abc"]
    kernel(*arrays)
    explanation = kernel.explain(*arrays)
    print(stand_in.count_launches(), str(explanation).split()[2], explanation.shared_bytes)


def launch_everything():
    for name in ops.__all__:
        for arguments in CALLS[name]():
            before = stand_in.count_launches()
            getattr(ops, name)(*arguments)
            assert stand_in.count_launches() > before, name
    tw.synchronize()
    print("launched")


def test_every_chip_has_a_card():
    assert {TARGETS.get(card.chip, card.chip) for card in CARDS.values()} == {
        target for target in _native.TARGETS if target not in ("sm_100a", "sm_103a", "sm_120a")
    }


def explain_readme():
    launch_readme()
    names = runpy.run_path("program.py")
    print(names["matmul"].explain(*(names[name] for name in "abc")))


@pytest.mark.parametrize("name", ["B200", "RTX 5090"])
def test_an_untried_target_is_asked_for_or_earned(tmp_path, name):
    card, cache = CARDS[name], {"TILEWRIGHT_CACHE_DIR": str(tmp_path / "cache")}
    plain, best = card.chip, f"{card.chip}a"

    def find_default(card):
        text = "\n".join(call_on(card, tmp_path, explain_readme, **cache))
        target = re.search(r"^matmul for (\w+)", text, re.MULTILINE)[1]
        assert (f"`tile-doctor --target {best}` checks it" in text) == (target == plain)
        return target

    def consult(passes, *flags):
        """The stand-in computes nothing, so the checks' outcome is given."""
        script = f"import tilewright._doctor as d; d._check = lambda *_: {passes}; d.main({flags})"
        return stand_in.run_on(card, tmp_path, "-c", script, **cache).stdout

    assert call_on(card, tmp_path, launch_readme, best, **cache)[-1].split()[:2] == ["2", best]
    assert f"--target {best}" in consult(True)
    consult(True, "--target", best, "--only", "products")
    assert find_default(card) == plain
    assert f"{best} is the default" in consult(True, "--target", best)
    assert (find_default(card), find_default(card._replace(version=13010))) == (best, plain)
    assert f"{best} is not the default" in consult(False, "--only", "products")
    assert find_default(card) == plain


@pytest.mark.parametrize("name", CARDS)
def test_the_readme_launches(tmp_path, name):
    card = CARDS[name]
    launches, target, shared_bytes = call_on(card, tmp_path, launch_readme)[-1].split()
    assert (launches, target) == ("2", TARGETS.get(card.chip, card.chip))
    assert 0 < int(shared_bytes) <= card.shared_bytes


@pytest.mark.parametrize(
    ("card", "given", "taken", "stages"),
    [
        (CARDS["A100"], "sm_80", "sm_80", 4),
        (CARDS["L4"], "sm_80", "sm_80", 3),
        (SMALL, "sm_80", "sm_80", 2),
        (SMALL, None, "sm_120", 1),
    ],
)
def test_a_target_keeps_within_the_card(tmp_path, card, given, taken, stages):
    _, found, shared_bytes = call_on(card, tmp_path, launch_readme, given)[-1].split()
    assert found == taken
    assert stages * 32_768 <= int(shared_bytes) <= card.shared_bytes


@pytest.mark.parametrize(
    "card",
    [
        *(pytest.param(card, id=name) for name, card in CARDS.items()),
        pytest.param(SMALL, id="a later, smaller card"),
        pytest.param(
            CARDS["MI300X"]._replace(version=60000000, has_memory_pools=False), id="ROCm 6.0"
        ),
    ],
)
def test_every_operation_launches(tmp_path, card):
    assert call_on(card, tmp_path, launch_everything) == ["launched"]
