"""Kernels for numba-cuda, with what each makes of `X`."""

import math
from types import SimpleNamespace
from unittest import mock

import numpy as np
from numba import cuda, float32
from numba.cuda import dispatcher, libdevice
from numba.cuda.cudadrv import devices

THREADS = 32


def waves(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] = math.sin(x[i]) + math.exp(-x[i]) / (1 + math.sqrt(x[i]))


def sum_of_squares(x):
    tile = cuda.shared.array(THREADS, float32)
    i = cuda.threadIdx.x
    tile[i] = x[i] * x[i]
    cuda.syncthreads()
    total = 0.0
    for j in range(THREADS):
        total += tile[j]
    x[i] = total


def neighbour(x):
    i = cuda.threadIdx.x
    x[i] = cuda.shfl_xor_sync(0xFFFFFFFF, x[i], 1)


def sine_and_cosine(x):
    i = cuda.threadIdx.x
    sine, cosine = libdevice.sincosf(x[i])
    x[i] = sine + 2 * cosine


X = np.linspace(0, 9, THREADS, dtype=np.float32)
ANSWERS = {
    waves: np.sin(X) + np.exp(-X) / (1 + np.sqrt(X)),
    sum_of_squares: np.full(THREADS, (X * X).sum()),
    sine_and_cosine: np.sin(X) + 2 * np.cos(X),
    neighbour: X[np.arange(THREADS) ^ 1],
}


def cubin_of_plain_jit(kernel):
    """What a launch of `cuda.jit(kernel)` would load. Only the device is a stand-in."""
    device = SimpleNamespace(compute_capability=(8, 0))
    with (
        mock.patch.object(devices, "get_context", lambda *_: SimpleNamespace(device=device)),
        mock.patch.object(dispatcher, "get_current_device", lambda: device),
    ):
        compiled = dispatcher._Kernel(kernel, (float32[::1],), **cuda.jit(kernel).targetoptions)
        return bytes(compiled.library.get_cubin().code)
