"""A GEMM and an attention kernel for Triton, with the tile sizes that production uses."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def gemm(A, B, C, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        a = tl.load(A + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        b = tl.load(B + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(a, b, total)
    tl.store(C + rows * n + columns, total.to(tl.float16), (rows < m) & (columns < n))


@triton.jit
def attention(Q, K, V, OUT, length, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    features = tl.arange(0, DEPTH)
    queries = tl.load(Q + rows[:, None] * DEPTH + features[None, :])
    greatest = tl.full((ROWS,), -1e30, tl.float32)
    weight = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, DEPTH), tl.float32)
    for start in range(0, length, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        scores = tl.dot(queries, tl.load(K + columns[None, :] * DEPTH + features[:, None]))
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -1e30)
        new_greatest = tl.maximum(greatest, tl.max(scores, 1))
        shares = tl.exp2(scores - new_greatest[:, None])
        decay = tl.exp2(greatest - new_greatest)
        values = tl.load(V + columns[:, None] * DEPTH + features[None, :])
        total = tl.dot(shares.to(tl.float16), values, total * decay[:, None])
        weight = weight * decay + tl.sum(shares, 1)
        greatest = new_greatest
    tl.store(OUT + rows[:, None] * DEPTH + features[None, :], (total / weight[:, None]).to(tl.float16))


# Each kernel's ROWS, COLUMNS and DEPTH, and its warps.
TILES = {gemm: ((128, 256, 64), 8), attention: ((128, 64, 128), 4)}


def build(kernel: triton.JITFunction, target: GPUTarget) -> object:
    tile, warps = TILES[kernel]
    arguments = kernel.arg_names[: -len(tile)]
    constants = dict(zip(kernel.arg_names[-len(tile) :], tile, strict=True))
    signature = {name: "*fp16" if name.isupper() else "i32" for name in arguments}
    signature |= dict.fromkeys(constants, "constexpr")
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(arguments))}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    return triton.compile(source, target, {"num_warps": warps})
