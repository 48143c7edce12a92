"""Kernels that between them use the rest of Triton's language."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tests.triton.kernels import Case, matmul, normal


@triton.jit
def affine(a, b, c, d):
    return a * c, b * c + d


@triton.jit
def scans_kernel(x, sums, recurred, backwards, best, N: tl.constexpr):
    at = tl.program_id(0) * 4 * N + tl.arange(0, 4)[:, None] * N + tl.arange(0, N)[None, :]
    values = tl.load(x + at)
    tl.store(sums + at, tl.cumsum(values, 1))
    _, state = tl.associative_scan((tl.full(values.shape, 0.5, tl.float32), values), 1, affine)
    tl.store(recurred + at, state)
    tl.store(backwards + at, tl.cumsum(values, 0, reverse=True))
    tl.store(best + tl.program_id(0) * 4 + tl.arange(0, 4), tl.argmax(values, 1))


def scans():
    x = normal(8, 32)
    state = np.stack([sum(x[:, j] * 0.5 ** (i - j) for j in range(i + 1)) for i in range(32)], 1)
    backwards = x.reshape(2, 4, 32)[:, ::-1].cumsum(1)[:, ::-1].reshape(8, 32)
    args = (x, *(np.zeros_like(x) for _ in range(3)), np.zeros(8, np.int32))
    expected = {1: x.cumsum(1), 2: state, 3: backwards, 4: x.argmax(1)}
    return Case(scans_kernel, args, (2,), expected, {"N": 32})


@triton.jit
def atomics_kernel(x, keys, sums, peak, counts, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values, key = tl.load(x + at, mask=at < n, other=-1e9), tl.load(keys + at, mask=at < n, other=0)
    tl.atomic_add(sums + key, values, mask=at < n, sem="relaxed")
    tl.atomic_max(peak, tl.max(values))
    tl.atomic_add(counts + tl.arange(0, 8), tl.histogram(key, 8, mask=at < n))


def atomics():
    x, keys = normal(200), np.random.default_rng(0).integers(0, 8, 200, dtype=np.int32)
    args = (
        x,
        keys,
        np.zeros(8, np.float32),
        np.full(1, -9, np.float32),
        np.zeros(8, np.int32),
        200,
    )
    expected = {2: np.bincount(keys, x), 3: [x.max()], 4: np.bincount(keys)}
    return Case(atomics_kernel, args, (4,), expected, {"BLOCK": 64})


@triton.jit
def locked_sum_kernel(x, total, lock, N: tl.constexpr):
    at = tl.arange(0, N)
    part = tl.load(x + tl.program_id(0) * N + at)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    if tl.load(lock + 1) == 0:
        tl.atomic_xchg(lock + 1, 1)
    else:
        part += tl.load(total + at)
    tl.store(total + at, part)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def locked_sum():
    x = normal(6, 32)
    args = (x, np.zeros(32, np.float32), np.zeros(2, np.int32))
    return Case(locked_sum_kernel, args, (6,), {1: x.sum(0)}, {"N": 32})


@triton.jit
def last_block_kernel(x, parts, done, out, N: tl.constexpr, P: tl.constexpr):
    tl.store(parts + tl.program_id(0), tl.sum(tl.load(x + tl.program_id(0) * N + tl.arange(0, N))))
    if tl.atomic_add(done, 1) == P - 1:
        tl.store(out, tl.sum(tl.load(parts + tl.arange(0, P))))


def last_block():
    x = normal(8, 32)
    args = (x, np.zeros(8, np.float32), np.zeros(1, np.int32), np.zeros(1, np.float32))
    return Case(last_block_kernel, args, (8,), {3: [x.sum()]}, {"N": 32, "P": 8}, 1e-4)


@triton.jit
def shapes_kernel(x, order, ordered, woven, picked, flipped, N: tl.constexpr):
    at = tl.arange(0, N)
    values = tl.load(x + at)
    tl.store(ordered + at, tl.sort(values))
    even, odd = tl.split(tl.reshape(values, (N // 2, 2)))
    tl.store(woven + at, tl.reshape(tl.join(odd, even), (N,)))
    tl.store(picked + at, tl.gather(values, tl.load(order + at), 0))
    cube = tl.permute(tl.reshape(tl.flip(values, 0), (2, 4, N // 8)), (2, 0, 1))
    tl.store(flipped + at, tl.ravel(cube))


def shapes():
    x, order = normal(64), np.random.default_rng(0).permutation(64).astype(np.int32)
    expected = {
        2: np.sort(x),
        3: x.reshape(32, 2)[:, ::-1].ravel(),
        4: x[order],
        5: x[::-1].reshape(2, 4, 8).transpose(2, 0, 1).ravel(),
    }
    args = (x, order, *(np.zeros_like(x) for _ in range(4)))
    return Case(shapes_kernel, args, (1,), expected, {"N": 64})


@triton.jit(noinline=True)
def store_twice(place, value):
    tl.store(place, 2 * value)


@triton.jit
def control_kernel(x, steps, doubled, n):
    program = tl.program_id(0)
    if program >= n:
        return
    value, count = tl.load(x + program), 0
    store_twice(doubled + program, value)
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        count += 1
    tl.store(steps + program, count)


def control():
    x = np.array([1, 2, 3, 6, 7], np.int32)
    args = (x, np.zeros_like(x), np.zeros_like(x), 5)
    return Case(control_kernel, args, (7,), {1: [0, 1, 7, 8, 16], 2: 2 * x})


@triton.jit
def functions_kernel(x, out, narrow, flags, N: tl.constexpr):
    at = tl.arange(0, N)
    v = tl.load(x + at)
    tl.store(out + at, libdevice.tanh(v) + libdevice.pow(tl.abs(v), 1.5) + tl.sigmoid(v))
    tl.store(out + N + at, tl.clamp(v, -0.5, 0.5) + tl.sqrt_rn(v * v) + tl.div_rn(v, 3.0))
    tl.store(out + 2 * N + at, tl.floor(v) + libdevice.rint(v) + tl.fma(v, v, v) + tl.cos(v))
    tl.store(out + 3 * N + at, libdevice.log1p(v * v) + tl.rsqrt(v * v + 1) + v.to(tl.int8))
    tl.store(narrow + at, v.to(tl.float8e5).to(tl.bfloat16))
    tl.store(flags + at, (v.to(tl.int32, bitcast=True) < 0) & ~libdevice.isnan(v).to(tl.int1))


def functions():
    v = 2 * normal(64)
    out = [
        np.tanh(v) + np.abs(v) ** 1.5 + 1 / (1 + np.exp(-v)),
        np.clip(v, -0.5, 0.5) + np.abs(v) + v / 3,
        np.floor(v) + np.rint(v) + v * v + v + np.cos(v),
        np.log1p(v * v) + 1 / np.sqrt(v * v + 1) + np.trunc(v),
    ]
    args = (v, np.zeros((4, 64), np.float32), np.zeros(64, ml_dtypes.bfloat16), np.zeros(64, bool))
    expected = {1: out, 2: v.astype(ml_dtypes.float8_e5m2), 3: v < 0}
    return Case(functions_kernel, args, (1,), expected, {"N": 64})


@triton.jit
def described_kernel(a, b, c, M, N, K, B: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [B, B])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [B, B])
    out = tl.make_tensor_descriptor(c, [M, N], [N, 1], [B, B])
    row, column = tl.program_id(0) * B, tl.program_id(1) * B
    total = tl.zeros((B, B), tl.float32)
    for k in range(0, K, B):
        total = tl.dot(left.load([row, k]), right.load([column, k]).T, total)
    out.store([row, column], total.to(tl.float16))


def described():
    a, b = normal(80, 208, dtype=np.float16), normal(96, 208, dtype=np.float16)
    args = (a, b, np.zeros((80, 96), np.float16), 80, 96, 208)
    expected = {2: a.astype(np.float32) @ b.astype(np.float32).T}
    return Case(described_kernel, args, (2, 2), expected, {"B": 64}, 2e-2)


@triton.jit
def persistent_kernel(a, b, c, M, N, K, B: tl.constexpr):
    at = tl.arange(0, B)
    for tile in tl.range(tl.program_id(0), M // B * (N // B), tl.num_programs(0), flatten=True):
        rows, columns = tile // (N // B) * B + at, tile % (N // B) * B + at
        total = tl.zeros((B, B), tl.float32)
        for k in range(0, K, B):
            x = tl.load(a + rows[:, None] * K + k + at[None, :])
            total += tl.dot(x, tl.load(b + (k + at[:, None]) * N + columns[None, :]))
        tl.store(c + rows[:, None] * N + columns[None, :], total)


def persistent():
    a, b = normal(192, 128, dtype=np.float16), normal(128, 128, dtype=np.float16)
    args = (a, b, np.zeros((192, 128), np.float32), 192, 128, 128)
    expected = {2: a.astype(np.float32) @ b.astype(np.float32)}
    return Case(persistent_kernel, args, (4,), expected, {"B": 64}, 1e-3)


@triton.jit
def batched_kernel(a, b, c, N: tl.constexpr, PRECISION: tl.constexpr):
    at = tl.arange(0, N)
    place = tl.arange(0, 2)[:, None, None] * N * N + at[None, :, None] * N + at[None, None, :]
    tl.store(c + place, tl.dot(tl.load(a + place), tl.load(b + place), input_precision=PRECISION))


def batched_bytes():
    a, b = ((30 * normal(2, 32, 32, seed=seed)).astype(np.int8) for seed in range(2))
    args, constants = (a, b, np.zeros(a.shape, np.int32)), {"N": 32, "PRECISION": None}
    return Case(batched_kernel, args, (1,), {2: a.astype(np.int32) @ b}, constants)


def batched_in_three_parts():
    a, b = normal(2, 32, 32), normal(2, 32, 32, seed=1)
    args, constants = (a, b, np.zeros_like(a)), {"N": 32, "PRECISION": "bf16x3"}
    return Case(batched_kernel, args, (1,), {2: a @ b}, constants, 1e-3)


@triton.jit
def scaled_kernel(a, scales, b, c, N: tl.constexpr):
    at, half = tl.arange(0, N), tl.arange(0, N // 2)
    x = tl.load(a + at[:, None] * (N // 2) + half[None, :])
    scale = tl.load(scales + at[:, None] * (N // 32) + tl.arange(0, N // 32)[None, :])
    y = tl.load(b + at[:, None] * N + at[None, :])
    tl.store(c + at[:, None] * N + at[None, :], tl.dot_scaled(x, scale, "e2m1", y, None, "bf16"))


def scaled():
    rng, b = np.random.default_rng(0), normal(64, 64, dtype=ml_dtypes.bfloat16)
    codes, scales = (
        rng.integers(0, 16, (64, 64), np.uint8),
        rng.integers(125, 129, (64, 2), np.uint8),
    )
    a = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7] * np.where(codes & 8, -1, 1)
    a *= np.repeat(2.0 ** (scales - 127.0), 32, axis=1)
    args = (codes[:, ::2] | codes[:, 1::2] << 4, scales, b, np.zeros((64, 64), np.float32))
    return Case(scaled_kernel, args, (1,), {3: a @ b.astype(np.float64)}, {"N": 64}, 1e-3)


@triton.jit
def transpose_kernel(x, out, rows, columns, B: tl.constexpr):
    i, j = tl.program_id(0) * B + tl.arange(0, B), tl.program_id(1) * B + tl.arange(0, B)
    inside = (i[:, None] < rows) & (j[None, :] < columns)
    tile = tl.load(x + i[:, None] * columns + j[None, :], mask=inside)
    tl.store(out + j[:, None] * rows + i[None, :], tile.T, mask=inside.T)


def transpose():
    x = normal(48, 80)
    args = (x, np.zeros((80, 48), np.float32), 48, 80)
    return Case(transpose_kernel, args, (2, 3), {1: x.T}, {"B": 32})


@triton.jit
def chained_kernel(x, out, flags, carries):
    program = tl.program_id(0)
    values, before = tl.load(x + program * 64 + tl.arange(0, 64)), 0.0
    if program > 0:
        while tl.atomic_add(flags + program - 1, 0, sem="acquire") == 0:
            pass
        before = tl.load(carries + program - 1)
    tl.store(carries + program, before + tl.sum(values))
    tl.debug_barrier()
    tl.atomic_xchg(flags + program, 1, sem="release")
    tl.store(out + program * 64 + tl.arange(0, 64), before + tl.cumsum(values, 0))


def chained_scan():
    x = normal(256)
    args = (x, np.zeros_like(x), np.zeros(4, np.int32), np.zeros(4, np.float32))
    return Case(chained_kernel, args, (4,), {1: x.cumsum()}, tolerance=1e-4)


def matmul_of_bf16():
    return replace(matmul(dtype=ml_dtypes.bfloat16, num_stages=4), tolerance=0.1)


def matmul_of_floats():
    return matmul(70, 50, 90, np.float32, (32, 32, 16))


def matmul_of_large_tiles():
    return matmul(256, 128, 192, tile=(256, 128, 64), num_warps=8, num_stages=2)


OTHERS = [
    scans, atomics, locked_sum, last_block, shapes, control, functions, described, persistent,
    batched_bytes, batched_in_three_parts, scaled, transpose, matmul_of_floats,
    matmul_of_large_tiles, matmul_of_bf16, chained_scan,
]  # fmt: skip
