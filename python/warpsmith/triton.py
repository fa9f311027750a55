"""Triton through warpsmith, for NVIDIA and AMD.

Triton lets a hook replace the stages of a compile. Its LLVM still turns MLIR into IR and links the device libraries;
warpsmith optimizes that and generates the code. The optimizer has no stage of its own, so it is skipped by a wrapper.
"""

import re
import zlib
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from triton import knobs
from triton._C.libtriton import llvm

from ._compile import Emit, Output, build_name, compile

Metadata = dict[str, Any]
Stage = Callable[[Any, Metadata], Any]

NEWEST_PTX = 90
_skips_optimizer = ContextVar("skips_optimizer", default=False)
_optimize_module = llvm.optimize_module


def _optimize_unless_skipped(*arguments: Any, **keywords: Any) -> None:
    if not _skips_optimizer.get():
        _optimize_module(*arguments, **keywords)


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
    if not isinstance(knobs.runtime.add_stages_inspection_hook, _Hook):
        knobs.runtime.add_stages_inspection_hook = _Hook(knobs.runtime.add_stages_inspection_hook)
        llvm.optimize_module = _optimize_unless_skipped


def disable() -> None:
    """Goes back to Triton's own LLVM."""
    if isinstance(hook := knobs.runtime.add_stages_inspection_hook, _Hook):
        knobs.runtime.add_stages_inspection_hook = hook.earlier
        llvm.optimize_module = _optimize_module
