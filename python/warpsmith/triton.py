"""Triton through warpsmith, for NVIDIA and AMD.

Triton lets a hook replace the stages of a compile. Its LLVM still turns MLIR into IR and links the device libraries;
warpsmith optimizes that and generates the code. The optimizer has no stage of its own, so it is skipped by a wrapper.
"""

import re
import zlib
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import triton

from ._compile import Emit, Output, build_name, compile
from ._errors import UsageError

Metadata = dict[str, Any]
Stage = Callable[[Any, Metadata], Any]

NEWEST_PTX = 90
# The hook came with 3.6, and from 3.7 on Triton asks it for its part of the cache keys.
OLDEST_TRITON = (3, 6)
FIRST_WITH_HOOK_IN_KEYS = (3, 7)

_skips_optimizer = ContextVar("skips_optimizer", default=False)
# The functions of Triton that are wrapped: each one's module and name, and the original.
_wrapped: list[tuple[ModuleType, str, Callable[..., Any]]] = []


def _wrap(module: ModuleType, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(module, name)
    _wrapped.append((module, name, original))
    setattr(module, name, partial(wrapper, original))


def _with_our_key(name: str, key_of: Callable[..., str], *arguments: Any, **keywords: Any) -> str:
    return key_of(*arguments, **keywords) + name


def _optimize_unless_skipped(optimize: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
    if not _skips_optimizer.get():
        optimize(*arguments, **keywords)


def _without_optimizer(stage: Stage) -> Stage:
    def unoptimized(source: Any, metadata: Metadata) -> Any:
        token = _skips_optimizer.set(True)
        try:
            return stage(source, metadata)
        finally:
            _skips_optimizer.reset(token)

    return unoptimized


def _contraction(options: Any) -> str:
    return f"-fp-contract={'fast' if options.enable_fp_fusion else 'off'}"


def _replace_nvidia(stages: dict[str, Stage], options: Any, capability: int) -> None:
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

    stages["ptx"] = ptx


def _replace_amd(stages: dict[str, Stage], options: Any) -> None:
    assemble = stages["hsaco"]
    sources: dict[str, str] = {}

    def generate(ir: str, emit: Emit) -> Output:
        return compile(ir, options.arch, emit=emit, flags=["-amdhsa-code-object-version=5", _contraction(options)])

    def amdgcn(ir: str, metadata: Metadata) -> str:
        output = generate(ir, "asm")
        metadata["name"] = output.kernels[0].name
        sources[output.text] = ir
        return output.text

    def hsaco(assembly: str, metadata: Metadata) -> Any:
        # Assembly that a user has overridden has no IR behind it.
        return generate(sources[assembly], "code-object").code if assembly in sources else assemble(assembly, metadata)

    stages.update(amdgcn=amdgcn, hsaco=hsaco)


class _Hook:
    """Calls the hook that was there before too."""

    def __init__(self, earlier: Any) -> None:
        self.earlier = earlier
        self.name = build_name()

    def __call__(self, *arguments: Any) -> tuple[str, int] | None:
        if not arguments:
            key = self.name + (repr(self.earlier()) if self.earlier else "")
            return key, zlib.crc32(key.encode())
        backend, stages, options, *_ = arguments
        if backend.target.backend == "cuda":
            _replace_nvidia(stages, options, backend.target.arch)
        elif backend.target.backend == "hip":
            _replace_amd(stages, options)
        if backend.target.backend in ("cuda", "hip"):
            stages["llir"] = _without_optimizer(stages["llir"])
        if self.earlier:
            self.earlier(*arguments)
        return None


def enable() -> None:
    """Makes Triton compile with warpsmith. Its cache keeps these kernels apart from LLVM's."""
    version = tuple(int(number) for number in re.findall(r"\d+", triton.__version__)[:2])
    if version < OLDEST_TRITON:
        raise UsageError(f"Triton {triton.__version__} is too old: warpsmith needs Triton 3.6 or later")
    runtime = triton.knobs.runtime
    if isinstance(runtime.add_stages_inspection_hook, _Hook):
        return
    hook = runtime.add_stages_inspection_hook = _Hook(runtime.add_stages_inspection_hook)
    _wrap(import_module("triton._C.libtriton").llvm, "optimize_module", _optimize_unless_skipped)
    if version < FIRST_WITH_HOOK_IN_KEYS:
        # The cache on disk, that of each function in memory, and that of compiles in the background.
        for module, name in [
            ("triton.compiler.compiler", "get_cache_key"),
            ("triton.runtime.jit", "compute_cache_key"),
            ("triton.runtime.jit", "get_cache_key"),
        ]:
            _wrap(import_module(module), name, partial(_with_our_key, hook.name))


def disable() -> None:
    """Goes back to Triton's own LLVM."""
    if not _wrapped:
        return
    if isinstance(hook := triton.knobs.runtime.add_stages_inspection_hook, _Hook):
        triton.knobs.runtime.add_stages_inspection_hook = hook.earlier
    while _wrapped:
        setattr(*_wrapped.pop())
