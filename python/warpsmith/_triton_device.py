"""A driver for Triton that launches its kernels in the simulators."""

from __future__ import annotations

import gc
import math
import struct
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.runtime import _allocation, driver

from ._errors import UsageError
from ._simulation import MULTIPROCESSORS, Geometry, Region, Simulation

# Triton keeps its compiled kernels by device, so each processor gets a number that no GPU has.
FIRST_DEVICE = 1000
_processors: list[str] = []

MAX_THREADS = 1024
NOMINAL_REGISTERS = 32
"""Only ptxas knows NVIDIA's count. Programs divide by this to size their grids."""
COST_PER_MILLISECOND = 1e6
FLOATS = {"fp16": "<f2", "fp32": "<f4", "f32": "<f4", "fp64": "<f8"}
TF32_ELEMENTS = 11
"""The code of `tensormap.replace` for them."""


class Tensor(np.ndarray[Any, np.dtype[Any]]):
    """A view of a NumPy array, with the methods of a torch tensor that Triton calls."""

    def data_ptr(self) -> int:
        return int(self.ctypes.data)

    def element_size(self) -> int:
        return self.itemsize

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> Tensor:
        return self.copy()

    def copy_(self, other: Any) -> None:
        self[...] = other


def as_tensors(argument: Any) -> Any:
    """An argument of a kernel, with its NumPy arrays seen as tensors."""
    if isinstance(argument, np.ndarray):
        return argument.view(Tensor)
    if isinstance(argument, tuple) and any(isinstance(item, np.ndarray | tuple) for item in argument):
        return getattr(type(argument), "_make", tuple)(map(as_tensors, argument))
    return argument


def region_of(tensor: Any, name: str) -> Region | None:
    """The whole allocation that a tensor is a view of."""
    if isinstance(tensor, np.ndarray):
        is_writable = tensor.flags.writeable
        while isinstance(tensor.base, np.ndarray):
            tensor = tensor.base
        reaches = [(extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.strides, strict=True)]
        size = sum(map(abs, reaches)) + tensor.itemsize if tensor.size else 0
        return Region(tensor.ctypes.data + sum(min(reach, 0) for reach in reaches), size, name, is_writable)
    if hasattr(tensor, "untyped_storage"):
        if tensor.device.type != "cpu":
            raise UsageError(f"{name} is on {tensor.device}, and a simulated kernel takes tensors on the CPU")
        storage = tensor.untyped_storage()
        return Region(storage.data_ptr(), storage.nbytes(), name)
    # Triton's `reinterpret` wraps a tensor.
    return region_of(tensor.base, name) if hasattr(tensor, "base") else None


def live_regions() -> Iterator[Region]:
    """Every tensor of the process, for the kernels that load their pointers from memory."""
    torch: Any = sys.modules.get("torch")
    for candidate in gc.get_objects():
        is_torch = torch and type(candidate) in (torch.Tensor, torch.nn.Parameter)
        is_plain = is_torch and candidate.device.type == "cpu" and candidate.layout == torch.strided
        if (is_plain or type(candidate) is Tensor) and (region := region_of(candidate, "a tensor")):
            yield region


def tensor_map(descriptor: Any, layout: dict[str, Any]) -> bytes:
    """In the simulator's layout, where the innermost dimension is first."""
    if layout.get("is_im2col"):
        raise UsageError("the simulator has no im2col tensor maps")
    extents = list(descriptor.shape)[::-1]
    extents[0] *= 2 if layout["fp4_padded"] else 1
    strides = [stride * layout["elem_size"] for stride in descriptor.strides[-2::-1]]
    element_type = TF32_ELEMENTS if getattr(descriptor, "round_f32_to_tf32", False) else layout["elem_type"]

    def padded(numbers: Sequence[int], length: int) -> list[int]:
        return [*numbers, *[0] * (length - len(numbers))]

    modes = len(extents) - 1, element_type, 0, layout["swizzle"], 0, descriptor.padding == "nan"
    dimensions = *padded(layout["block_size"][::-1], 5), *padded(extents, 5), *[1] * 5
    return struct.pack("<Q6B2x15I4x4Q16x", descriptor.base.data_ptr(), *modes, *dimensions, *padded(strides, 4))


class Arguments:
    """What a kernel receives, and the memory that it points to."""

    def __init__(self, map_layouts: Sequence[dict[str, Any]] | None) -> None:
        self.values: list[bytes] = []
        self.regions: list[Region] = []
        self.map_layouts = iter(map_layouts or ())

    def add(self, kind: Any, value: Any, name: str) -> None:
        if isinstance(kind, tuple):
            for index, (item_kind, item) in enumerate(zip(kind, value, strict=True)):
                self.add(item_kind, item, f"{name}[{index}]")
        elif kind == "constexpr":
            pass
        elif kind.startswith("tensordesc"):
            self.add_descriptor(value, name)
        elif kind.startswith("*"):
            value = as_tensors(value)
            self.reach(value, name)
            self.add("u64", value.data_ptr() if hasattr(value, "data_ptr") else value or 0, name)
        elif kind in FLOATS:
            with np.errstate(over="ignore"):
                self.values.append(np.array(value, FLOATS[kind]).tobytes())
        elif kind == "bf16":
            self.values.append(np.float32(value).tobytes()[2:])
        elif kind[0] in "iu" and kind[1:].isdigit():
            size = math.ceil(int(kind[1:]) / 8)
            self.values.append((int(value) % 256**size).to_bytes(size, "little"))
        else:
            raise UsageError(f"`{name}` has type {kind}, which a simulated kernel cannot take")

    def reach(self, tensor: Any, name: str) -> None:
        self.regions += filter(None, [region_of(tensor, f"`{name}`")])

    def add_descriptor(self, descriptor: Any, name: str) -> None:
        if layout := next(self.map_layouts, None):
            self.reach(descriptor.base, name)
            self.values.append(tensor_map(descriptor, layout))
        else:
            # With no hardware for it, the kernel takes the descriptor's parts.
            flags = [descriptor.padding == "nan"]
            flags += [descriptor.round_f32_to_tf32] if hasattr(descriptor, "round_f32_to_tf32") else []
            self.add("*", descriptor.base, name)
            self.add_all("i64", [*descriptor.shape, *descriptor.strides], name)
            self.add_all("i1", flags, name)
        self.add_all("i32", descriptor.shape, name)
        self.add_all("i64", descriptor.strides, name)

    def add_all(self, kind: str, values: Sequence[int], name: str) -> None:
        for value in values:
            self.add(kind, value, name)


class Function(NamedTuple):
    name: str
    code: bytes


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.signature = dict(source.signature)
        self.metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, function: Function, _: Any, *rest: Any) -> None:
        about, on_enter, on_exit, *values = rest
        metadata = self.metadata
        grid = x * metadata.num_ctas, y, z
        arguments = Arguments(getattr(metadata, "tensordesc_meta", None))
        for (name, kind), value in zip(self.signature.items(), values, strict=True):
            arguments.add(kind, value, str(name))
        scratch = [self.allocate("global", grid, stream), self.allocate("profile", grid, stream)]
        for memory in scratch:
            arguments.add("*", memory, "the scratch memory")
        if on_enter:
            on_enter(about)
        if math.prod(grid):
            block = metadata.num_warps * metadata.target.warp_size, 1, 1
            geometry = Geometry(grid, block, metadata.shared, metadata.launch_cooperative_grid)
            simulation = driver.active.simulation
            simulation.launch(function.code, function.name, geometry, arguments.values, arguments.regions, live_regions)
        if on_exit:
            on_exit(about)

    def allocate(self, kind: str, grid: Sequence[int], stream: int) -> Any:
        size = math.prod(grid) * (getattr(self.metadata, f"{kind}_scratch_size", 0) or 0)
        if not size:
            return None
        if kind == "profile":
            return np.zeros(size, np.uint8)
        return _allocation._allocator.get()(size, self.metadata.global_scratch_align, stream)


class Event:
    """For `triton.testing`, which then measures the simulator."""

    def __init__(self, enable_timing: bool = False) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return (end.seconds - self.seconds) * 1000


def benchmark(launch: Callable[[], Any], *, quantiles: Sequence[float] | None = None, **options: Any) -> Any:
    """The autotuner's measure: one run's cost in the simulator, which is the same every time."""
    if not isinstance(driver.active, Driver):
        # An autotuner keeps the first measure that it was given.
        return driver.active.get_benchmarker()(launch, quantiles=quantiles, **options)
    simulation = driver.active.simulation
    before = simulation.cost
    launch()
    milliseconds = (simulation.cost - before) / COST_PER_MILLISECOND
    return [milliseconds] * len(quantiles) if quantiles else milliseconds


class Driver:
    launcher_cls = Launcher

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.utils = self
        processor = simulation.processor
        if processor not in _processors:
            _processors.append(processor)
        self.device = FIRST_DEVICE + _processors.index(processor)
        if simulation.capability:
            self.target = GPUTarget("cuda", simulation.capability, 32)
        else:
            self.target = GPUTarget("hip", processor, 64 if processor.startswith("gfx9") else 32)

    def get_current_target(self) -> Any:
        return self.target

    def get_current_device(self) -> int:
        return self.device

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return divmod(self.simulation.capability or int(self.simulation.processor[3:-1]), 10)

    def get_active_torch_device(self) -> Any:
        return import_module("torch").device("cpu")

    def get_device_interface(self) -> Any:
        return SimpleNamespace(Event=Event, synchronize=lambda: None, current_device=self.get_current_device)

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: None) -> None:
        pass

    def get_benchmarker(self) -> Callable[..., Any]:
        return benchmark

    def get_device_properties(self, device: int | None) -> dict[str, Any]:
        return {
            "arch": self.simulation.processor,
            "max_shared_mem": self.simulation.shared_bytes,
            "max_num_regs": 64 << 10,
            "max_threads_per_sm": 2 * MAX_THREADS,
            "multiprocessor_count": MULTIPROCESSORS,
            "warpSize": self.target.warp_size,
        }

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """The module, the function, its registers and spills, and the most threads that it can have.

        There is no module, or Triton would ask whichever driver is active by then to unload it.
        """
        return None, Function(name, code), NOMINAL_REGISTERS, 0, MAX_THREADS

    def set_printf_fifo_size(self, size: int) -> None:
        pass
