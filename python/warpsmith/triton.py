"""Triton through warpsmith, for NVIDIA and AMD.

Triton lets a hook replace the stages of a compile. Its LLVM still turns MLIR into IR and links the device libraries;
warpsmith optimizes that and generates the code. The optimizer has no stage of its own, so it is skipped by a wrapper.
"""

import re
import tempfile
import warnings
import zlib
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import triton

from ._compile import build_name, compile
from ._errors import CompileWarning, Error, UsageError
from ._simulation import Simulation
from ._triton_device import Driver, Tensor, as_tensors

__all__ = ["Tensor", "disable", "enable"]

Metadata = dict[str, Any]
Stage = Callable[[Any, Metadata], Any]

NEWEST_PTX = 90
# The hook came with 3.6, and from 3.7 on Triton asks it for its part of the cache keys.
OLDEST_TRITON = (3, 6)
FIRST_WITH_HOOK_IN_KEYS = (3, 7)

_skips_optimizer = ContextVar("skips_optimizer", default=False)
# What has been replaced in Triton: each attribute's owner and name, and the original.
_replaced: list[tuple[Any, str, Any]] = []


def _replace(owner: Any, name: str, value: Any) -> None:
    _replaced.append((owner, name, getattr(owner, name)))
    setattr(owner, name, value)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    _replace(owner, name, lambda *arguments, **keywords: wrapper(original, *arguments, **keywords))


def _run_on_tensors(run: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return run(*map(as_tensors, arguments), **{name: as_tensors(value) for name, value in keywords.items()})


def _with_our_key(name: str, key_of: Callable[..., str], *arguments: Any, **keywords: Any) -> str:
    return key_of(*arguments, **keywords) + name


def _optimize_unless_skipped(optimize: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
    if not _skips_optimizer.get():
        optimize(*arguments, **keywords)


class _Compile:
    """The stages of one kernel, from the module of its last GPU dialect on."""

    def __init__(self, stages: dict[str, Stage], is_strict: bool) -> None:
        self.stock = dict(stages)
        self.is_strict = is_strict
        self.dialect: tuple[str, Any] | None = None

    def llir(self, module: Any, metadata: Metadata) -> Any:
        if not self.is_strict:
            # The stage lowers the module in place.
            self.dialect = str(module), module.context
        token = _skips_optimizer.set(True)
        try:
            return self.stock["llir"](module, metadata)
        finally:
            _skips_optimizer.reset(token)

    def or_stock(self, name: str, ours: Stage) -> Stage:
        """A stage that falls back to Triton's own, on IR that Triton's own optimizer has seen."""

        def stage(ir: str, metadata: Metadata) -> Any:
            try:
                return ours(ir, metadata)
            except Error as error:
                if self.is_strict:
                    raise
                refusal = error
            code = self.stock[name](self.optimized(ir, metadata), metadata)
            message = f"Triton's own LLVM compiled `{metadata['name']}`, since warpsmith could not: {refusal}"
            warnings.warn(message, CompileWarning, stacklevel=1)
            return code

        return stage

    def optimized(self, ir: str, metadata: Metadata) -> Any:
        if not self.dialect:
            return ir
        text, context = self.dialect
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "kernel.ttgir")).write_text(text)
            module = import_module("triton.compiler.compiler").parse(str(path), "ttgir", context)
        return self.stock["llir"](module, metadata)


def _contraction(options: Any) -> str:
    return f"-fp-contract={'fast' if options.enable_fp_fusion else 'off'}"


def _replace_nvidia(stages: dict[str, Stage], kernel: _Compile, options: Any, capability: int) -> None:
    from triton.backends.nvidia.compiler import get_ptx_version_from_options, sm_arch_from_capability

    def ptx(ir: str, metadata: Metadata) -> str:
        version = get_ptx_version_from_options(options, capability)
        output = compile(
            ir,
            sm_arch_from_capability(capability),
            features=f"+ptx{min(version, NEWEST_PTX)}",
            # As Triton's LLVM answers, so that libdevice gives the same results.
            reflect={"__CUDA_PREC_SQRT": 0, "__CUDA_PREC_DIV": 0},
            flags=["-nvptx-short-ptr", _contraction(options)],
        )
        metadata["name"] = output.kernels[0].name
        # Triton's inline assembly may need all that its ptxas knows.
        return re.sub(r"(?m)^\.version \S+", f".version {version // 10}.{version % 10}", output.text, count=1)

    stages.update(llir=kernel.llir, ptx=kernel.or_stock("ptx", ptx))


def _replace_amd(stages: dict[str, Stage], kernel: _Compile, options: Any) -> None:
    code_objects: dict[str, bytes] = {}

    def amdgcn(ir: str, metadata: Metadata) -> str:
        output = compile(ir, options.arch, flags=["-amdhsa-code-object-version=5", _contraction(options)], listing=True)
        metadata["name"] = output.kernels[0].name
        code_objects[output.listing] = output.code
        return output.listing

    def hsaco(assembly: str, metadata: Metadata) -> Any:
        # Assembly that is a user's, or LLVM's, has yet to be assembled.
        return code_objects.get(assembly) or kernel.stock["hsaco"](assembly, metadata)

    stages.update(llir=kernel.llir, amdgcn=kernel.or_stock("amdgcn", amdgcn), hsaco=hsaco)


class _Hook:
    """Calls the hook that was there before too."""

    def __init__(self, earlier: Any, is_strict: bool, is_stock: bool, simulates: bool) -> None:
        self.earlier = earlier
        self.is_strict = is_strict
        self.is_stock = is_stock
        self.simulates = simulates
        self.name = build_name() + "_strict" * is_strict + "_stock" * is_stock + "_simulated" * simulates

    def __call__(self, *arguments: Any) -> tuple[str, int] | None:
        if not arguments:
            key = self.name + (repr(self.earlier()) if self.earlier else "")
            return key, zlib.crc32(key.encode())
        backend, stages, options, *_ = arguments
        family = backend.target.backend
        if family == "cuda" and not self.is_stock:
            _replace_nvidia(stages, _Compile(stages, self.is_strict), options, backend.target.arch)
        elif family == "hip" and not self.is_stock:
            _replace_amd(stages, _Compile(stages, self.is_strict), options)
        if family == "cuda" and self.simulates:
            stages["cubin"] = lambda ptx, _: ptx.encode()
        if self.earlier:
            self.earlier(*arguments)
        return None


def enable(
    simulate: str | None = None,
    *,
    sanitize: bool | None = None,
    strict: bool = False,
    stock: bool = False,
    jobs: int = 0,
) -> None:
    """Makes Triton compile with warpsmith. Its cache keeps these kernels apart from LLVM's.

    A kernel that warpsmith refuses goes to Triton's own LLVM with a warning, unless `strict`. With `stock`, all do.

    With `simulate`, a processor such as `sm_90a` or `gfx942`, kernels run in the simulator on up to `jobs` threads, and
    `sanitize` looks for their races. These two default to `WARPSMITH_SIMULATE` and `WARPSMITH_SANITIZE`.
    """
    version = tuple(int(number) for number in re.findall(r"\d+", triton.__version__)[:2])
    if version < OLDEST_TRITON:
        raise UsageError(f"Triton {triton.__version__} is too old: warpsmith needs Triton 3.6 or later")
    simulation = Simulation.choose(simulate, sanitize, jobs)
    disable()
    runtime = triton.knobs.runtime
    hook = _Hook(runtime.add_stages_inspection_hook, strict, stock, simulation is not None)
    runtime.add_stages_inspection_hook = hook
    _wrap(import_module("triton._C.libtriton").llvm, "optimize_module", _optimize_unless_skipped)
    if version < FIRST_WITH_HOOK_IN_KEYS:
        # The cache on disk, that of each function in memory, and that of compiles in the background.
        for module, name in [
            ("triton.compiler.compiler", "get_cache_key"),
            ("triton.runtime.jit", "compute_cache_key"),
            ("triton.runtime.jit", "get_cache_key"),
        ]:
            _wrap(import_module(module), name, partial(_with_our_key, hook.name))
    if simulation:
        _replace(triton.runtime.driver, "_active", Driver(simulation))
        for launcher in triton.runtime.JITFunction, triton.runtime.Autotuner, triton.runtime.Heuristics:
            _wrap(launcher, "run", _run_on_tensors)


def disable() -> None:
    """Goes back to Triton's own LLVM and driver."""
    if isinstance(hook := getattr(triton.knobs.runtime, "add_stages_inspection_hook", None), _Hook):
        triton.knobs.runtime.add_stages_inspection_hook = hook.earlier
    while _replaced:
        setattr(*_replaced.pop())
