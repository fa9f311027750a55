"""Kernels for Triton, and how to compile them with no GPU."""

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

NVIDIA = [GPUTarget("cuda", 80, 32), GPUTarget("cuda", 90, 32)]
AMD = [GPUTarget("hip", "gfx942", 64), GPUTarget("hip", "gfx1100", 32)]


@triton.jit
def divide(X, Y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(Y + i, tl.load(X + i, mask=i < n) // tl.load(Y + i, mask=i < n), mask=i < n)


@triton.jit
def softmax_of_sine(X, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = X + tl.program_id(0) * n + i
    x = tl.where(i < n, libdevice.sin(tl.load(row, mask=i < n)), -float("inf"))
    e = tl.exp(x - tl.max(x))
    tl.store(row, e / tl.sum(e), mask=i < n)


@triton.jit
def product(A, B, C, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(0, n, BLOCK):
        total += tl.dot(tl.load(A + i[:, None] * n + k + i), tl.load(B + (k + i[:, None]) * BLOCK + i))
    tl.store(C + i[:, None] * BLOCK + i, total)


@triton.jit
def scaled_product(A, A_SCALES, B, B_SCALES, C, A_FORMAT: tl.constexpr, B_FORMAT: tl.constexpr, LINES: tl.constexpr):
    """Both factors are `LINES` lines of 128 numbers, with a scale for each 32 of those."""
    i, blocks = tl.arange(0, LINES), tl.arange(0, 4)
    A_BYTES: tl.constexpr = 64 if A_FORMAT == "e2m1" else 128
    B_BYTES: tl.constexpr = 64 if B_FORMAT == "e2m1" else 128
    a = tl.load(A + i[:, None] * A_BYTES + tl.arange(0, A_BYTES))
    b = tl.load(B + i * B_BYTES + tl.arange(0, B_BYTES)[:, None])
    a_scales, b_scales = tl.load(A_SCALES + i[:, None] * 4 + blocks), tl.load(B_SCALES + i[:, None] * 4 + blocks)
    tl.store(C + i[:, None] * LINES + i, tl.dot_scaled(a, a_scales, A_FORMAT, b, b_scales, B_FORMAT))


def scaled_factor(format, random, lines):
    """Lines of 128 small floats: their bytes, their scales' exponents, and the numbers that they stand for."""
    exponent_bits, fraction_bits = int(format[1]), int(format[3])
    bias = 2 ** (exponent_bits - 1) - 1
    sign, exponent, fraction = (random.integers(0, end, (lines, 128)) for end in [2, 4, 2**fraction_bits])
    exponent += bias - 1
    codes = (sign << exponent_bits | exponent) << fraction_bits | fraction
    numbers = (-1) ** sign * (fraction / 2**fraction_bits + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    scales = random.integers(126, 129, (lines, 4))
    packed = codes[:, ::2] | codes[:, 1::2] << 4 if format == "e2m1" else codes
    return packed.astype(np.uint8), scales.astype(np.uint8), numbers * np.repeat(2.0 ** (scales - 127), 32, axis=1)


def build_scaled_product(a_format, b_format, waves, mfma_size):
    signature = dict(zip(scaled_product.arg_names, [*["*u8"] * 4, "*fp32", *["constexpr"] * 3], strict=True))
    constants = {"A_FORMAT": a_format, "B_FORMAT": b_format, "LINES": 32}
    source = triton.compiler.ASTSource(scaled_product, signature, constants)
    options = {"num_warps": waves, "matrix_instr_nonkdim": mfma_size}
    return triton.compile(source, GPUTarget("hip", "gfx950", 64), options)


# The types of each kernel's arguments, and its BLOCK.
SIGNATURES = {
    divide: (["*i32", "*i32", "i32"], 256),
    softmax_of_sine: (["*fp32", "i32"], 512),
    product: (["*fp16", "*fp16", "*fp32", "i32"], 32),
}


def build(kernel, target):
    types, block = SIGNATURES[kernel]
    signature = dict(zip(kernel.arg_names, [*types, "constexpr"], strict=True))
    return triton.compile(triton.compiler.ASTSource(kernel, signature, {"BLOCK": block}), target)
