"""`run`: one launch on NumPy arrays, which are copied to the device and back."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, SupportsIndex

from . import _native
from ._compile import Output, Settings, Source, libdevice_flags, read
from ._errors import RunError, UsageError

# NumPy takes longer to import than a kernel to compile, and the command line has no use for it.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Passed = bytes | tuple[bytes] | tuple[int, int]


class Request(NamedTuple):
    kernel: str
    grid: list[int]
    block: list[int]
    shared: int
    arguments: list[Passed]
    on_gpu: bool
    max_steps: int | None
    sanitize: bool
    jobs: int
    mappings: Sequence[tuple[str, int, bytes]] = ()
    variables: dict[str, bytes] | None = None
    cooperative: bool = False


@dataclass(frozen=True)
class Utilization:
    """How a launch uses one of AMD's compute units, when the simulator's model runs its waves together."""

    cycles: int
    waves_per_simd: int
    matrix_busy: float
    """The share of the cycles, from 0 to 1, in which a SIMD runs a matrix instruction."""


@dataclass(frozen=True)
class Outcome:
    printed: str
    """What a simulated kernel printed."""
    instructions: int | None
    """How many a simulator issued, each counted once for its warp or wave."""
    cycles: int | None
    """How long the AMD simulator's model says that it took."""
    kernel_seconds: float | None
    """How long the kernel took on a GPU."""
    compute_unit: Utilization | None = None


def extents(name: str, sizes: SupportsIndex | Sequence[int]) -> list[int]:
    given = [operator.index(size) for size in (sizes if isinstance(sizes, Sequence) else [sizes])]
    if len(given) not in (1, 2, 3) or not all(0 < size < 2**32 for size in given):
        raise UsageError(f"{name} is {sizes!r}, and must be one to three positive numbers")
    return (given + [1, 1])[:3]


def places(arrays: dict[int, NDArray[np.uint8]]) -> dict[int, tuple[int, int]]:
    """For each array, the argument whose buffer it lies in and its offset there. Views that overlap share one."""
    found: dict[int, tuple[int, int]] = {}
    first = start = end = 0
    for index, array in sorted(arrays.items(), key=lambda entry: entry[1].ctypes.data):
        if array.ctypes.data >= end:
            first, start = index, array.ctypes.data
        end = max(end, array.ctypes.data + array.size)
        found[index] = first, array.ctypes.data - start
    return found


def run(
    code: Output | Source,
    kernel: str,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    args: Sequence[NDArray[Any] | np.generic | bytes],
    *,
    arch: str | None = None,
    shared: int = 0,
    link: Source | Sequence[Source] = (),
    device: Literal["sim", "cuda"] = "sim",
    max_steps: int | None = None,
    sanitize: bool = False,
    jobs: int = 0,
) -> Outcome:
    """Runs a kernel of PTX, of an AMD code object or, given `arch`, of LLVM IR. `grid` counts blocks.

    An array is passed as a pointer, and is updated in place. A NumPy scalar or `bytes` is passed by value.
    """
    import numpy as np

    if device not in ("sim", "cuda"):
        raise UsageError(f'device is {device!r}, and must be "sim" or "cuda"')
    if jobs < 0:
        raise UsageError(f"jobs is {jobs}, and must be a number of threads, or 0 for one on each core")
    passed: list[Passed] = [b""] * len(args)
    arrays: dict[int, NDArray[np.uint8]] = {}
    for index, argument in enumerate(args):
        if isinstance(argument, np.generic | bytes):
            passed[index] = argument.tobytes() if isinstance(argument, np.generic) else argument
        elif not isinstance(argument, np.ndarray):
            raise TypeError(
                f"argument {index} is {type(argument).__name__}, which has no fixed size; "
                "pass an array, or a NumPy scalar such as np.int32(n)"
            )
        elif not argument.flags.forc or argument.dtype.hasobject or not argument.dtype.isnative:
            raise UsageError(f"argument {index} is not a contiguous array of numbers in this machine's byte order")
        else:
            arrays[index] = np.asarray(argument).ravel(order="K").view(np.uint8)

    layout = places(arrays)
    memory = {first: bytearray() for first, _ in layout.values()}
    for index, (first, offset) in layout.items():
        memory[first][offset : offset + arrays[index].size] = arrays[index].data
    for index, (first, offset) in layout.items():
        passed[index] = (bytes(memory[first]),) if index == first else (first, offset)

    files = read(code.code if isinstance(code, Output) else code, False) + read(link, True)
    geometry = extents("grid", grid), extents("block", block), shared
    request = Request(kernel, *geometry, passed, device == "cuda", max_steps, sanitize, jobs)
    ran = _native.run(files, Settings(arch, flags=libdevice_flags()), request)
    for note in ran["warnings"]:
        warnings.warn(note, RuntimeWarning, stacklevel=2)
    for index, (first, offset) in layout.items():
        result = np.frombuffer(ran["buffers"][first], np.uint8, arrays[index].size, offset)
        # Another thread may have written the other bytes meanwhile.
        changed = result != np.frombuffer(memory[first], np.uint8, arrays[index].size, offset)
        if arrays[index].flags.writeable:
            np.copyto(arrays[index], result, where=changed)
        elif changed.any():
            raise RunError(f"the kernel wrote to argument {index}, which is a read-only array")
    together = Utilization(*ran["compute_unit"]) if ran["compute_unit"] else None
    return Outcome(ran["printed"], ran["instructions"], ran["cycles"], ran["kernel_seconds"], together)
