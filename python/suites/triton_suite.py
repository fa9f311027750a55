"""A pytest plugin for Triton's own tests, which ask torch about the GPU and put their tensors on it.

It answers for the simulated GPU, and keeps every tensor on the CPU. It also turns off the fallback to Triton's LLVM, so
that a kernel which warpsmith refuses is a failure.
"""

import subprocess
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
import torch
import triton
from triton.backends.nvidia.compiler import get_ptxas

import warpsmith.triton


class OnCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        kwargs.pop("pin_memory", None)
        if "device" in kwargs:
            kwargs["device"] = "cpu"
        if function is torch.Tensor.to and len(args) > 1 and isinstance(args[1], str | torch.device):
            args = args[0], "cpu", *args[2:]
        return args[0] if function is torch.Tensor.cuda else function(*args, **kwargs)


@pytest.fixture(autouse=True)
def cublas(request: pytest.FixtureRequest) -> None:
    """The tests of warp specialization take their answers from cuBLAS."""
    if hasattr(request.module, "cublas"):
        request.module.cublas = SimpleNamespace(matmul=lambda a, b, out: out.copy_(a.float() @ b.float().T))


@pytest.fixture(autouse=True)
def sass(monkeypatch: pytest.MonkeyPatch) -> None:
    """A simulated kernel's cubin is its PTX. It is assembled when a test gives it to a disassembler."""
    check_output = subprocess.check_output

    def assemble_first(command: Any, **options: Any) -> Any:
        if Path(command[0]).name in ("cuobjdump", "nvdisasm") and "--version" not in command:
            file = command[-1]
            simulation = triton.runtime.driver.active.simulation
            ptxas = get_ptxas(simulation.capability).path
            check_output([ptxas, "-lineinfo", f"-arch={simulation.processor}", file, "-o", f"{file}.cubin"])
            Path(f"{file}.cubin").replace(file)
        return check_output(command, **options)

    monkeypatch.setattr(subprocess, "check_output", assemble_first)


def pytest_configure(config: pytest.Config) -> None:
    warpsmith.triton.enable(config.option.warpsmith_simulate, strict=True, stock=config.option.warpsmith_stock, jobs=1)
    driver = triton.runtime.driver.active
    for backend in triton.backends.backends.values():
        backend.driver.is_active = staticmethod(lambda: True)
    reported = driver.get_device_properties(None)
    properties = SimpleNamespace(
        name=reported["arch"],
        major=driver.get_device_capability()[0],
        multi_processor_count=reported["multiprocessor_count"],
        shared_memory_per_block_optin=reported["max_shared_mem"],
        total_memory=8 << 30,
    )
    torch.cuda.get_device_properties = lambda *_: properties
    torch.cuda.get_device_capability = driver.get_device_capability
    torch.cuda.current_device = torch.cpu.current_device = driver.get_current_device
    torch.cuda.device = nullcontext
    torch.cuda.synchronize = torch.cuda.manual_seed = torch.cuda.manual_seed_all = lambda *_: None
    torch.set_num_threads(1)
    OnCpu().__enter__()
