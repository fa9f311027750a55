"""`compile`, and how its inputs and options reach the native library."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from . import _native
from ._errors import CompileWarning, UsageError
from ._kernel import Kernel, Remark, as_kernel, as_remark

Source = str | bytes | bytearray | memoryview | os.PathLike[str]
"""A `str` is the text itself, and a `Path` names a file."""
Emit = Literal["code-object", "asm", "obj", "llvm-ir"]
File = tuple[str, bytes, bool]


class Settings(NamedTuple):
    arch: str | None
    level: int = 3
    emit: int = 0
    features: str = ""
    reflect: Sequence[tuple[str, int]] = ()
    flags: Sequence[str] = ()
    jobs: int = 0
    remarks: bool = False
    listing: bool = False


@dataclass(frozen=True)
class Output:
    code: bytes = field(repr=False)
    kernels: tuple[Kernel, ...]
    warnings: tuple[str, ...]
    log: str = field(repr=False)
    """What debugging flags such as `-print-after-all` wrote."""
    remarks: tuple[Remark, ...] = ()
    """Empty unless `compile` is asked for them."""
    listing: str = field(default="", repr=False)
    """The assembly of an HSA code object, if `compile` is asked for it."""

    @property
    def text(self) -> str:
        """The code, if it is PTX, assembly or IR."""
        if self.code.startswith(b"\x7fELF"):
            raise UsageError('the code is an ELF file; compile with emit="asm" for text')
        return self.code.decode()


def read(sources: Source | Sequence[Source], is_library: bool) -> list[File]:
    def file(source: Source, name: str) -> File:
        if isinstance(source, os.PathLike):
            return os.fsencode(source).decode(errors="replace"), Path(source).read_bytes(), is_library
        if isinstance(source, str) and source.endswith((".ll", ".bc", ".ptx", ".hsaco")) and "\n" not in source:
            raise UsageError(f"a str is taken as the code itself; to read a file, pass pathlib.Path({source!r})")
        return name, source.encode() if isinstance(source, str) else memoryview(source).tobytes(), is_library

    kind = "library" if is_library else "input"
    if isinstance(sources, str | bytes | bytearray | memoryview | os.PathLike):
        return [file(sources, f"<{kind}>")]
    return [file(source, f"<{kind} {index}>") for index, source in enumerate(sources)]


def libdevice_flags() -> list[str]:
    """NVIDIA's wheel may be wherever this interpreter imports from."""
    return [f"-libdevice-path={folder}" for folder in (sys.prefix, *sys.path) if str(folder).isprintable()]


def build_name() -> str:
    """Differs for each installed build, so that clients' caches never hold another build's code."""
    library = os.stat(_native.__file__)
    return f"warpsmith_{_native.__version__.replace('.', '_')}_{library.st_size}_{library.st_mtime_ns}"


def compile(
    ir: Source | Sequence[Source],
    arch: str | None = None,
    *,
    opt_level: int = 3,
    emit: Emit = "code-object",
    link: Source | Sequence[Source] = (),
    features: str = "",
    reflect: Mapping[str, int] | None = None,
    flags: str | Sequence[str] = (),
    jobs: int = 0,
    find_libdevice: bool = True,
    remarks: bool = False,
    listing: bool = False,
) -> Output:
    """Links, optimizes and compiles LLVM IR, text or bitcode, for a processor such as `sm_90` or `gfx1100`.

    The options are those of `warpsmith compile`. `link` names libraries, from which only what is used is taken.
    """
    if opt_level not in range(4):
        raise UsageError(f"opt_level is {opt_level!r}, and must be 0, 1, 2 or 3")
    if emit not in get_args(Emit):
        raise UsageError(f"emit is {emit!r}, and must be one of {', '.join(get_args(Emit))}")
    if jobs < 0:
        raise UsageError(f"jobs is {jobs}, and must be a number of threads, or 0 to let the compiler choose")
    all_flags = [*(flags.split() if isinstance(flags, str) else flags), *(libdevice_flags() if find_libdevice else ())]
    answers = list((reflect or {}).items())
    settings = Settings(
        arch, opt_level, get_args(Emit).index(emit), features, answers, all_flags, jobs, remarks, listing
    )
    output = _native.compile(read(ir, False) + read(link, True), settings)
    for note in output["warnings"]:
        warnings.warn(note, CompileWarning, stacklevel=2)
    return Output(
        code=output["code"],
        kernels=tuple(map(as_kernel, output["kernels"])),
        warnings=tuple(output["warnings"]),
        log=output["log"],
        remarks=tuple(map(as_remark, output["remarks"])),
        listing=output["listing"],
    )


def inspect(code: Source) -> tuple[Kernel, ...]:
    """The kernels of PTX or of an AMD code object, from any compiler."""
    (file,) = read(code, False)
    return tuple(map(as_kernel, _native.inspect(file)))
