"""How fast Triton's kernels run on a GPU, compiled by its own LLVM and by warpsmith, and whether they are right.

On a GPU it needs torch. The two sides take turns, and a figure is the least of five medians. With `--device sim` the
same tiles run on small inputs in the simulator, as sm_80, and a figure is the instructions issued.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

import warpsmith

Array = NDArray[Any]


@triton.jit
def gelu(X, Y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + i, mask=i < n).to(tl.float32)
    tl.store(Y + i, 0.5 * x * (1 + libdevice.erf(x * 0.7071067811865476)), mask=i < n)


@triton.jit
def softmax(X, Y, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x = tl.load(X + tl.program_id(0) * n + i, mask=i < n, other=-float("inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x))
    tl.store(Y + tl.program_id(0) * n + i, e / tl.sum(e), mask=i < n)


@triton.jit
def layer_norm(X, Y, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x = tl.load(X + tl.program_id(0) * n + i, mask=i < n, other=0).to(tl.float32)
    centred = tl.where(i < n, x - tl.sum(x) / n, 0)
    tl.store(Y + tl.program_id(0) * n + i, centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-5), mask=i < n)


@triton.jit
def rms_norm(X, Y, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x = tl.load(X + tl.program_id(0) * n + i, mask=i < n, other=0).to(tl.float32)
    tl.store(Y + tl.program_id(0) * n + i, x * tl.rsqrt(tl.sum(x * x) / n + 1e-5), mask=i < n)


@triton.jit
def running_sum(X, Y, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x = tl.load(X + tl.program_id(0) * n + i, mask=i < n, other=0).to(tl.float32)
    tl.store(Y + tl.program_id(0) * n + i, tl.cumsum(x), mask=i < n)


@triton.jit
def matmul(A, B, C, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, n, STEP):
        k = first + tl.arange(0, STEP)
        total = tl.dot(tl.load(A + rows * n + k[None, :]), tl.load(B + k[:, None] * n + columns), total)
    tl.store(C + rows * n + columns, total)


@triton.jit
def attention(Q, K, V, Y, n, BLOCK: tl.constexpr, WIDTH: tl.constexpr):
    head = tl.program_id(1) * n * WIDTH + tl.arange(0, WIDTH)[None, :]
    rows = head + (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None] * WIDTH
    q = tl.load(Q + rows)
    most, weight = tl.full((BLOCK,), -float("inf"), tl.float32), tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, WIDTH), tl.float32)
    for first in range(0, n, 64):
        keys = head + (first + tl.arange(0, 64))[:, None] * WIDTH
        scores = tl.dot(q, tl.trans(tl.load(K + keys))) * (1.4426950408889634 / WIDTH**0.5)
        new_most = tl.maximum(most, tl.max(scores, 1))
        p, fading = tl.exp2(scores - new_most[:, None]), tl.exp2(most - new_most)
        most, weight = new_most, weight * fading + tl.sum(p, 1)
        total = tl.dot(p.to(tl.float16), tl.load(V + keys), total * fading[:, None])
    tl.store(Y + rows, total / weight[:, None])


@dataclass(frozen=True)
class Case:
    """A kernel's arguments are its inputs, its output, which is shaped like the first, and a size."""

    name: str
    kernel: Any
    grid: tuple[int, ...]
    inputs: list[Array]
    size: int
    settings: dict[str, int]
    answer: Array
    """The output's slices at `checked`. All of them would take the host too long."""
    checked: slice


def softmax_of(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def rms_norm_of(x: Array) -> Array:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def cases(is_full_size: bool) -> Iterator[Case]:
    random = np.random.default_rng(0)

    def data(*shape: int) -> Array:
        return random.standard_normal(shape, np.float32).astype(np.float16)

    width = 4096
    rows = 16384 if is_full_size else 2
    x = data(rows, width)
    checked = slice(None, None, 127 if is_full_size else 1)
    some = x[checked].astype(np.float32)
    erf = np.vectorize(math.erf)(some / math.sqrt(2))
    yield Case("gelu", gelu, (x.size // 1024,), [x], x.size, {"BLOCK": 1024}, 0.5 * some * (1 + erf), checked)
    for kernel, answer in [
        (softmax, softmax_of(some)),
        (layer_norm, rms_norm_of(some - some.mean(1, keepdims=True))),
        (rms_norm, rms_norm_of(some)),
        (running_sum, some.cumsum(1)),
    ]:
        yield Case(kernel.fn.__name__, kernel, (rows,), [x], width, {"BLOCK": width}, answer, checked)

    n = 8192 if is_full_size else 256
    a, b = data(n, n), data(n, n)
    product = a[checked].astype(np.float32) @ b.astype(np.float32)
    for columns in 128, 256:
        settings = {"ROWS": 128, "COLUMNS": columns, "STEP": 64, "num_warps": 8, "num_stages": 3}
        yield Case(f"matmul 128x{columns}", matmul, (n // 128, n // columns), [a, b], n, settings, product, checked)

    heads, n = (64, 4096) if is_full_size else (1, 128)
    checked = slice(None, None, 21)
    for width, warps in (64, 4), (128, 8):
        inputs = [data(heads, n, width) for _ in "qkv"]
        q, k, v = (array[checked].astype(np.float32) for array in inputs)
        answer = softmax_of(q @ k.transpose(0, 2, 1) / math.sqrt(width)) @ v
        settings = {"BLOCK": 128, "WIDTH": width, "num_warps": warps, "num_stages": 3}
        yield Case(f"attention d{width}", attention, (n // 128, heads), inputs, n, settings, answer, checked)


@dataclass(frozen=True)
class Run:
    """A kernel that has run once."""

    ptx: str
    output: Array
    registers: int | None
    measure: Callable[[], float]


class Gpu:
    unit = "microseconds (registers)"
    rounds = 5

    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.name = torch.cuda.get_device_name()

    def run(self, kernel: Any, case: Case) -> Run:
        inputs = [self.torch.from_numpy(array).cuda() for array in case.inputs]
        output = self.torch.zeros_like(inputs[0])

        def launch() -> Any:
            return kernel[case.grid](*inputs, output, case.size, **case.settings)

        def measure() -> float:
            return 1e3 * triton.testing.do_bench(launch, return_mode="median")

        compiled = launch()
        return Run(compiled.asm["ptx"], output.cpu().numpy(), compiled.n_regs, measure)


class Simulator:
    name = "the simulator"
    unit = "instructions issued"
    rounds = 1

    def __init__(self) -> None:
        target = GPUTarget("cuda", 80, 32)
        triton.runtime.driver.set_active(
            SimpleNamespace(
                get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target
            )
        )

    def run(self, kernel: Any, case: Case) -> Run:
        output = np.zeros_like(case.inputs[0])
        arrays = [*case.inputs, output]
        pointers = [triton.MockTensor(tl.float16) for _ in arrays]
        compiled = kernel.warmup(*pointers, case.size, **case.settings, grid=case.grid)
        facts = compiled.metadata
        # Triton adds two pointers to scratch memory, which these kernels do not use.
        arguments = [*arrays, np.int32(case.size), np.uint64(0), np.uint64(0)]
        ptx = compiled.asm["ptx"]
        outcome = warpsmith.run(ptx, facts.name, case.grid, 32 * facts.num_warps, arguments, shared=facts.shared)
        return Run(ptx, output, None, lambda: outcome.instructions or 0)


def switch_to(is_ours: bool) -> None:
    (warpsmith.triton.enable if is_ours else warpsmith.triton.disable)()


def checked_run(device: Gpu | Simulator, case: Case, is_ours: bool) -> Run:
    switch_to(is_ours)
    run = device.run(triton.jit(case.kernel.fn), case)
    side = "warpsmith" if is_ours else "LLVM"
    if ("Generated by warpsmith" in run.ptx) != is_ours:
        raise ValueError(f"Triton did not take {side}'s code")
    is_close = np.isclose(run.output[case.checked], case.answer, rtol=1e-2, atol=1e-2 * case.answer.std())
    if not is_close.all():
        raise ValueError(f"{side}'s code gets {np.count_nonzero(~is_close)} of {is_close.size} elements wrong")
    return run


def compare(device: Gpu | Simulator, case: Case) -> float:
    """Prints a row, and returns our cost over LLVM's."""
    runs = {is_ours: checked_run(device, case, is_ours) for is_ours in (True, False)}
    costs = dict.fromkeys(runs, math.inf)
    for _ in range(device.rounds):
        for is_ours, run in runs.items():
            # Triton looks a kernel up anew at each launch.
            switch_to(is_ours)
            costs[is_ours] = min(costs[is_ours], run.measure())
    cells = [f"{costs[side]:10.1f} {f'({run.registers})' if run.registers else '':5}" for side, run in runs.items()]
    ratio = costs[True] / costs[False]
    print(f"{case.name:16} {' '.join(cells)} {ratio:6.3f}", flush=True)
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks and times Triton's kernels with and without warpsmith.")
    parser.add_argument("--device", choices=["cuda", "sim"], default="cuda")
    is_on_gpu = parser.parse_args().device == "cuda"
    device = Gpu() if is_on_gpu else Simulator()
    print(f"Triton {triton.__version__} on {device.name}: {device.unit}")
    print(f"{'':16} {'warpsmith':>10} {'':5} {'LLVM':>10} {'':5} {'ratio':>6}", flush=True)
    ratios = []
    failures = 0
    for case in cases(is_on_gpu):
        try:
            ratios.append(compare(device, case))
        except Exception as error:  # Triton's errors share no base class, and the other rows are still wanted.
            print(f"FAIL {case.name}: {type(error).__name__}: {error}", flush=True)
            failures += 1
    if ratios:
        mean = geometric_mean(ratios)
        print(f"\n{len(ratios)} of {len(ratios) + failures} are right. Geometric mean of ours over LLVM's: {mean:.3f}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
