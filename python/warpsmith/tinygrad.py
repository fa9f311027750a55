"""tinygrad's AMD back end through warpsmith, with no libLLVM loaded.

The LLVM renderer looks its compiler's class up when a device is opened. tinygrad's worker processes get the renderer by
pickle, so unpickling one enables warpsmith there too.
"""

from typing import Any

from tinygrad import Device
from tinygrad.device import CompileError, Compiler
from tinygrad.helpers import amdgpu_disassemble
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.support import compiler_llvm

from ._compile import build_name, compile
from ._errors import Error


class WarpsmithCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, arch: str) -> None:
        self.arch = arch
        super().__init__(f"compile_{build_name()}_{arch.split(':')[0]}")

    def __reduce__(self) -> tuple[Any, ...]:
        return WarpsmithCompiler, (self.arch,)

    def compile(self, src: str) -> bytes:
        try:
            return compile(src, self.arch, opt_level=2, emit="obj", features="+cumode").code
        except Error as error:
            # A beam search drops the candidates that raise this.
            raise CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        amdgpu_disassemble(lib)


def _renderer(kind: Any, target: Any) -> Any:
    enable()
    return kind(target)


def enable() -> None:
    """Makes tinygrad's AMD LLVM renderer, as in `DEV=AMD:LLVM`, compile with warpsmith."""
    compiler_llvm.AMDLLVMCompiler = WarpsmithCompiler
    AMDLLVMRenderer.__reduce__ = lambda renderer: (_renderer, (type(renderer), renderer.target))
    for name in Device._opened_devices:
        for renderer in Device[name].cached_renderer.values():
            if isinstance(renderer, AMDLLVMRenderer):
                renderer.compiler = WarpsmithCompiler(renderer.target.arch)
