"""Each client's whole compile time, with its own back end and with warpsmith. It needs no GPU.

usage: clients.py [numba|triton-nvidia|triton-amd|triton-nvidia-large|triton-amd-large|tinygrad]...

Each side runs in a process of its own, with caches off. A figure is the best of seven compiles of all that client's
kernels, which are those of the tests or of large_kernels.py. For Triton, the stages that warpsmith replaces are also
timed alone. tinygrad's own side needs LLVM_PATH.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import warpsmith

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
Work = Callable[[], object]
# The CPU time of each call of a back end.
back_end_seconds: list[float] = []


def numba() -> Work:
    import numba_kernels as kernels
    from numba import cuda, float32

    return lambda: [cuda.compile_ptx(k, (float32[::1],), cc=(8, 0), device=False, abi="numba") for k in kernels.ANSWERS]


def timed(stage: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    start = cpu_seconds()
    result = stage(*arguments, **keywords)
    back_end_seconds.append(cpu_seconds() - start)
    return result


def time_stages(*arguments: Any) -> tuple[str, int] | None:
    """Triton's hook, which it also asks for a cache key."""
    if not arguments:
        return "timed", 0
    stages = arguments[1]
    for name in stages.keys() & {"ptx", "amdgcn", "hsaco"}:
        stages[name] = partial(timed, stages[name])
    return None


def triton(vendor: str, is_large: bool) -> Work:
    import large_kernels
    import triton_kernels
    from triton import knobs
    from triton._C.libtriton import llvm

    knobs.runtime.add_stages_inspection_hook = time_stages
    llvm.optimize_module = partial(timed, llvm.optimize_module)
    target = triton_kernels.NVIDIA[1] if vendor == "nvidia" else triton_kernels.AMD[0]
    if is_large:
        return lambda: [large_kernels.build(kernel, target) for kernel in large_kernels.TILES]
    return lambda: [triton_kernels.build(kernel, target) for kernel in triton_kernels.SIGNATURES]


def tinygrad() -> Work:
    from tinygrad import Tensor, codegen, dtypes

    def work() -> None:
        codegen.to_program_cache.clear()
        a, b = (Tensor.empty(256, 256, dtype=dtypes.half) for _ in "ab")
        Tensor.realize(a @ b, a.float().softmax())

    return work


CLIENTS: dict[str, Callable[[], Work]] = {
    "numba": numba,
    "triton-nvidia": partial(triton, "nvidia", False),
    "triton-amd": partial(triton, "amd", False),
    "triton-nvidia-large": partial(triton, "nvidia", True),
    "triton-amd-large": partial(triton, "amd", True),
    "tinygrad": tinygrad,
}


def cpu_seconds() -> float:
    """With those of ptxas."""
    return time.process_time() + sum(os.times()[2:4])


def time_once(work: Work) -> tuple[float, float]:
    """The whole, and the back end."""
    back_end_seconds.clear()
    start = cpu_seconds()
    work()
    return cpu_seconds() - start, sum(back_end_seconds)


def measure(client: str, side: str) -> list[float]:
    with TemporaryDirectory() as cache:
        settings = {"DEV": "NULL:AMDLLVM:gfx1100", "CCACHE": "0", "PARALLEL": "0"}
        settings |= {"TRITON_ALWAYS_COMPILE": "1", "TRITON_CACHE_DIR": cache, "PYTHONWARNINGS": "ignore"}
        printed = subprocess.check_output([sys.executable, __file__, side, client], env=os.environ | settings)
    return [1e3 * float(seconds) for seconds in printed.split()]


if sys.argv[1:2] in (["--own"], ["--ours"]):
    compile_all = CLIENTS[sys.argv[2]]()
    if sys.argv[1] == "--ours":
        getattr(warpsmith, sys.argv[2].split("-")[0]).enable()
    print(*min(time_once(compile_all) for _ in range(7)))
else:
    for client in sys.argv[1:] or CLIENTS:
        (own, own_back_end), (ours, our_back_end) = (measure(client, side) for side in ("--own", "--ours"))
        back_ends = f"; the back end {own_back_end:.0f} ms and {our_back_end:.1f} ms" if own_back_end else ""
        print(f"{client:20} {own:6.0f} ms alone, {ours:6.0f} ms with warpsmith: {1 - ours / own:.0%} less{back_ends}")
