"""A compiler for no target. Being asked about one is the cue to obey `TILEWRIGHT_TRITON`."""

from triton.backends.compiler import BaseBackend

from . import is_enabled


class Compiler(BaseBackend):  # type: ignore[misc]
    @staticmethod
    def supports_target(target: object) -> bool:
        is_enabled()
        return False


# Triton takes only a class that is not abstract, and the methods differ among its versions.
Compiler.__abstractmethods__ = frozenset()
