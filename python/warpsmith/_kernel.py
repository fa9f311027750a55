"""What a compile says of its kernels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple


class Param(NamedTuple):
    """A parameter's place among a kernel's arguments, in bytes."""

    offset: int
    size: int
    align: int


class LaunchBounds(NamedTuple):
    max_threads: int | None = None
    """The most threads in a block."""
    block: tuple[int, int, int] | None = None
    """The only size of a block that is allowed."""
    cluster: tuple[int, int, int] | None = None
    """The only number of blocks in a cluster that is allowed."""


@dataclass(frozen=True)
class Registers:
    """What a wave takes of AMD's register files."""

    sgprs: int
    vgprs: int
    """With the AGPRs, which lie in the same file."""
    agprs: int
    sgpr_spills: int
    vgpr_spills: int
    occupancy: int
    """How many waves fit on a SIMD, as far as registers decide."""
    wave_size: int


@dataclass(frozen=True)
class Kernel:
    """An entry point and its resources. For NVIDIA, these are what is known before ptxas has run."""

    name: str
    param_bytes: int
    """The size of its parameters, padding included."""
    frame_bytes: int
    """Its own fixed-size stack objects, for each thread."""
    params: tuple[Param, ...]
    shared_bytes: int
    """The static shared memory (LDS) of a block, that of its callees included."""
    stack_bytes: int
    """Its frame with the deepest chain of its callees' and, on AMD, with spills."""
    has_dynamic_stack: bool
    """Whether a dynamic `alloca`, recursion or an indirect call may take more than `stack_bytes`."""
    launch_bounds: LaunchBounds
    registers: Registers | None
    """For AMD's GCN and RDNA."""


class Place(NamedTuple):
    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Remark:
    """Something slow that the compiler could not mend."""

    topic: str
    function: str
    message: str
    reason: str
    place: Place | None
    """Known if the module has debug information."""


def as_kernel(fields: dict[str, Any]) -> Kernel:
    fields["params"] = tuple(Param(*param) for param in fields["params"])
    fields["launch_bounds"] = LaunchBounds(*fields["launch_bounds"])
    fields["registers"] = fields["registers"] and Registers(**fields["registers"])
    return Kernel(**fields)


def as_remark(fields: dict[str, Any]) -> Remark:
    fields["place"] = fields["place"] and Place(*fields["place"])
    return Remark(**fields)
