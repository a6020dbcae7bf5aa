"""The on-disk cache, alone and behind kernels in separate processes."""

import os
import subprocess
import sys

import pytest

from tilewright import _cache

SCRIPT = """\
import os, signal, sys
import numpy as np
import tilewright as tw
from tilewright import _cache

AMOUNT, mode = int(sys.argv[1]), sys.argv[2]
stores, store = [], _cache.store
_cache.store = lambda *entry: (stores.append(entry), store(*entry))
if mode == "killed":
    os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

@tw.kernel(target="gfx942" if mode == "amd" else None)
def put(x):
    for i in tw.grid(x.shape[0]):
        x[i] = AMOUNT

x = np.zeros(os.getpid() % 7 + 2, "int32")
put(x)
print(x[-1], "compiled" if stores else "cached")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "ca che"))
    return tmp_path / "ca che"


@pytest.fixture
def start(tmp_path, folder):
    (script := tmp_path / "script.py").write_text(SCRIPT)

    def start(amount, mode="plain"):
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, script, str(amount), mode]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def output(process):
    return process.communicate()[0].strip()


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_second_process_compiles_only_what_changed(start):
    assert output(start(1)) == "1 compiled"
    assert output(start(1)) == "1 cached"
    assert output(start(2)) == "2 compiled"
    assert output(start(1, "amd")) == "1 compiled"


def test_concurrent_processes_after_a_killed_writer(start, folder):
    assert output(start(3, "killed")) == ""
    assert [path.suffix for path in files(folder)] == [".part"]
    processes = [start(3) for _ in range(3)]
    assert {output(process).split()[0] for process in processes} == {"3"}
    assert output(start(3)) == "3 cached"


def test_damaged_entries_are_replaced(start, folder):
    assert output(start(4)) == "4 compiled"
    for path in files(folder):
        path.write_bytes(path.read_bytes()[:-9])
    assert output(start(4)) == "4 compiled"
    assert output(start(4)) == "4 cached"


def test_a_home_that_cannot_be_written(start, monkeypatch):
    monkeypatch.delenv("TILEWRIGHT_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", os.devnull)  # Permissions would not stop the superuser.
    assert output(start(5)) == "5 compiled"


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data + b"\0", lambda data: data[:-1] + b"X", bytes.upper],
)
def test_any_damage_is_a_miss(folder, damage):
    _cache.store("key", b"contents")
    assert _cache.load("key") == b"contents"
    (path,) = files(folder)
    path.write_bytes(damage(path.read_bytes()))
    assert _cache.load("key") is None


def test_an_entry_under_another_name_is_a_miss(folder):
    _cache.store("one", b"1")
    _cache.store("two", b"2")
    first, second = files(folder)
    second.write_bytes(first.read_bytes())
    assert {_cache.load("one"), _cache.load("two")} in ({b"1", None}, {b"2", None})


def test_another_build_has_other_entries(folder, monkeypatch):
    _cache.store("key", b"contents")
    monkeypatch.setattr(_cache, "BUILD", "another")
    assert _cache.load("key") is None


def test_the_size_is_bounded_and_what_is_used_stays(folder, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_MB", "1")
    _cache.store("used", b"u" * 20_000)
    (foreign := files(folder)[0].with_name("notes.txt")).write_text("not an entry")
    for number in range(200):
        for path in files(folder):  # The file system's clock is too coarse to order these.
            os.utime(path, (0, path.stat().st_mtime - 1))
        assert _cache.load("used")
        _cache.store(number, b"x" * 20_000)
    assert 500_000 < sum(path.stat().st_size for path in files(folder)) <= 1 << 20
    assert _cache.load(199) and foreign.exists()


def test_a_size_of_zero_switches_it_off(folder, monkeypatch):
    _cache.store("old", b"contents")
    monkeypatch.setenv("TILEWRIGHT_CACHE_MB", "0")
    _cache.store("new", b"contents")
    assert len(files(folder)) == 1 and _cache.load("old") is None


def test_a_size_that_is_no_number(folder, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_MB", "2G")
    with pytest.warns(UserWarning, match="TILEWRIGHT_CACHE_MB=2G is ignored"):
        _cache.store("key", b"contents")
    assert len(files(folder)) == 1


def test_the_default_place(tmp_path, monkeypatch):
    monkeypatch.delenv("TILEWRIGHT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    _cache.store("key", b"contents")
    assert len(files(tmp_path / "tilewright")) == 1
