"""The real tinygrad compiles kernels through warpsmith, and they give the right answers in the simulator."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import warpsmith

# tinygrad reads its settings once, so each compile has a process of its own. The path keeps any libLLVM away.
SCRIPT = """
import pickle, sys, warpsmith
warpsmith.tinygrad.enable()
from tinygrad import Tensor, dtypes
from tinygrad.engine.realize import compile_linear
from tinygrad.runtime.support.elf import elf_loader
from tinygrad.uop.ops import Ops

a, b = (Tensor.empty(32, 32, dtype=dtypes.half) for _ in "ab")
programs = []
for call in compile_linear(Tensor.schedule_linear(a.matmul(b, dtype=dtypes.float), (a.float() * 2 + b).relu())).src:
    program = call.src[0]
    code = next(part.arg for part in program.src if part.op is Ops.BINARY)
    assert {relocation[2] for relocation in elf_loader(code)[2]} == {5}
    programs.append((code, program.arg.function_name, program.arg.global_size, program.arg.local_size))
pickle.dump(programs, sys.stdout.buffer)
"""


@pytest.mark.parametrize(("arch", "workers"), [("gfx1100", 0), ("gfx1201", 0), ("gfx942", 2)])
def test_kernels_give_the_right_answers(arch, workers):
    settings = {"DEV": f"NULL:AMDLLVM:{arch}", "CCACHE": "0", "PARALLEL": str(workers), "LLVM_PATH": os.devnull}
    ran = subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | settings, stdout=subprocess.PIPE, check=True)
    a, b = np.random.default_rng(3).integers(-4, 5, (2, 32, 32)).astype(np.float16)
    answers = {"r": a.astype(np.float32) @ b.astype(np.float32), "E": np.maximum(a * 2 + b, 0)}
    for code, name, grid, block in pickle.loads(ran.stdout):
        result = np.zeros((32, 32), np.float32)
        warpsmith.run(code, name, grid, block, [result, a, b])
        np.testing.assert_array_equal(result, answers.pop(name[0]))
    assert not answers
