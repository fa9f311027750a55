"""A CUDA driver for numba-cuda that launches its kernels in the simulator.

Numba reaches the GPU through the `cu*` functions of its driver object, and through a few classes of `cuda.core`.
Both are replaced, and all of Numba above them is left as it is. Every operation is complete when its call returns.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import sys
import threading
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from cuda.bindings import driver as binding
from cuda.core import ObjectCode, Program
from cuda.core._utils.cuda_utils import CUDAError
from numba.cuda import codegen, config, dispatcher
from numba.cuda.cudadrv import devicearray
from numba.cuda.cudadrv import driver as cudadrv
from numba.cuda.cudadrv.linkable_code import PTXSource
from numba.cuda.memory_management import nrt

from ._compile import inspect
from ._errors import RunError, UsageError
from ._simulation import MULTIPROCESSORS, Geometry, Region, Simulation, pointed_to

MEMORY_BYTES = 8 << 30
ALIGNMENT = 256
UNINITIALIZED = 0x7FBADBAD
"""What the sanitizer takes as never written."""
MAX_THREADS = 1024
THREADS_PER_MULTIPROCESSOR = 2048
BLOCKS_PER_MULTIPROCESSOR = 32
CONTEXT = binding.CUcontext(1)

HEADER = ".version 7.0\n.target sm_70\n.address_size 64\n"
EMPTY_KERNEL = "warpsmith_nothing"

# The two functions of NVIDIA's cudadevrt that Numba calls. Each block's first thread takes a ticket, and waits until
# the tickets of this round are gone.
GRID_SYNC = """
.visible .global .u32 warpsmith_tickets;
.visible .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) { st.param.b64 [handle], 1; }
.visible .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
    .reg .pred p;
    .reg .b32 blocks, goal, x, y, z;
    barrier.sync 0;
    mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 z, %tid.z;
    or.b32 x, x, y; or.b32 x, x, z;
    setp.ne.u32 p, x, 0;
    @p bra done;
    mov.u32 x, %nctaid.x; mov.u32 y, %nctaid.y; mov.u32 z, %nctaid.z;
    mul.lo.u32 blocks, x, y; mul.lo.u32 blocks, blocks, z;
    atom.acq_rel.gpu.global.add.u32 x, [warpsmith_tickets], 1;
    div.u32 x, x, blocks; mad.lo.u32 goal, x, blocks, blocks;
again:
    ld.acquire.gpu.global.u32 x, [warpsmith_tickets];
    setp.lt.u32 p, x, goal;
    @p bra again;
done:
    barrier.sync 0;
    st.param.b32 [status], 0;
}
"""


def refuse(status: Any, message: str) -> Exception:
    error: Exception = cudadrv.CudaAPIError(status, f"{message}: {status.name}")
    return error


class InvalidLaunch(RunError, CUDAError):  # type: ignore[misc]
    """A launch that a real driver refuses, so programs catch it as `cuda.core`'s error."""

    def __init__(self, message: str) -> None:
        super().__init__(f"CUDA_ERROR_INVALID_VALUE: {message}")


class Driver:
    """The `cu*` functions, as Numba's wrapper presents them: they return their results and raise their errors."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.handles = itertools.count(16)
        self.thread = threading.local()
        # By address: each region, and what keeps its memory alive.
        self.allocations: dict[int, tuple[Region, Any]] = {}
        self.libraries: dict[int, Library] = {}
        self.event_times: dict[int, float] = {}

    def function(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            # A real driver does not survive a fork.
            cudadrv.driver._detect_fork()
            if not hasattr(self, name):
                raise refuse(binding.CUresult.CUDA_ERROR_NOT_SUPPORTED, f"warpsmith does not simulate {name}")
            return getattr(self, name)(*arguments)

        return call

    def nothing(self, *_: Any) -> None:
        pass

    cuInit = cuCtxSynchronize = cuDevicePrimaryCtxRelease = cuDevicePrimaryCtxReset = nothing
    cuStreamSynchronize = cuStreamWaitEvent = cuStreamDestroy = cuEventQuery = cuEventSynchronize = nothing
    cuKernelSetAttribute = cuKernelSetCacheConfig = cuProfilerStart = cuProfilerStop = nothing

    def cuDriverGetVersion(self) -> int:
        return int(binding.CUDA_VERSION)

    def cuDeviceGetCount(self) -> int:
        return 1

    def cuDeviceGetAttribute(self, attribute: Any, device: int) -> int:
        major, minor = divmod(self.simulation.capability or 0, 10)
        known = {
            "COMPUTE_CAPABILITY_MAJOR": major,
            "COMPUTE_CAPABILITY_MINOR": minor,
            "MULTIPROCESSOR_COUNT": MULTIPROCESSORS,
            "WARP_SIZE": 32,
            "MAX_THREADS_PER_BLOCK": MAX_THREADS,
            "MAX_THREADS_PER_MULTIPROCESSOR": THREADS_PER_MULTIPROCESSOR,
            "MAX_BLOCK_DIM_X": MAX_THREADS,
            "MAX_BLOCK_DIM_Y": MAX_THREADS,
            "MAX_BLOCK_DIM_Z": 64,
            "MAX_GRID_DIM_X": 2**31 - 1,
            "MAX_GRID_DIM_Y": 2**16 - 1,
            "MAX_GRID_DIM_Z": 2**16 - 1,
            "MAX_SHARED_MEMORY_PER_BLOCK": 48 << 10,
            "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": self.simulation.shared_bytes,
            "TOTAL_CONSTANT_MEMORY": 64 << 10,
            "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 1,
            **dict.fromkeys(["CAN_MAP_HOST_MEMORY", "MANAGED_MEMORY", "UNIFIED_ADDRESSING", "COOPERATIVE_LAUNCH"], 1),
        }
        return known.get(attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 0)

    def cuDevicePrimaryCtxRetain(self, device: Any) -> Any:
        return CONTEXT

    def cuCtxGetCurrent(self) -> Any:
        return CONTEXT if getattr(self.thread, "depth", 0) else binding.CUcontext(0)

    def cuCtxPushCurrent(self, context: Any) -> None:
        self.thread.depth = getattr(self.thread, "depth", 0) + 1

    def cuCtxPopCurrent(self) -> Any:
        self.thread.depth -= 1
        return CONTEXT

    def cuCtxGetDevice(self) -> int:
        return 0

    def regions(self) -> list[Region]:
        return [region for region, _ in list(self.allocations.values())]

    def cuMemGetInfo(self) -> tuple[int, int]:
        return MEMORY_BYTES - sum(region.size for region in self.regions()), MEMORY_BYTES

    def cuMemHostAlloc(self, size: int, flags: int = 0) -> int:
        if size > MEMORY_BYTES:
            raise refuse(binding.CUresult.CUDA_ERROR_OUT_OF_MEMORY, f"there is no room for {size} bytes")
        memory = np.full((size + ALIGNMENT) // 4 + 1, UNINITIALIZED, np.uint32)
        address = -(-memory.ctypes.data // ALIGNMENT) * ALIGNMENT
        self.allocations[address] = Region(address, size, "a device array"), memory
        return int(address)

    def cuMemAlloc(self, size: int, flags: int = 0) -> Any:
        return binding.CUdeviceptr(self.cuMemHostAlloc(size))

    def cuMemHostRegister(self, address: Any, size: int, flags: int) -> None:
        self.allocations[int(address)] = Region(int(address), size, "a mapped array"), None

    def cuMemFree(self, address: Any) -> None:
        self.allocations.pop(int(address), None)

    cuMemAllocManaged = cuMemAlloc
    cuMemFreeHost = cuMemHostUnregister = cuMemFree

    def cuMemHostGetDevicePointer(self, address: Any, flags: int) -> Any:
        return binding.CUdeviceptr(int(address))

    def cuPointerGetAttribute(self, attribute: Any, address: Any) -> Any:
        self.cuMemGetAddressRange(address)
        return binding.CUdeviceptr(int(address))

    def cuMemGetAddressRange(self, address: Any) -> tuple[int, int]:
        start = int(address)
        exact = [self.allocations[start][0]] if start in self.allocations else []
        for region in exact or self.regions():
            if region.address <= start < region.address + region.size:
                return region.address, region.size
        raise refuse(binding.CUresult.CUDA_ERROR_INVALID_VALUE, f"{start:#x} is not in device memory")

    def on_device(self, address: Any, size: int) -> int:
        start, length = self.cuMemGetAddressRange(address)
        if int(address) + size > start + length:
            raise refuse(binding.CUresult.CUDA_ERROR_INVALID_VALUE, f"{size} bytes run past the end of an allocation")
        return int(address)

    def cuMemcpyHtoD(self, to: Any, source: Any, size: int, stream: Any = 0) -> None:
        if size:
            ctypes.memmove(self.on_device(to, size), int(source), size)

    def cuMemcpyDtoH(self, to: Any, source: Any, size: int, stream: Any = 0) -> None:
        if size:
            ctypes.memmove(int(to), self.on_device(source, size), size)

    def cuMemcpyDtoD(self, to: Any, source: Any, size: int, stream: Any = 0) -> None:
        if size:
            ctypes.memmove(self.on_device(to, size), self.on_device(source, size), size)

    def cuMemsetD8(self, to: Any, byte: int, size: int, stream: Any = 0) -> None:
        if size:
            ctypes.memset(self.on_device(to, size), byte, size)

    cuMemcpyHtoDAsync = cuMemcpyHtoD
    cuMemcpyDtoHAsync = cuMemcpyDtoH
    cuMemcpyDtoDAsync = cuMemcpyDtoD
    cuMemsetD8Async = cuMemsetD8

    def cuStreamCreate(self, flags: int) -> Any:
        return binding.CUstream(next(self.handles))

    def cuStreamAddCallback(self, stream: Any, callback: Any, data: int, flags: int) -> None:
        ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(int(callback))(int(stream), 0, data)

    def cuEventCreate(self, flags: int) -> Any:
        return binding.CUevent(next(self.handles))

    def cuEventRecord(self, event: int, stream: Any) -> None:
        self.event_times[event] = time.perf_counter()

    def cuEventElapsedTime(self, start: int, end: int) -> float:
        return (self.event_times[end] - self.event_times[start]) * 1000

    def cuEventDestroy(self, event: int) -> None:
        self.event_times.pop(event, None)

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, kernel: Any, threads: int, *_: Any) -> int:
        return min(BLOCKS_PER_MULTIPROCESSOR, THREADS_PER_MULTIPROCESSOR // threads)

    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags = cuOccupancyMaxActiveBlocksPerMultiprocessor

    def cuLibraryGetGlobal(self, handle: int, name: bytes) -> tuple[Any, int]:
        region = self.libraries[handle].variable(name.decode())
        return binding.CUdeviceptr(region.address), region.size

    def cuLibraryUnload(self, handle: int) -> None:
        for region in self.libraries.pop(handle).variables.values():
            self.cuMemFree(region.address)


class Library:
    """Linked PTX, whose variables are kept in device memory between launches."""

    def __init__(self, driver: Driver, code: bytes) -> None:
        self.driver = driver
        self.code = code
        self.handle = next(driver.handles)
        self.variables: dict[str, Region] = {}
        driver.libraries[self.handle] = self

    def get_kernel(self, name: str) -> Any:
        entry = next((kernel for kernel in inspect(self.code) if kernel.name == name), None)
        if not entry:
            raise refuse(binding.CUresult.CUDA_ERROR_NOT_FOUND, f"there is no kernel `{name}`")
        attributes = SimpleNamespace(
            max_threads_per_block=entry.launch_bounds.max_threads or MAX_THREADS,
            shared_size_bytes=entry.shared_bytes,
            local_size_bytes=entry.stack_bytes,
            # Only ptxas knows these.
            num_regs=0,
            const_size_bytes=0,
        )
        return SimpleNamespace(library=self, name=name, handle=self.handle, attributes=attributes)

    def variable(self, name: str) -> Region:
        if not self.variables:
            self.launch(EMPTY_KERNEL, Geometry((1, 1, 1), (1, 1, 1), 0, False), [])
        if name not in self.variables:
            raise refuse(binding.CUresult.CUDA_ERROR_NOT_FOUND, f"there is no variable `{name}`")
        return self.variables[name]

    def launch(self, kernel: str, geometry: Geometry, values: list[bytes]) -> None:
        driver = self.driver
        before = {name: ctypes.string_at(region.address, region.size) for name, region in self.variables.items()}
        before.pop("warpsmith_tickets", None)
        regions = pointed_to(driver.regions(), values)
        after = driver.simulation.launch(self.code, kernel, geometry, values, regions, driver.regions, before)
        for name, contents in after.items():
            if name not in self.variables:
                self.variables[name] = Region(driver.cuMemHostAlloc(len(contents)), len(contents), f"`{name}`")
            ctypes.memmove(self.variables[name].address, contents, len(contents))


class Stream:
    """Stands for `cuda.core.Stream`."""

    def __init__(self, handle: Any) -> None:
        self.handle = binding.CUstream(int(handle))

    @classmethod
    def from_handle(cls, handle: Any) -> Stream:
        return cls(handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self.handle)


def as_bytes(value: Any) -> bytes:
    """As `cuda.core.launch` passes it."""
    if isinstance(value, bool | np.generic):
        return np.asarray(value).tobytes()
    if isinstance(value, int | None):
        return ((value or 0) % 2**64).to_bytes(8, "little")
    return bytes(value)


def launch(stream: Any, request: Any, kernel: Any, *arguments: Any) -> None:
    is_cooperative = getattr(request, "is_cooperative", False) or getattr(request, "cooperative_launch", False)
    geometry = Geometry(request.grid, request.block, request.shmem_size, is_cooperative)
    library = kernel.library
    threads = math.prod(request.block)
    if threads > (most := kernel.attributes.max_threads_per_block):
        raise InvalidLaunch(f"a block of {threads} threads is more than the {most} that this kernel can have")
    shared = request.shmem_size + kernel.attributes.shared_size_bytes
    if shared > library.driver.simulation.shared_bytes:
        raise InvalidLaunch(f"{shared} bytes of shared memory are more than a block can have")
    library.launch(kernel.name, geometry, list(map(as_bytes, arguments)))


def link(linker: Any) -> Any:
    """The simulator links the modules that follow each other in one text."""
    for part in linker._object_codes:
        if part.code_type != "ptx":
            raise cudadrv.LinkerError(f"{part.name} is {part.code_type}, and the simulator links only PTX and CUDA C++")
    texts = [bytes(part.code).rstrip(b"\0") for part in linker._object_codes]
    linker.linker = linker._complete = True
    linker._info_log = linker._error_log = ""
    return ObjectCode.from_ptx(b"\n".join([*texts, f"{HEADER}.entry {EMPTY_KERNEL}() {{}}\n".encode()]))


def device_view(array: Any, stream: Any = 0, copy: bool = True, user_explicit: bool = False) -> tuple[Any, bool]:
    """What a kernel is told of an array, which is first copied to the device if it is not there."""
    on_device, is_new = devicearray.auto_device(array, 0, copy, user_explicit)
    view = on_device._strided_memory_view_shim
    return SimpleNamespace(owner=on_device, **{name: getattr(view, name) for name in view.__slots__}), is_new


_driver: Driver | None = None


def install(simulation: Simulation) -> None:
    global _driver
    if not simulation.capability:
        raise UsageError(f"Numba's kernels are for NVIDIA's processors, and not for {simulation.processor}")
    if _driver:
        if _driver.simulation.capability != simulation.capability:
            raise UsageError(f"Numba runs on {_driver.simulation.processor} already, and keeps it for the process")
        _driver.simulation = simulation
        return
    if cudadrv.driver.devices:
        raise UsageError("Numba uses a GPU already; call warpsmith.numba.enable() before that")
    driver = _driver = Driver(simulation)

    for name in [name for name in vars(cudadrv.driver) if name.startswith("cu")]:
        delattr(cudadrv.driver, name)
    cudadrv.driver._cuda_python_wrap_fn = driver.function
    if not config.DISABLE_CUDA:
        # Numba has looked for a real driver, and noted that there is none.
        vars(cudadrv.driver).update(is_initialized=False, initialization_error=None)
    cudadrv._logger = cudadrv.make_logger()
    device = SimpleNamespace(
        device_id=0,
        name=f"warpsmith's simulated {simulation.processor}",
        uuid="00000000-0000-0000-0000-000000000000",
        compute_capability=divmod(simulation.capability, 10),
        context=SimpleNamespace(handle=CONTEXT, _handle=CONTEXT),
        set_current=driver.nothing,
    )
    cudadrv.ExperimentalDevice = lambda _: device
    cudadrv.ExperimentalStream = Stream
    devicearray._to_strided_memory_view = device_view
    for module in dispatcher, nrt:
        module.launch = launch
        module.LaunchConfig = SimpleNamespace

    # Before NVRTC gives PTX, `cuda.core` asks the real driver whether it could load that.
    version = driver.cuDriverGetVersion()
    vars(sys.modules[Program.__module__])["driver_version"] = lambda: (version // 1000, version % 1000 // 10, 0)
    load = cudadrv.load_module_image
    cudadrv.load_module_image = lambda context, image, *rest: load(context, Library(driver, bytes(image.code)), *rest)
    cudadrv._Linker.complete = link
    cudadrv._Linker.lto = property(lambda _: False, driver.nothing)
    codegen.get_cudalib = lambda *_, **__: PTXSource((HEADER + GRID_SYNC).encode(), name="cudadevrt.ptx")
    # What is cached on disk for the simulator must never reach a GPU.
    cache_key = codegen.JITCUDACodegen.magic_tuple
    codegen.JITCUDACodegen.magic_tuple = lambda self: (*cache_key(self), "simulated")
