"""The compiler, the runtime and the warm launch path, from python/native."""

import enum
from collections.abc import Callable, Sequence
from typing import Any, Final, Generic, ParamSpec, TypeVar, final, overload

from ._arrays import Leaf
from ._dtypes import DType
from ._errors import NativeNote
from ._options import Options

_P = ParamSpec("_P")
_R = TypeVar("_R")

TARGETS: Final[tuple[str, ...]]
CHIPS: Final[dict[str, Chip]]
COMPILER_FILE: Final[str]

# The traits of a launcher's parameter.
POSITIONAL: Final[int]
KEYWORD: Final[int]
REST: Final[int]
CONSTANT: Final[int]
SIZED: Final[int]

def call_untraced(
    function: Callable[..., _R], arguments: tuple[object, ...], keywords: dict[str, Any]
) -> _R:
    """Calls `function` so that `torch.compile` does not trace it."""

def needs_dispatcher(arguments: tuple[object, ...], keywords: dict[str, Any]) -> bool:
    """Whether PyTorch must see an operation on these: to trace, differentiate or autocast it."""

def is_current(entry: tuple[Any, ...]) -> bool:
    """Whether all that the front end read for this entry of a kernel is unchanged."""

def record_calls(
    function: Callable[..., object], arguments: tuple[object, ...], keywords: dict[str, Any]
) -> list[tuple[Any, tuple[object, ...], dict[str, Any]]]:
    """Each kernel that `function` calls, with its arguments. None of them is launched."""

def replay(
    recipes: dict[bytes, Any],
    learn: Callable[[bytes, tuple[Any, ...], dict[str, Any]], object],
    function: Callable[..., object],
    arguments: tuple[object, ...],
    keywords: dict[str, Any],
) -> Any:
    """Follows the arguments' recipe. Else it calls `learn` or, if none can exist, `function`."""

def set_traced_call(kind: type, function: Callable[..., object]) -> None:
    """Makes `function` the `__call__` that look-ups find, while calls keep to the native slot."""

def describe(name: str, value: object) -> list[Leaf]:
    """The arrays and scalars in an argument, as a launch would see them."""

def import_triton(
    ttir: str, irregular: Sequence[int], check: bool
) -> tuple[str, list[tuple[str, int, int]], list[NativeNote]]:
    """Tile IR, each parameter's `triton.source`, and what is outside the guarantee."""

def rank_cuda_targets(capability: int, shared_bytes: int) -> list[str]:
    """The chips whose code an NVIDIA GPU runs, the best first."""

def find_tried_target(targets: Sequence[str]) -> str:
    """The first of such chips whose instructions have all run on some GPU."""

@final
class Chip:
    """A row of the table of chips. Its fields are those of include/tile/Target/Chip.h."""

    name: Final[str]
    vendor: Final[str]
    warp_size: Final[int]
    shared_bytes: Final[int]
    max_registers: Final[int]
    max_cluster: Final[int]
    has_peer_shared: Final[bool]
    has_async_copy: Final[bool]
    has_bulk_copy: Final[bool]
    has_bulk_multicast: Final[bool]
    tensor_columns: Final[int]
    has_tensor_mover: Final[bool]
    has_narrow_fp8_sums: Final[bool]
    has_grouped_products: Final[bool]
    matrix_instructions: Final[list[tuple[str, int, int, int]]]
    def describe_occupancy(self, threads: int, registers: int, shared_bytes: int) -> str: ...
    def find_program(
        self, package_directories: Sequence[str]
    ) -> tuple[str, tuple[int, int] | None]:
        """The path of `ptxas` or `ld.lld`, and its release if that is known."""

    def find_math_library(self, package_directories: Sequence[str]) -> str: ...

@final
class Gpu:
    """What the driver says. Its fields are those of `GpuInfo`."""

    architecture: Final[str]
    targets: Final[list[str]]
    shared_bytes: Final[int]
    release: Final[tuple[int, int]]
    has_memory_pools: Final[bool]
    launches_cooperative: Final[bool]
    captures_cooperative: Final[bool]

@final
class Device:
    @staticmethod
    def cuda(ordinal: int) -> Device: ...
    @staticmethod
    def hip(ordinal: int) -> Device: ...
    @staticmethod
    def simulator(target: str, seed: int, check: bool, finds_races: bool = True) -> Device: ...
    def trust(self) -> None:
        """Makes a GPU's best target its default, even if that is untried."""
    @property
    def target(self) -> str: ...
    @property
    def name(self) -> str: ...
    @staticmethod
    def count_cuda() -> int: ...
    @staticmethod
    def count_hip() -> int: ...
    @property
    def chip(self) -> Chip: ...
    @property
    def gpu(self) -> Gpu | None: ...
    @property
    def shared_bytes(self) -> int:
        """What a CTA may use: the chip's, or less if the GPU has less."""

    @property
    def multiprocessors(self) -> int: ...
    def can_run(self, target: str) -> bool: ...
    def takes_binary(self, target: str) -> bool:
        """Whether it loads the target's binaries, and not PTX or the simulator's code."""

    def synchronize(self) -> None: ...
    def wait(self, stream: int) -> bool:
        """Gives False, without waiting, if a graph is capturing the stream."""

    def allocate(self, size: int) -> int: ...
    def deallocate(self, address: int) -> None: ...
    def copy(self, to: int, source: int, size: int, stream: int) -> None:
        """Copies in any direction, after the stream's earlier work, and waits."""

class Format(enum.Enum):
    TILE = ...
    LLVM = ...
    ASM = ...

@final
class Parameter:
    name: Final[str]
    dtype: Final[DType]
    is_array: Final[bool]
    rank: Final[int]
    written: Final[bool]

@final
class Source:
    text: Final[str]
    file: Final[str]
    kernel: Final[str | None]
    def __init__(self, text: str, file: str, kernel: str | None) -> None: ...
    def read_signature(self) -> tuple[str, list[Parameter]]: ...

@final
class Variant:
    index_bits: Final[int]
    programs: Final[int]
    grid: Final[list[int]]
    threads: Final[int]
    strided: Final[bool]
    shared_bytes: Final[int]
    workspace_bytes: Final[int]
    notes: Final[list[NativeNote]]

@final
class Program:
    parameters: Final[list[Parameter]]
    source: Final[Source]
    target: Final[str]
    def __init__(
        self,
        source: Source,
        options: Options,
        package_directories: Sequence[str],
        shared_bytes: int | None = None,
        is_quiet: bool = False,
    ) -> None: ...
    def launch(self, leaves: list[Leaf], device: Device, stream: int) -> None: ...
    def time(self, leaves: list[Leaf], device: Device, stream: int) -> float:
        """Launches, waits, and gives the milliseconds on the GPU, or 0 on the simulator."""

    def explain(self, leaves: list[Leaf], device: Device) -> list[Variant]: ...
    def precompile(self, is_disjoint: bool, for_simulator: bool) -> tuple[int, int, int]:
        """Compiles for contiguous, aligned arrays. Gives registers, spilled and shared bytes."""

    def save(
        self, variants: Sequence[Variant], targets: Sequence[str], simulator: bool
    ) -> tuple[bytes, list[str]]:
        """The bytes of a saved kernel, and the compiler's warnings."""

    def text(self, variant: Variant, format: Format) -> str: ...
    def binary(self, variant: Variant) -> bytes: ...
    def count_registers(self, variant: Variant) -> tuple[int, int]:
        """Registers and spilled bytes, per thread."""

@final
class Call:
    key: Final[bytes]
    leaves: Final[list[Leaf]]
    size_classes: Final[list[int]]
    held: Final[list[object]]
    immutable: Final[list[int]]
    """The positions of the leaves that their libraries take to be immutable."""
    stream: Final[int]

class Launcher(Generic[_P]):
    def __init__(
        self, traits: dict[str, int], defaults: dict[str, object], table: dict[bytes, Any]
    ) -> None: ...
    # Editors show the first form. The second is for a `tw.Array` parameter, which takes any array.
    @overload
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> None: ...
    @overload
    def __call__(self, *args: object, **kwargs: object) -> None: ...
    def _launch(self, args: tuple[object, ...], keywords: dict[str, object]) -> None:
        """Like a call, but no tracer captures it."""

    def _bind(
        self, args: tuple[object, ...], keywords: dict[str, object]
    ) -> tuple[tuple[object, ...], Call]: ...

@final
class TritonRoute:
    def __init__(self, program: Program, device: Device, bindings: list[tuple[int, int]]) -> None:
        """Each parameter has a role and the number of an input."""

class TritonLauncher:
    def __init__(
        self,
        inputs: list[tuple[int, DType, bool, int, int]],
        has_gpu: bool,
        routes: dict[bytes, Any],
    ) -> None:
        """An input is its position, its dtype, whether it is a pointer, its multiple and limit."""

    def __call__(self, *args: object) -> None: ...
