"""The time of Triton's own LLVM stages on saved kernels, beside warpsmith's. It needs no GPU.

usage: triton_stages.py NAME.ARCH.ll...

Each file holds one kernel's IR before Triton's optimizer. Both compilers run in this process, and link libdevice where
the kernel calls it. A figure is the best of three CPU times.
"""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

from triton._C.libtriton import amd, ir, llvm
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_llvm_flags
from triton.compiler import make_backend

import warpsmith

# Those of `warpsmith.triton.enable()`.
AMD_OPTIONS: dict[str, Any] = {"flags": "-amdhsa-code-object-version=5 -fp-contract=fast", "listing": True}
NVIDIA_OPTIONS: dict[str, Any] = {
    "flags": "-nvptx-short-ptr -fp-contract=fast",
    "features": "+ptx90",
    "reflect": {"__CUDA_PREC_SQRT": 0, "__CUDA_PREC_DIV": 0},
}

# Triton cannot read LLVM IR, but its linker can, if something refers to the kernel.
REFERENCE = """
llvm.func @{kernel}()
llvm.mlir.global external @reference() : !llvm.ptr {{
  %address = llvm.mlir.addressof @{kernel} : !llvm.ptr
  llvm.return %address : !llvm.ptr
}}
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


class Kernel:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.source = path.read_text()
        self.name = re.findall(r"(?m)^define \w+_kernel void @(\w+)", self.source)[0]
        self.arch = path.suffixes[-2][1:]
        self.is_for_amd = self.arch.startswith("gfx")
        if self.is_for_amd:
            target = GPUTarget("hip", self.arch, 64 if self.arch.startswith("gfx9") else 32)
        else:
            target = GPUTarget("cuda", int(self.arch[3:].rstrip("a")), 32)
        self.backend = make_backend(target)
        self.options = self.backend.parse_options({"enable_fp_fusion": True})
        needs_libdevice = "@__nv_" in self.source
        self.libraries = [Path(dict(self.options.extern_libs)["libdevice"])] if needs_libdevice else []

    def read(self, context: Any) -> Any:
        dialects = ir.context()
        ir.load_dialects(dialects)
        with TemporaryDirectory() as folder:
            (path := Path(folder, "reference.mlir")).write_text(REFERENCE.format(kernel=self.name))
            module = llvm.to_module(ir.parse_mlir_module(str(path), dialects), context)
        if self.is_for_amd:
            amd.set_target_triple(module, amd.get_target_triple(self.arch))
            llvm.attach_datalayout(module, amd.get_target_triple(self.arch), self.arch, "", [])
        else:
            llvm.attach_datalayout(module, "nvptx64-nvidia-cuda", self.arch, "", get_llvm_flags())
        llvm.link_extern_libs(module, [str(self.path)])
        return module

    def generate(self, module: Any) -> None:
        llvm.link_extern_libs(module, [str(library) for library in self.libraries])
        if self.is_for_amd:
            llvm.optimize_module(module, llvm.OPTIMIZE_O3, self.arch, "", [], True, disable_vector_combine=True)
        else:
            llvm.optimize_module(module, llvm.OPTIMIZE_O3, flags=get_llvm_flags(), expand_masked_div_rem=True)
        # The linker made the kernel internal.
        text = re.sub(r"(?m)^@reference .*$|(?<=^define )internal (?=\w+_kernel )", "", str(module))
        if self.is_for_amd:
            self.backend.make_hsaco(self.backend.make_amdgcn(text, {}, self.options), {}, self.options)
        else:
            self.backend.make_ptx(text, {}, self.options, self.backend.target.arch)

    def tritons_time(self) -> float:
        context = llvm.context()
        module = self.read(context)
        return seconds(lambda: self.generate(module))

    def our_time(self) -> float:
        options = AMD_OPTIONS if self.is_for_amd else NVIDIA_OPTIONS
        return seconds(lambda: warpsmith.compile(self.source, self.arch, link=self.libraries, **options))


llvm.init_targets()
ratios = []
print(f"{'Triton ms':>10} {'ours ms':>10} {'ratio':>6}  kernel")
for kernel in (Kernel(Path(argument)) for argument in sys.argv[1:]):
    tritons, ours = (min(measure() for _ in range(3)) for measure in (kernel.tritons_time, kernel.our_time))
    ratios.append(tritons / ours)
    print(f"{1e3 * tritons:10.1f} {1e3 * ours:10.1f} {ratios[-1]:6.1f}  {kernel.path.stem}")
print(f"Triton's time over ours: {geometric_mean(ratios):.1f} as a geometric mean, and {min(ratios):.1f} at worst")
