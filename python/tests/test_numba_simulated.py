"""Ordinary Numba programs run in the simulator, and so does a quick part of numba-cuda's own suite."""

import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cuda.core._utils.cuda_utils import CUDAError
from numba import cuda

import warpsmith

pytestmark = pytest.mark.filterwarnings("ignore:.*(low occupancy|copy overhead)")

NUMBAS_OWN = """
    cudapy.test_sync cudapy.test_userexc cudapy.test_forall cudapy.test_device_array_capture
    cudadrv.test_events cudadrv.test_host_alloc cudadrv.test_pinned
"""


@pytest.fixture(autouse=True)
def simulated():
    warpsmith.numba.enable(simulate="sm_80", sanitize=True)


def reverse(x, synchronizes):
    tile = cuda.shared.array(64, np.int32)
    i = cuda.threadIdx.x
    tile[i] = -1
    cuda.syncthreads()
    tile[i] = x[i]
    if synchronizes:
        cuda.syncthreads()
    x[i] = tile[63 - i]


def test_a_missing_barrier_is_found_with_its_lines():
    kernel, x = cuda.jit(lineinfo=True)(reverse), np.arange(64, dtype=np.int32)
    with pytest.raises(warpsmith.RunError, match="data race") as fault:
        kernel[1, 64](x, False)
    first = inspect.getsourcelines(reverse)[1]
    assert all(f"test_numba_simulated.py:{first + line}" in str(fault.value) for line in (5, 8))
    kernel[1, 64](x, True)
    np.testing.assert_array_equal(x, np.arange(63, -1, -1))


def test_device_arrays_and_streams():
    @cuda.jit
    def double(x, y):
        y[cuda.grid(1)] = 2 * x[cuda.grid(1)]

    stream = cuda.stream()
    x, y = cuda.to_device(np.arange(64.0), stream), cuda.device_array(64)
    double[2, 16, stream](x[::2], y[32:])
    np.testing.assert_array_equal(y[32:].copy_to_host(stream=stream), np.arange(0, 128, 4))
    with pytest.raises(warpsmith.RunError, match="uninitialized read"):
        double[2, 32](y, x)


def test_an_exception_reaches_the_host():
    @cuda.jit(debug=True, opt=False)
    def check(x):
        if x[cuda.threadIdx.x] < 0:
            raise ValueError("negative")

    with pytest.raises(ValueError, match=r"tid=\[0, 0, 2\].*negative"):
        check[1, 3](np.array([1, 2, -3]))
    check[1, 3](np.array([1, 2, 3]))


def test_cuda_cpp_is_linked():
    source = cuda.CUSource('extern "C" __device__ int triple(int *result, int x) { *result = 3 * x; return 0; }')
    triple = cuda.declare_device("triple", "int32(int32)", link=source)

    @cuda.jit
    def apply(x):
        x[0] = triple(x[0])

    apply[1, 1](x := np.array([5], np.int32))
    assert x == 15


def test_the_whole_grid_synchronizes():
    @cuda.jit
    def rotate(x):
        grid, i = cuda.cg.this_grid(), cuda.grid(1)
        neighbour = x[(i + 40) % x.size]
        grid.sync()
        x[i] = neighbour

    x = np.arange(96)
    rotate[3, 32](x)
    np.testing.assert_array_equal(x, np.roll(np.arange(96), -40))


def test_a_launch_that_a_driver_would_refuse():
    kernel, x = cuda.jit("int32[:], boolean", launch_bounds=64)(reverse), np.arange(64, dtype=np.int32)
    assert kernel.get_shared_mem_per_block() == 256
    with pytest.raises(CUDAError, match="INVALID_VALUE: a block of 65 threads"):
        kernel[1, 65](x, True)
    with pytest.raises(warpsmith.RunError, match="shared memory"):
        kernel[1, 64, 0, 163 << 10](x, True)


def test_a_c_function_with_no_result():
    source = cuda.CUSource('extern "C" __device__ void nothing(int x) {}')
    nothing = cuda.declare_device("nothing", "void(int32)", link=source, abi="c")

    @cuda.jit
    def apply(x):
        nothing(x[0])
        x[0] += 1

    apply[1, 1](x := np.array([5], np.int32))
    assert x == 6


def test_numbas_own(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "suites/numba_suite.py", tmp_path)
    modules = [f"numba.cuda.tests.{name}" for name in NUMBAS_OWN.split()]
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--warpsmith-simulate=sm_80"]
    command += ["-k", "not cuda_core", "-p", "numba_suite", "--import-mode=importlib", "--pyargs", *modules]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert ran.returncode == 0 and " passed" in ran.stdout, ran.stdout + ran.stderr
