"""Lets a test write a module of kernels, since a kernel needs a source file."""

from types import ModuleType


def load(path, text):
    """Saves a module, given as text or as bytes, and imports it."""
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    module = ModuleType("kernels")
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
