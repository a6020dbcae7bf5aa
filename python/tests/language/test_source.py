"""Finding a kernel's source, noticing what it depends on, and the IR that comes of it."""

from __future__ import annotations

import functools
import linecache
import re
from types import SimpleNamespace

import numpy as np
import pytest
from modules import load

import tilewright as tw
from tilewright import Const as Fixed
from tilewright._frontend import ArraySpec, const_parameters, translate

pytestmark = pytest.mark.targets("sm_90a")

MODULE = """\
import tilewright as tw

def größe():
    return 7

@tw.kernel(num_warps=1)
def füllen(x):
    '''Text that starts a line
def füllen(y):
    '''
    for _ in tw.grid(1):
        x[0] = größe()
"""


def stored(run, kernel, *args):
    x = np.zeros(1)
    run(kernel, x, *args)
    return x[0]


def test_files_as_people_save_them(run, tmp_path):
    text = MODULE.replace("\n", "\r\n").encode("utf-8-sig")
    assert stored(run, load(tmp_path / 'my "ü" kernels.py', text).füllen) == 7


def test_a_notebook_cell(run, monkeypatch):
    name, cell = "<cell 1>", {}
    lines = (MODULE + "await asyncio.sleep(0)\n").splitlines(keepends=True)
    monkeypatch.setitem(linecache.cache, name, (0, None, lines, name))
    exec(compile(MODULE, name, "exec"), cell)
    assert stored(run, cell["füllen"]) == 7


def test_a_function_without_source():
    names = {}
    exec(MODULE, names)
    with pytest.raises(tw.CompileError, match=r"the source of füllen\(\) is not available"):
        names["füllen"](np.zeros(1))


def test_a_file_that_is_edited_after_its_import(run, tmp_path):
    path = tmp_path / "kernels.py"
    old = load(path, MODULE)
    path.write_text(MODULE.replace("7", "80"), "utf-8")
    assert stored(run, old.füllen) == 7
    assert stored(run, load(path, MODULE.replace("7", "900")).füllen) == 900

    helpers = load(tmp_path / "helpers.py", "def size():\n    return 1\n")
    (tmp_path / "helpers.py").write_text("def size():\n    return 20\n")
    old.größe = helpers.size
    with pytest.raises(tw.CompileError, match=r"has changed since size\(\) was imported"):
        stored(run, old.füllen)


@tw.kernel(num_warps=1)
def store(x, FUNCTION: tw.Const):
    for _ in tw.grid(1):
        x[0] = FUNCTION()


def test_lambdas_on_one_line(run):
    a, b, c, d = lambda: 1, lambda: 20, (lambda v: lambda: v)(300), lambda f=lambda: 4000: f()
    assert stored(run, store, lambda: a() + b() + c() + d()) == 4321


def test_decorated_kernels_and_kernels_as_helpers(run):
    def with_value(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            function(args[0], lambda: args[1] + kwargs["extra"])

        return wrapper

    @tw.kernel(num_warps=1)
    @with_value
    def forward(x, value, *, extra=2):
        store(x, value)

    assert stored(run, forward, 40) == 42


def test_postponed_annotations():
    def kernel(x: tw.Array, a: tw.Const, b: Fixed, c: "tw.Const", n: int): ...  # noqa: UP037

    assert const_parameters(kernel) == {"a", "b", "c"}


OFFSET = 1


def test_a_launch_follows_what_the_kernel_read(run, monkeypatch):
    scale, settings, sizes = 1, SimpleNamespace(bias=0), {"rows": [0]}

    def helper(v=0, *, w=0):
        return v + w

    def value():
        return OFFSET * scale + settings.bias + sizes["rows"][0] + helper()

    assert stored(run, store, value) == 1
    monkeypatch.setitem(globals(), "OFFSET", 2)
    assert stored(run, store, value) == 2
    scale = 3
    assert stored(run, store, value) == 6
    settings.bias = 10
    assert stored(run, store, value) == 16
    sizes["rows"][0] = 100
    assert stored(run, store, value) == 116
    helper.__defaults__ = (1000,)
    assert stored(run, store, value) == 1116
    helper.__kwdefaults__["w"] = 4
    assert stored(run, store, value) == 1120
    helper.__code__ = (lambda v=0, *, w=0: v - w).__code__
    assert stored(run, store, value) == 1112


def ops(function, **arguments):
    """The names of a kernel's ops, but for constants, in order."""
    text = translate(function, arguments).text
    return [
        op for op in re.findall(r"^(?:[%\d, ]+= )?(\w+\.\w+)", text, re.M) if "constant" not in op
    ]


def test_a_product_loop_holds_nothing_else():
    def product(a, c, n, EXIT: tw.Const):
        for _ in tw.grid(1):
            m, acc = tw.span(0, 16), tw.zeros((16, 16), tw.float32)
            for k in range(0, n, 16):
                if EXIT:
                    break
                acc = tw.dot(a[m, tw.span(k, 16)], a[tw.span(k, 16), m].astype(a.dtype), acc)
            c[m, m] = acc
            a[m, m] = a[m, m]

    a, c = ArraySpec(tw.float16, 2), ArraySpec(tw.float32, 2)
    assert ops(product, a=a, c=c, n=int, EXIT=False) == [
        *("tile.kernel", "tile.grid", "scf.for", "tile.load", "tile.load", "tile.dot"),
        *("scf.yield", "tile.store", "tile.load", "tile.store"),
    ]


def test_scalar_logic_needs_no_branch():
    def logic(a, b):
        tw.require(0 <= a < b or a == 7)
        for _ in tw.grid(1):
            pass

    found = ops(logic, a=int, b=int)
    assert {"arith.andi", "arith.ori"} <= set(found) and "scf.if" not in found


def test_the_language_works_only_in_kernels():
    assert tw.cdiv(7, 2) == 4 and list(tw.static_range(1, 3)) == [1, 2]
    with pytest.raises(RuntimeError, match=r"only inside a @tw\.kernel"):
        tw.arange(4)
