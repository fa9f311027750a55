"""A GPU for a whole program, whose memory is the host's own.

A launch copies what its pointers reach into the simulator, at the same addresses, and copies back what changed. So
pointers keep their meaning wherever they are stored, and a launch that faults changes nothing.
"""

import ctypes
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._compile import Settings
from ._errors import RunError, UsageError
from ._run import Request

MULTIPROCESSORS = 4
"""What the simulated GPU reports. It is few, so that persistent kernels go round their loops on small inputs."""
NO_STEP_LIMIT = 2**64 - 1

# The most shared memory for a block, from `arch_traits.h` in NVIDIA's CCCL. The others since Ampere have 99 KiB.
SHARED_KIB = {70: 96, 75: 64, 80: 163, 87: 163, 90: 227, 100: 227, 103: 227, 110: 227}


class Region(NamedTuple):
    """An allocation of the host."""

    address: int
    size: int
    name: str
    is_writable: bool = True


class Geometry(NamedTuple):
    grid: Sequence[int]
    block: Sequence[int]
    shared: int
    is_cooperative: bool


def merged(regions: Iterable[Region]) -> list[Region]:
    """In order of address, with those that overlap joined."""
    result: list[Region] = []
    for region in sorted(region for region in regions if region.size):
        if result and region.address < (last := result[-1]).address + last.size:
            size = max(last.size, region.address + region.size - last.address)
            result[-1] = last._replace(size=size, is_writable=last.is_writable or region.is_writable)
        else:
            result.append(region)
    return result


def pointed_to(candidates: Iterable[Region], contents: Iterable[bytes]) -> list[Region]:
    """The candidates that some aligned word of `contents` is an address in."""
    words = np.unique(np.concatenate([np.frombuffer(data, np.uint64, len(data) // 8) for data in [b"", *contents]]))

    def is_hit(region: Region) -> bool:
        first, end = np.searchsorted(words, np.array([region.address, region.address + region.size], np.uint64))
        return bool(first < end)

    return list(filter(is_hit, candidates))


def show(printed: str) -> None:
    """Writes where a GPU's driver does, past Python's own buffer."""
    if printed:
        sys.stdout.flush()
        with open(1, "wb", closefd=False) as stream:
            stream.write(printed.encode())


@dataclass
class Simulation:
    processor: str
    sanitize: bool
    jobs: int
    cost: int = 0
    """The cycles of all launches so far or, where there is no model of time, their instructions."""

    @classmethod
    def choose(cls, processor: str | None, sanitize: bool | None, jobs: int) -> "Simulation | None":
        """What the arguments of an `enable` ask for, or else the environment."""
        processor = processor or os.environ.get("WARPSMITH_SIMULATE")
        if not processor:
            if sanitize:
                raise UsageError("sanitize=True needs simulate=, since the sanitizer is in the simulators")
            return None
        if not re.fullmatch(r"sm_\d{2,3}[af]?|gfx[0-9a-f]{3,4}", processor):
            raise UsageError(f"{processor!r} is not a processor to simulate, such as sm_90a or gfx942")
        if jobs < 0:
            raise UsageError(f"jobs is {jobs}, and must be a number of threads, or 0 for one on each core")
        if sanitize is None:
            sanitize = os.environ.get("WARPSMITH_SANITIZE", "") not in ("", "0")
        return cls(processor, sanitize, jobs)

    @property
    def capability(self) -> int | None:
        """Such as 90, for one of NVIDIA's processors."""
        return int(self.processor[3:].rstrip("af")) if self.processor.startswith("sm_") else None

    @property
    def shared_bytes(self) -> int:
        if self.capability is None:
            return (160 if self.processor == "gfx950" else 64) << 10
        return SHARED_KIB.get(self.capability, 99 if self.capability > 80 else 48) << 10

    def launch(
        self,
        code: bytes,
        kernel: str,
        geometry: Geometry,
        values: list[bytes],
        regions: Iterable[Region],
        all_regions: Callable[[], Iterable[Region]],
        variables: dict[str, bytes] | None = None,
    ) -> dict[str, bytes]:
        """Runs a kernel on `regions`, and on those of `all_regions` that it turns out to hold pointers to.

        Returns the contents of the module's variables, if it was given them.
        """
        grid, block, shared, is_cooperative = geometry
        request = Request(
            kernel, list(grid), list(block), shared, list(values), False, NO_STEP_LIMIT, self.sanitize, self.jobs
        )._replace(variables=variables, cooperative=is_cooperative)
        mapped = merged(regions)
        while True:
            contents = [ctypes.string_at(region.address, region.size) for region in mapped]
            mappings = [(region.name, region.address, data) for region, data in zip(mapped, contents, strict=True)]
            try:
                ran = _native.run([(kernel, code, False)], Settings(None), request._replace(mappings=mappings))
                break
            except RunError as fault:
                more = mapped
                if str(fault).startswith("out-of-bounds"):
                    holders = [*contents, *values, *(variables or {}).values(), addresses_in(code)]
                    more = merged([*mapped, *pointed_to(all_regions(), holders)])
                if sum(region.size for region in more) == sum(region.size for region in mapped):
                    show(fault.log)
                    raise fault.with_traceback(None) from None
                mapped = more
        self.finish(ran, mapped, contents)
        return dict(ran["variables"])

    def finish(self, ran: dict[str, Any], mapped: list[Region], contents: list[bytes]) -> None:
        show(ran["printed"])
        for note in ran["warnings"]:
            warnings.warn(note, RuntimeWarning, stacklevel=2)
        self.cost += ran["compute_unit"][0] if ran["compute_unit"] else ran["cycles"] or ran["instructions"]
        for region, before, after in zip(mapped, contents, ran["mappings"], strict=True):
            if before == after:
                continue
            if not region.is_writable:
                raise RunError(f"the kernel wrote to {region.name}, which is read-only")
            memory = np.ctypeslib.as_array((ctypes.c_uint8 * region.size).from_address(region.address))
            # Another thread may have written the other bytes meanwhile.
            new = np.frombuffer(after, np.uint8)
            np.copyto(memory, new, where=new != np.frombuffer(before, np.uint8))


def addresses_in(code: bytes) -> bytes:
    """The large constants of PTX, which is where Numba puts the addresses of the arrays that a kernel captures."""
    numbers = [int(digits, 0) for digits in re.findall(rb"\b(?:[1-9]\d{5,15}|0x[0-9a-fA-F]{5,16})", code)]
    return np.array(numbers, np.uint64).tobytes()
