"""Kernels for numba-cuda, with what each makes of `X`."""

import math

import numpy as np
from numba import cuda, float32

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


X = np.linspace(0, 9, THREADS, dtype=np.float32)
ANSWERS = {
    waves: np.sin(X) + np.exp(-X) / (1 + np.sqrt(X)),
    sum_of_squares: np.full(THREADS, (X * X).sum()),
    neighbour: X[np.arange(THREADS) ^ 1],
}
