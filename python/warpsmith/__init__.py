"""A GPU compiler back end: LLVM IR in, NVIDIA or AMD code out.

`compile` and `run` release the GIL, and any number of threads may call them. `warpsmith.numba.enable()`,
`warpsmith.triton.enable()` and `warpsmith.tinygrad.enable()` switch those clients over.
"""

from importlib import import_module
from types import ModuleType

from ._compile import Output, compile, inspect
from ._errors import CompileError, CompileWarning, Error, InternalError, RunError, UsageError
from ._kernel import Kernel, LaunchBounds, Param, Place, Registers, Remark
from ._native import __version__
from ._run import Outcome, Utilization, run

__all__ = [
    "CompileError",
    "CompileWarning",
    "Error",
    "InternalError",
    "Kernel",
    "LaunchBounds",
    "Outcome",
    "Output",
    "Param",
    "Place",
    "Registers",
    "Remark",
    "RunError",
    "UsageError",
    "Utilization",
    "__version__",
    "compile",
    "inspect",
    "run",
]


def __getattr__(name: str) -> ModuleType:
    # Each of these imports its client, which need not be installed.
    if name in ("numba", "tinygrad", "triton"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
