"""The on-disk cache of compiled variants and tuning results.

An entry is one file, named by the digest of its key. It opens with a digest of that name and its
contents, so a damaged entry reads as a missing one. It appears by a rename, so no reader sees half
of it and no lock is needed. Any entry can be made again, so a failure to read or write is no error.
"""

import contextlib
import hashlib
import json
import os
import re
import tempfile
import warnings
from pathlib import Path

from . import _native

_DEFAULT_MEGABYTES = 1024
_DIGEST_BYTES = hashlib.sha256().digest_size

# Each folder is trimmed to its share of the limit on its own, so a write scans few files.
_FOLDERS = 16
# Entries, and what killed writers leave behind. Nothing else is ever deleted.
_OURS = re.compile(r"[0-9a-f]{64}(\.\w+\.part)?")

# The compiler that this process has loaded. No other build sees its entries.
_COMPILER = os.stat(_native.COMPILER_FILE)
BUILD = (_COMPILER.st_size, _COMPILER.st_mtime_ns)


def load(key: object) -> bytes | None:
    """What was stored under `key`, which is anything that JSON can hold."""
    if not _limit():
        return None
    try:
        path = _path(key)
        entry = path.read_bytes()
    except OSError:
        return None
    contents = entry[_DIGEST_BYTES:]
    if entry[:_DIGEST_BYTES] != _seal(path, contents):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return contents


def store(key: object, contents: bytes) -> None:
    """Keeps `contents`, at the cost of the entries that were used longest ago."""
    share = _limit() // _FOLDERS
    if _DIGEST_BYTES + len(contents) > share:
        return
    with contextlib.suppress(OSError):
        path = _path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, part = tempfile.mkstemp(prefix=f"{path.name}.", suffix=".part", dir=path.parent)
        try:
            with open(handle, "wb") as file:
                file.write(_seal(path, contents) + contents)
            os.replace(part, path)
        finally:
            Path(part).unlink(missing_ok=True)
        _trim(path, share)


def _limit() -> int:
    text = os.environ.get("TILEWRIGHT_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        warnings.warn(f"TILEWRIGHT_CACHE_MB={text} is ignored: it is no whole number", stacklevel=1)
        return _DEFAULT_MEGABYTES << 20
    return int(text) << 20


def _path(key: object) -> Path:
    root = os.environ.get("TILEWRIGHT_CACHE_DIR") or os.path.join(
        os.environ.get("XDG_CACHE_HOME") or "~/.cache", "tilewright"
    )
    name = hashlib.sha256(json.dumps([BUILD, key], sort_keys=True).encode()).hexdigest()
    return Path(os.path.expanduser(root), name[0], name)


def _seal(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + contents).digest()


def _trim(newest: Path, room: int) -> None:
    files = []
    for entry in os.scandir(newest.parent):
        if _OURS.fullmatch(entry.name):
            with contextlib.suppress(FileNotFoundError):  # Another process trims too.
                status = entry.stat()
                files.append(
                    (entry.name == newest.name, status.st_mtime_ns, status.st_size, entry.path)
                )
    for _, _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            Path(path).unlink(missing_ok=True)
