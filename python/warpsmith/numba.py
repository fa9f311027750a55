"""numba-cuda through warpsmith's libnvvm.

Numba's binding takes libnvvm's functions from the process if they are there, and only otherwise loads NVIDIA's. The
native library has them, so all it takes is to make its symbols visible before the first use.
"""

import ctypes

from . import _native
from ._errors import UsageError
from ._simulation import Simulation


def _preempt_libnvvm() -> None:
    library = ctypes.CDLL(_native.__file__, ctypes.RTLD_GLOBAL)
    from cuda.bindings._internal.nvvm import _inspect_function_pointer

    ours = ctypes.cast(library.nvvmCompileProgram, ctypes.c_void_p).value
    if _inspect_function_pointer("__nvvmCompileProgram") != ours:
        raise UsageError("another libnvvm is in use already; call warpsmith.numba.enable() before anything is compiled")


def enable(simulate: str | None = None, *, sanitize: bool | None = None, stock: bool = False, jobs: int = 0) -> None:
    """Makes numba-cuda compile with warpsmith for the rest of the process. Call it before Numba compiles anything.

    With `simulate`, a processor such as `sm_80`, kernels run in the simulator on up to `jobs` threads, and `sanitize`
    looks for their races. These two default to `WARPSMITH_SIMULATE` and `WARPSMITH_SANITIZE`.

    With `stock`, the libnvvm that Numba would use anyway compiles the kernels, and warpsmith only simulates them.
    """
    simulation = Simulation.choose(simulate, sanitize, jobs)
    if not stock:
        _preempt_libnvvm()

    from numba.cuda.codegen import CUDACodeLibrary

    # Where nvJitLink is installed Numba asks for LTO-IR, which only NVIDIA can write. A property also overrides the
    # choice of the kernels that were decorated before now.
    CUDACodeLibrary._lto = property(lambda _: False, lambda _, __: None)
    if simulation:
        from ._numba_device import install

        install(simulation)
