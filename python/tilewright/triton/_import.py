"""A kernel as Triton's cache keeps it, and the programs that it becomes."""

import dataclasses
import functools
import json
from typing import Any, Final, NamedTuple, Self

from triton._C.libtriton import ir

from .. import _native
from .._arrays import HOST
from .._devices import list_package_directories, open_device
from .._errors import CompileError, NativeNote
from .._options import Options
from ._simulator import has_gpu

_MOST_THREADS: Final = 1024


class Translation(NamedTuple):
    text: str
    parameters: list[tuple[str, int, int]]
    """Each one's role, the argument of Triton's IR that it comes from, and its multiple."""
    notes: list[NativeNote]


@dataclasses.dataclass(frozen=True)
class Import:
    ttir: str
    check: bool
    options: Options
    regular: Translation
    """For arguments that are as Triton has specialised them, and not negative."""

    @classmethod
    def of(cls, module: Any, metadata: dict[str, Any], check: bool) -> Self:
        ttir, target = print_generic(module), _find_target(metadata["target"])
        # Triton's `num_stages` is tuned to its own pipeliner, and most authors leave it alone.
        options = Options().changed(
            {
                "target": target,
                "num_warps": min(
                    metadata["num_warps"], _MOST_THREADS // _native.CHIPS[target].warp_size
                ),
                "num_ctas": metadata["num_ctas"],
                "fma": bool(metadata["enable_fp_fusion"]),
            }
        )
        return cls(ttir, check, options, Translation(*_native.import_triton(ttir, [], check)))

    def to_bytes(self) -> bytes:
        return json.dumps([self.ttir, self.check, vars(self.options), self.regular]).encode()

    @classmethod
    def from_bytes(cls, payload: bytes) -> Self:
        ttir, check, options, regular = json.loads(payload)
        return cls(ttir, check, Options(**options), Translation(*regular))

    def translate(self, irregular: list[int]) -> Translation:
        if not irregular:
            return self.regular
        return Translation(*_native.import_triton(self.ttir, irregular, self.check))

    def make_program(
        self, translation: Translation, on_host: bool, shared_bytes: int | None = None
    ) -> _native.Program:
        options = dataclasses.replace(self.options, check=(self.check and on_host) or None)
        return _make_program(translation.text, options, shared_bytes)

    def precompile(self) -> tuple[int, int, int]:
        """Compiles the likeliest variant, while Triton can still take the kernel over.

        Gives its registers, spilled bytes and shared bytes.
        """
        program = self.make_program(self.regular, on_host=not has_gpu())
        return program.precompile(is_disjoint=True, for_simulator=not has_gpu())


@functools.lru_cache(maxsize=256)
def _make_program(text: str, options: Options, shared_bytes: int | None) -> _native.Program:
    source = _native.Source(text, "<triton>", None)
    # An autotuner tries configs that spill on purpose, and Triton is silent on them.
    return _native.Program(source, options, list_package_directories(), shared_bytes, is_quiet=True)


def print_generic(module: Any) -> str:
    """Triton has no flag for MLIR's generic form, but prints it for a module that fails to verify.

    One does if it has an attribute without a dialect, and nothing can remove that again.
    """
    module.set_attr("generic", ir.builder(module.context).get_int32_attr(1))
    return str(module)


def _find_target(target: Any) -> str:
    """This may run in one of Inductor's workers, which must not open the GPU."""
    if not has_gpu():
        return open_device(HOST).target
    if target.backend == "cuda":
        chips = _native.rank_cuda_targets(target.arch, shared_bytes=0)
    else:
        chips = [chip for chip in _native.TARGETS if chip == target.arch]
    if not chips:
        raise CompileError(f"Tilewright has no target for {target.backend} {target.arch}")
    return _native.find_tried_target(chips)
