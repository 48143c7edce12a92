"""Kernels in the shape of Triton's tutorials, each with its arguments and NumPy's answer."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import triton
import triton.language as tl

import workbench as wb

TARGETS = ("cuda:80", "cuda:90", "hip:gfx942")


@dataclass
class Case:
    kernel: object
    args: tuple
    grid: tuple
    expected: dict
    """The final contents of arguments, by position."""
    constants: dict = field(default_factory=dict)
    tolerance: float = 1e-5

    def compile(self, target):
        return wb.triton(self.kernel, *self.args, grid=self.grid, target=target, **self.constants)

    def assert_right(self, program):
        run = program.run()
        assert not run.faults and not run.undefined, program.step
        for position, expected in self.expected.items():
            pair = (np.asarray(each).astype(float) for each in (run.args[position], expected))
            np.testing.assert_allclose(*pair, self.tolerance, self.tolerance, err_msg=program.step)


@cache
def compiled(make, target):
    return make().compile(target)


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


def vector_add(n=300, block=128):
    x, y = normal(n), normal(n, seed=1)
    args = (x, y, np.zeros_like(x), n)
    return Case(add_kernel, args, (triton.cdiv(n, block),), {2: x + y}, {"BLOCK": block})


@triton.jit
def softmax_kernel(out, x, stride, rows, columns, BLOCK: tl.constexpr):
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        at = tl.arange(0, BLOCK)
        values = tl.load(x + row * stride + at, mask=at < columns, other=-float("inf"))
        powers = tl.exp(values - tl.max(values, axis=0))
        tl.store(out + row * stride + at, powers / tl.sum(powers, axis=0), mask=at < columns)


def softmax(rows=11, columns=77, programs=4):
    x = normal(rows, columns)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    args = (np.zeros_like(x), x, columns, rows, columns)
    expected = {0: powers / powers.sum(axis=1, keepdims=True)}
    constants = {"BLOCK": triton.next_power_of_2(columns)}
    return Case(softmax_kernel, args, (programs,), expected, constants)


@triton.jit
def leaky(x):
    return tl.where(x >= 0, x, 0.01 * x)


@triton.jit
def matmul_kernel(
    a, b, c, M, N, K, a_row, a_column, b_row, b_column, c_row, c_column,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    program = tl.program_id(0)
    in_group = GROUP * tl.cdiv(N, BN)
    first = program // in_group * GROUP
    height = min(tl.cdiv(M, BM) - first, GROUP)
    rows = (first + program % in_group % height) * BM + tl.arange(0, BM)
    columns = program % in_group // height * BN + tl.arange(0, BN)
    steps = tl.arange(0, BK)
    tl.assume(a_row > 0)
    left = a + (rows % M)[:, None] * a_row + steps[None, :] * a_column
    right = b + steps[:, None] * b_row + (columns % N)[None, :] * b_column
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        x = tl.load(left, mask=steps[None, :] < K - k * BK, other=0.0)
        y = tl.load(right, mask=steps[:, None] < K - k * BK, other=0.0)
        total = tl.dot(x, y, total)
        left += BK * a_column
        right += BK * b_row
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    place = c + rows[:, None] * c_row + columns[None, :] * c_column
    tl.store(place, leaky(total).to(c.dtype.element_ty), mask=inside)


def matmul(m=100, n=80, k=112, dtype=np.float16, tile=(64, 64, 32), **options):
    a, b = normal(m, k, dtype=dtype), normal(k, n, dtype=dtype, seed=1)
    product = a.astype(np.float32) @ b.astype(np.float32)
    args = (a, b, np.zeros((m, n), dtype), m, n, k, k, 1, n, 1, n, 1)
    grid = (triton.cdiv(m, tile[0]) * triton.cdiv(n, tile[1]),)
    constants = dict(zip(("BM", "BN", "BK"), tile, strict=True), GROUP=2, **options)
    expected = {2: np.where(product >= 0, product, 0.01 * product)}
    return Case(matmul_kernel, args, grid, expected, constants, 2e-2)


@triton.jit
def dropout_kernel(x, out, n, p, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.where(tl.rand(seed, at) > p, tl.load(x + at, mask=at < n) / (1 - p), 0.0)
    tl.store(out + at, kept, mask=at < n)


def philox(seed, counters):
    """The first word of Philox 4x32-10 (Salmon and others, 2011)."""
    low, zero = 2**32 - 1, np.zeros(len(counters), np.uint64)
    c0, c1, c2, c3, k0, k1 = counters.astype(np.uint64), zero, zero, zero, seed & low, seed >> 32
    for _ in range(10):
        p, q = c0 * np.uint64(0xD2511F53), c2 * np.uint64(0xCD9E8D57)
        c0, c1, c2, c3 = (q >> 32) ^ c1 ^ k0, q & low, (p >> 32) ^ c3 ^ k1, p & low
        k0, k1 = (k0 + 0x9E3779B9) & low, (k1 + 0xBB67AE85) & low
    return c0.astype(np.uint32).view(np.int32)


def dropout(n=300, block=128):
    x, words = normal(n), philox(123, np.arange(n))
    uniform = np.where(words < 0, -(words + 1), words) / 2**31
    args = (x, np.zeros_like(x), n, 0.25, 123)
    expected = {1: np.where(uniform > 0.25, x / 0.75, 0)}
    return Case(dropout_kernel, args, (triton.cdiv(n, block),), expected, {"BLOCK": block})


@triton.jit
def layer_norm_kernel(x, out, weight, bias, means, stride, n, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    x += row * stride
    out += row * stride
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        sums += tl.load(x + at, mask=at < n, other=0.0).to(tl.float32)
    mean = tl.sum(sums, axis=0) / n
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        apart = tl.where(at < n, tl.load(x + at, mask=at < n).to(tl.float32) - mean, 0.0)
        squares += apart * apart
    scale = 1 / tl.sqrt(tl.sum(squares, axis=0) / n + eps)
    tl.store(means + row, mean)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        normed = (tl.load(x + at, mask=at < n, other=0.0).to(tl.float32) - mean) * scale
        shifted = normed * tl.load(weight + at, mask=at < n) + tl.load(bias + at, mask=at < n)
        tl.store(out + at, shifted, mask=at < n)


def layer_norm(rows=5, n=150, block=64):
    x, weight, bias = normal(rows, n), normal(n), normal(n, seed=1)
    normed = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    args = (x, np.zeros_like(x), weight, bias, np.zeros(rows, np.float32), n, n, 1e-5)
    expected = {1: normed * weight + bias, 4: x.mean(axis=1)}
    return Case(layer_norm_kernel, args, (rows,), expected, {"BLOCK": block}, 1e-4)


@triton.jit
def attention_kernel(q, k, v, out, scale, n, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1).to(tl.int64) * n * D
    rows, depth = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    queries = tl.load(q + head + rows[:, None] * D + depth[None, :])
    peak = tl.full([BM], -float("inf"), tl.float32)
    norm, total = tl.zeros([BM], tl.float32), tl.zeros([BM, D], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BM, BN):
        columns = tl.multiple_of(start, BN) + tl.arange(0, BN)
        place = head + columns[:, None] * D + depth[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + place))) * (scale * 1.44269504)
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -1e6)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.math.exp2(scores - new_peak[:, None]), tl.math.exp2(peak - new_peak)
        norm = norm * decay + tl.sum(powers, 1)
        total = tl.dot(powers.to(tl.float16), tl.load(v + place), total * decay[:, None])
        peak = new_peak
    tl.store(
        out + head + rows[:, None] * D + depth[None, :], (total / norm[:, None]).to(tl.float16)
    )


def attention(heads=2, n=128, depth=32, tile=(64, 32)):
    q, k, v = (normal(heads, n, depth, dtype=np.float16, seed=seed) for seed in range(3))
    scores = q.astype(np.float32) @ k.astype(np.float32).swapaxes(1, 2) * 0.25
    powers = np.tril(np.exp(scores - scores.max(axis=2, keepdims=True)))
    expected = {3: powers / powers.sum(axis=2, keepdims=True) @ v}
    args, constants = (
        (q, k, v, np.zeros_like(q), 0.25, n),
        {"D": depth, "BM": tile[0], "BN": tile[1]},
    )
    return Case(attention_kernel, args, (n // tile[0], heads), expected, constants, 1e-2)


TUTORIALS = [vector_add, softmax, matmul, dropout, layer_norm, attention]
