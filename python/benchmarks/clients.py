"""Each client's whole compile time, with its own back end and with warpsmith. It needs no GPU.

usage: clients.py [numba|triton-nvidia|triton-amd|tinygrad]...

Each side runs in a process of its own, with caches off. A figure is the best of seven compiles of all that client's
kernels, which are those of the tests. tinygrad's own side needs LLVM_PATH.
"""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import warpsmith

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
Work = Callable[[], object]


def numba() -> Work:
    import numba_kernels as kernels
    from numba import cuda, float32

    return lambda: [cuda.compile_ptx(k, (float32[::1],), cc=(8, 0), device=False, abi="numba") for k in kernels.ANSWERS]


def triton(vendor: str) -> Work:
    import triton_kernels as kernels

    target = kernels.NVIDIA[1] if vendor == "nvidia" else kernels.AMD[0]
    return lambda: [kernels.build(kernel, target) for kernel in kernels.SIGNATURES]


def tinygrad() -> Work:
    from tinygrad import Tensor, codegen, dtypes

    def work() -> None:
        codegen.to_program_cache.clear()
        a, b = (Tensor.empty(256, 256, dtype=dtypes.half) for _ in "ab")
        Tensor.realize(a @ b, a.float().softmax())

    return work


CLIENTS: dict[str, Callable[[], Work]] = {
    "numba": numba,
    "triton-nvidia": lambda: triton("nvidia"),
    "triton-amd": lambda: triton("amd"),
    "tinygrad": tinygrad,
}


def cpu_seconds() -> float:
    """With those of ptxas."""
    return time.process_time() + sum(os.times()[2:4])


def measure(client: str, side: str) -> float:
    with TemporaryDirectory() as cache:
        settings = {"DEV": "NULL:AMDLLVM:gfx1100", "CCACHE": "0", "PARALLEL": "0"}
        settings |= {"TRITON_ALWAYS_COMPILE": "1", "TRITON_CACHE_DIR": cache, "PYTHONWARNINGS": "ignore"}
        return float(subprocess.check_output([sys.executable, __file__, side, client], env=os.environ | settings))


if sys.argv[1:2] in (["--own"], ["--ours"]):
    if sys.argv[1] == "--ours":
        getattr(warpsmith, sys.argv[2].split("-")[0]).enable()
    print(min(timeit.repeat(CLIENTS[sys.argv[2]](), timer=cpu_seconds, number=1, repeat=7)))
else:
    for client in sys.argv[1:] or CLIENTS:
        own, ours = (measure(client, side) for side in ("--own", "--ours"))
        print(f"{client:14} {own * 1e3:6.0f} ms alone, {ours * 1e3:6.0f} ms with warpsmith: {1 - ours / own:.0%} less")
