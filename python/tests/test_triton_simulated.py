"""Ordinary Triton programs run in the simulators.

Stock Triton's code is made for real GPUs, so where it gives NumPy's answers the simulator's layouts are theirs.
"""

import inspect
import subprocess
import sys

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_kernels import divide, scaled_factor, scaled_product

import warpsmith
from warpsmith.triton import Tensor, enable

BOTH_COMPILERS = pytest.mark.parametrize("stock", [True, False], ids=["stock", "ours"])
BOTH_VENDORS = pytest.mark.parametrize("processor", ["sm_90a", "gfx942"])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    triton.set_allocator(lambda size, alignment, stream: np.empty(size, np.uint8))
    yield
    warpsmith.triton.disable()


def numbers(*shape, dtype=np.float16):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return f"test_triton_simulated.py:{first + next(at for at, line in enumerate(lines) if text in line)}:"


@triton.jit
def matmul(A, B, C, K, a_row, a_step, b_step, b_column, M: tl.constexpr, N: tl.constexpr, AS: tl.constexpr):
    rows, columns, steps = tl.program_id(0) * M + tl.arange(0, M), tl.arange(0, N), tl.arange(0, 32)
    total = tl.zeros((M, N), C.dtype.element_ty)
    for k in range(0, K, 32):
        a = tl.load(A + rows[:, None] * a_row + (tl.multiple_of(k, 32) + steps) * a_step)
        b = tl.load(B + (tl.multiple_of(k, 32) + steps[:, None]) * b_step + columns * b_column)
        total = tl.dot(a.to(AS), b.to(AS), total, out_dtype=C.dtype.element_ty)
    tl.store(C + rows[:, None] * N + columns, total)


@BOTH_COMPILERS
@pytest.mark.parametrize(
    "processor, factor, orders, rows, blocks, instruction",
    [
        ("sm_80", tl.float64, "CC", 32, 1, "f64.f64"),
        ("sm_90a", tl.float16, "CC", 128, 1, "wgmma"),
        ("sm_90a", tl.float16, "FF", 64, 1, "wgmma"),
        ("sm_90a", tl.float32, "CF", 64, 1, "tf32"),
        ("sm_90a", tl.float8e4nv, "CC", 64, 1, "e4m3"),
        ("sm_90a", tl.int8, "CF", 64, 1, "s8.s8"),
        ("sm_90a", tl.float16, "CC", 128, 2, "wgmma"),
        ("sm_100a", tl.float16, "CC", 128, 1, "kind::f16"),
        ("sm_100a", tl.bfloat16, "FF", 64, 1, "kind::f16"),
        ("sm_100a", tl.float32, "CC", 128, 1, "kind::tf32"),
        ("sm_100a", tl.int8, "CC", 128, 1, "kind::i8"),
        ("gfx942", tl.float16, "CC", 64, 1, "v_mfma"),
    ],
    ids=str,
)
def test_pipelined_products(processor, factor, orders, rows, blocks, instruction, stock):
    enable(processor, sanitize=True, strict=True, stock=stock)
    stored = {tl.float64: np.float64, tl.float32: np.float32, tl.int8: np.int8}.get(factor, np.float16)
    a = np.asarray(numbers(2 * rows, 160, dtype=stored), order=orders[0])
    b = np.asarray(numbers(160, 64, dtype=stored), order=orders[1])
    c = np.zeros((2 * rows, 64), {tl.float64: np.float64, tl.int8: np.int32}.get(factor, np.float32))
    strides = *a.view(Tensor).stride(), *b.view(Tensor).stride()
    kernel = matmul[(2,)](a, b, c, 160, *strides, rows, 64, factor, num_ctas=blocks)
    assert instruction in (kernel.asm.get("ptx") or kernel.asm["amdgcn"])
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


@triton.jit
def described_matmul(a, b, C, K, SPECIALIZED: tl.constexpr):
    if SPECIALIZED:
        a = tl.make_tensor_descriptor(a, [200, K], [K, 1], [128, 64])
        b = tl.make_tensor_descriptor(b, [128, K], [K, 1], [128, 64])
    c = tl.make_tensor_descriptor(C, [200, 128], [128, 1], [128, 128])
    row = tl.program_id(0) * 128
    total = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=SPECIALIZED):
        total = tl.dot(a.load([row, k]), b.load([0, k]).T, total)
    c.store([row, 0], total.to(tl.float16))


@BOTH_COMPILERS
@pytest.mark.parametrize(
    "processor, specialized, instruction",
    [
        ("sm_90a", False, "cp.async.bulk.tensor"),
        ("sm_90a", True, "setmaxnreg"),
        ("sm_100a", True, "setmaxnreg"),
        ("gfx942", False, "v_mfma"),
    ],
)
def test_products_through_descriptors(processor, specialized, instruction, stock):
    enable(processor, sanitize=True, strict=True, stock=stock)
    a, b, c = numbers(200, 296), numbers(128, 296), np.zeros((200, 128), np.float16)
    descriptors = [TensorDescriptor.from_tensor(array.view(Tensor), [128, 64]) for array in (a, b)]
    # Triton cannot split the host's descriptors among Hopper's warp groups.
    factors = (a, b) if specialized else descriptors
    kernel = described_matmul[(2,)](*factors, c, 296, specialized, num_stages=2)
    assert instruction in (kernel.asm.get("ptx") or kernel.asm["amdgcn"])
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.T.astype(np.float32))


@triton.jit
def attention(q, k, v, OUT, length, SPECIALIZED: tl.constexpr):
    queries = q.load([0, 0])
    peak, weight = tl.full((128,), -float("inf"), tl.float32), tl.zeros((128,), tl.float32)
    total = tl.zeros((128, 64), tl.float32)
    for start in tl.range(0, length, 64, warp_specialize=SPECIALIZED):
        scores = tl.dot(queries, k.load([start, 0]).T)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = tl.dot(shares.to(tl.float16), v.load([start, 0]), total * decay[:, None])
        peak, weight = new_peak, weight * decay + tl.sum(shares, 1)
    tl.store(OUT + tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64), total / weight[:, None])


@BOTH_COMPILERS
@pytest.mark.parametrize("processor, specialized", [("sm_90a", False), ("sm_100a", True)])
def test_attention_through_descriptors(processor, specialized, stock):
    enable(processor, sanitize=True, strict=True, stock=stock)
    q, k, v, out = numbers(128, 64) / 8, numbers(256, 64) / 4, numbers(257, 64)[1:], np.zeros((128, 64), np.float32)
    blocks = [(q, 128), (k, 64), (v, 64)]
    descriptors = [TensorDescriptor.from_tensor(array.view(Tensor), [rows, 64]) for array, rows in blocks]
    attention[(1,)](*descriptors, out, 256, specialized, num_stages=2)
    shares = np.exp(q.astype(np.float64) @ k.T)
    np.testing.assert_allclose(out, shares / shares.sum(1, keepdims=True) @ v, atol=2e-3)


@BOTH_COMPILERS
@pytest.mark.parametrize(
    "processor, formats",
    [("sm_100a", ("e2m1", "e2m1")), ("sm_100a", ("e4m3", "e2m1")), ("sm_120a", ("e5m2", "e4m3"))],
    ids=str,
)
def test_scaled_products(processor, formats, stock):
    enable(processor, strict=True, stock=stock)
    random = np.random.default_rng(3)
    (*a_args, a), (*b_args, b) = (scaled_factor(format, random, 128) for format in formats)
    c = np.zeros((128, 128), np.float32)
    assert "block_scale" in scaled_product[(1,)](*a_args, *b_args, c, *formats, 128).asm["ptx"]
    np.testing.assert_array_equal(c, a @ b.T)


@triton.jit
def column_sums(X, OUT):
    i = tl.arange(0, 128)
    tl.store(OUT + i, tl.sum(tl.load(X + i[:, None] * 128 + i), 0) + tl.sum(tl.load(X + i[:, None] * 128 + i), 1))


@BOTH_COMPILERS
def test_a_reduction_across_a_cluster(stock):
    enable("sm_90a", sanitize=True, strict=True, stock=stock)
    x, out = numbers(128, 128, dtype=np.int32), np.zeros(128, np.int32)
    assert "shared::cluster" in column_sums[(1,)](x, out, num_ctas=4).asm["ptx"]
    np.testing.assert_array_equal(out, x.sum(0) + x.sum(1))


@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 1024)], key=[], reset_to_zero=["TOTAL"])
@triton.jit
def add_up(X, TOTAL, BLOCK: tl.constexpr):
    tl.atomic_add(TOTAL, tl.sum(tl.load(X + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))))


@BOTH_VENDORS
def test_autotuning(processor):
    enable(processor, sanitize=True)
    add_up.cache.clear()
    x, total = np.arange(4096, dtype=np.int32), np.zeros(1, np.int32)
    add_up[lambda meta: (x.size // meta["BLOCK"],)](x, total)
    small, large = add_up.configs_timings.values()
    assert total == x.sum() and small != large


@BOTH_VENDORS
def test_any_number_of_threads_gives_one_result(processor):
    def on(jobs):
        enable(processor, jobs=jobs)
        x, y = np.arange(200_000, dtype=np.int32), np.arange(200_000, dtype=np.int32) % 7 + 1
        divide[(782,)](x, y, x.size, 256)
        assert (y == x // (x % 7 + 1)).all()
        return triton.runtime.driver.active.simulation.cost

    assert on(1) == on(3)


@triton.jit(debug=True)
def report(X):
    x = tl.load(X + tl.arange(0, 2))
    tl.device_print("x:", x)
    tl.device_assert(x < 10, "too large")


@BOTH_VENDORS
def test_printing_and_assertions(processor, capfd):
    enable(processor, sanitize=True, strict=True)
    report[(1,)](np.array([1.5, 2.5], np.float32), num_warps=1)
    assert "pid (0, 0, 0) idx (1) x: 2.500000\n" in capfd.readouterr().out
    with pytest.raises(warpsmith.RunError) as fault:
        report[(1,)](np.array([1, 12], np.float32), num_warps=1)
    assert "too large" in str(fault.value) + fault.value.log


@triton.jit
def reverse(X, SPARE, BARRIER: tl.constexpr):
    i = tl.arange(0, 256)
    tl.store(SPARE + i, tl.load(X + i))
    if BARRIER:
        tl.debug_barrier()
    tl.store(X + i, tl.load(SPARE + 255 - i))


@BOTH_VENDORS
def test_faults_cite_their_lines(processor):
    enable(processor, sanitize=True)
    x = np.arange(1, 257, dtype=np.int32)
    with pytest.raises(warpsmith.RunError, match="data race") as fault:
        reverse[(1,)](x, np.zeros_like(x), False)
    assert all(line_of(reverse, text) in str(fault.value) for text in ["store(SPARE", "load(SPARE"])
    with pytest.raises(warpsmith.RunError, match=f"(?s)out-of-bounds.*`SPARE`.*{line_of(reverse, 'store(SPARE')}"):
        reverse[(1,)](x, np.zeros(200, np.int32), True)
    reverse[(1,)](x, np.zeros_like(x), True)
    np.testing.assert_array_equal(x, np.arange(256, 0, -1))


@triton.jit
def rotate_across_blocks(X, ARRIVED):
    i = tl.arange(0, 256)
    total = tl.sum(tl.load(X + (tl.program_id(0) + 1) % tl.num_programs(0) * 256 + i))
    tl.debug_barrier()
    tl.atomic_add(ARRIVED, 1)
    while tl.atomic_add(ARRIVED, 0) < tl.num_programs(0):
        pass
    tl.store(X + tl.program_id(0) * 256 + i, total)


@BOTH_VENDORS
@pytest.mark.parametrize("cooperative", [False, True])
def test_blocks_wait_for_later_ones(processor, cooperative):
    enable(processor, sanitize=True, strict=True)
    x = numbers(3, 256, dtype=np.int32)
    expected = np.roll(x.sum(1), -1)
    rotate_across_blocks[(3,)](x, np.zeros(1, np.int32), launch_cooperative_grid=cooperative)
    assert (x.T == expected).all()


@triton.jit
def narrow(X, OUT, TO: tl.constexpr):
    i = tl.arange(0, 4)
    tl.store(OUT + i, tl.load(X + i).to(TO).to(tl.float32))


@BOTH_COMPILERS
@pytest.mark.parametrize(
    "processor, to, largest", [("gfx942", tl.float8e4b8, 240), ("gfx950", tl.float8e4nv, 448)], ids=str
)
def test_conversions_to_eight_bits_saturate(processor, to, largest, stock):
    enable(processor, strict=True, stock=stock)
    x, narrowed = np.array([1.5, 1e6, -np.inf, -3], np.float32), np.zeros(4, np.float32)
    narrow[(1,)](x, narrowed, to)
    assert list(narrowed) == [1.5, largest, -largest, -3]


@triton.jit
def compute_unit(OUT):
    tl.store(OUT, tl.extra.hip.smid())


@pytest.mark.parametrize("processor", ["gfx942", "gfx1100"])
def test_a_wave_learns_where_it_runs(processor):
    enable(processor, strict=True)
    compute_unit[(1,)](out := np.ones(1, np.int32))
    assert out == 0


@triton.jit
def follow(TABLE):
    tl.store(tl.load(TABLE + tl.program_id(0)).to(tl.pointer_type(tl.int32)), 7)


def test_pointers_in_memory_are_followed():
    enable("sm_80")
    targets = [np.zeros(1, np.int32).view(Tensor) for _ in range(2)]
    follow[(2,)](np.array([target.data_ptr() for target in targets]))
    assert targets == [7, 7]


@BOTH_VENDORS
def test_a_refused_kernel_goes_to_tritons_llvm(processor, monkeypatch):
    def refuse(*_, **__):
        raise warpsmith.CompileError("not today")

    monkeypatch.setattr(warpsmith.triton, "compile", refuse)
    x, y = np.arange(64, dtype=np.int32), np.full(64, 3, np.int32)
    enable(processor, strict=True)
    with pytest.raises(warpsmith.CompileError):
        divide[(1,)](x, y, 64, 64)
    enable(processor)
    with pytest.warns(warpsmith.CompileWarning, match="`divide`.*not today") as caught:
        divide[(1,)](x, y, 64, 64)
    assert len(caught) == 1 and (y == x // 3).all()


SUITE = """
import subprocess, sys
PROGRAM = "import triton; assert triton.runtime.driver.active.get_current_target().arch == 'gfx1100'"
def test_here(): exec(PROGRAM)
def test_in_a_child(): subprocess.run([sys.executable, "-c", PROGRAM], check=True)
"""


def test_a_suite_and_its_children_are_simulated_by_one_option(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--warpsmith-simulate=gfx1100", tmp_path]
    assert subprocess.run(command, capture_output=True, cwd=tmp_path).returncode == 0
