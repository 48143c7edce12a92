"""What is too large to print, or what upstream cannot lower, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.interpreter.kernels import host, run, type_of


def result_of(body, like, container="tensor", **operands):
    """`A` stands for the type of `%a`, and `R` for that of the result `%r`."""
    for name, array in (operands | {"r": like}).items():
        body = body.replace(name.upper(), type_of(array, container))
    parameters = ", ".join(f"%{name}: {type_of(a, container)}" for name, a in operands.items())
    result = type_of(like, container)
    done = run(host(parameters, f"{body}\nreturn %r : {result}", result), *operands.values())
    assert not done.faults and not done.undefined
    return done.results[0]


def assert_gives(wanted, body, **operands):
    np.testing.assert_array_equal(result_of(body, wanted, **operands), wanted, strict=True)


def whole_numbers(dtype, *shape, most=4):
    return np.random.default_rng(shape).integers(-most, most, shape).astype(dtype)


@pytest.mark.parametrize(
    ("source", "target", "most"),
    [
        ("f4", "f4", 4),
        ("i1", "i4", 128),
        ("i1", "i1", 128),
        ("i4", "i4", 2**31),
        ("i8", "i8", 2**62),
    ],
)
def test_large_matmul(source, target, most):
    a, b = whole_numbers(source, 3, 50, 60, most=most), whole_numbers(source, 3, 60, 40, most=most)
    c = whole_numbers(target, 3, 50, 40)
    wanted = c + a.astype(target) @ b.astype(target)
    assert_gives(
        wanted, "%r = linalg.batch_matmul ins(%a, %b : A, B) outs(%c : C) -> C", a=a, b=b, c=c
    )


@pytest.mark.parametrize("shape", [(70, 90, 50), (1, 70000, 2), (300, 3, 300)])
def test_an_f16_matmul_rounds_each_product_and_each_sum(shape):
    rng, (m, k, n) = np.random.default_rng(0), shape
    a, b, c = (rng.normal(size=size).astype(np.float16) for size in ((m, k), (k, n), (m, n)))
    wanted = np.add.accumulate(np.concatenate([c[None], a.T[:, :, None] * b[:, None, :]]))[-1]
    assert_gives(wanted, "%r = linalg.matmul ins(%a, %b : A, B) outs(%c : C) -> C", a=a, b=b, c=c)


def test_large_windows():
    a, b, d = (
        whole_numbers("f4", 2, 130, 130, 16),
        whole_numbers("f4", 3, 3, 16, 2),
        whole_numbers("f4", 3, 3, 16),
    )
    windows = sliding_window_view(a, (3, 3), (1, 2))
    for name, kernel, wanted in [
        ("conv_2d_nhwc_hwcf", b, np.einsum("nhwcij,ijcf->nhwf", windows, b, optimize=True)),
        ("depthwise_conv_2d_nhwc_hwc", d, np.einsum("nhwcij,ijc->nhwc", windows, d)),
        ("pooling_nhwc_max", d[..., 0], np.maximum(windows.max((4, 5)), 0)),
    ]:
        body = f"%r = linalg.{name} ins(%a, %b : A, B) outs(%c : C) -> C"
        assert_gives(wanted, body, a=a, b=kernel, c=np.zeros_like(wanted))


def test_a_reduction_whose_terms_do_not_fit_at_once():
    a, b = whole_numbers("i1", 210, 400, most=60), whole_numbers("i1", 400, 220, most=60)
    c = np.full((210, 220), 127, np.int8)
    body = """%r = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"],
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
        ins(%a, %b : A, B) outs(%c : C) {
      ^bb0(%x: i8, %y: i8, %o: i8):
        %t = arith.addi %x, %y : i8
        %m = arith.minsi %o, %t : i8
        linalg.yield %m : i8
    } -> C"""
    assert_gives((a[:, :, None] + b).min(1), body, a=a, b=b, c=c)


def test_argmax_has_two_outputs():
    a = np.random.default_rng(0).normal(size=(40, 30)).astype(np.float32)
    body = """%v, %r = linalg.generic {iterator_types = ["parallel", "reduction"],
        indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>]}
        ins(%a : A) outs(%b, %c : B, C) {
      ^bb0(%x: f32, %most: f32, %at: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %more = arith.cmpf ogt, %x, %most : f32
        %m = arith.select %more, %x, %most : f32
        %n = arith.select %more, %here, %at : i64
        linalg.yield %m, %n : f32, i64
    } -> (B, C)"""
    assert_gives(a.argmax(1), body, a=a, b=np.full(40, -np.inf, "f4"), c=np.zeros(40, "i8"))


def test_select_and_a_lookup_in_a_body():
    a, b = whole_numbers("f4", 5, 6), whole_numbers("f4", 6, 5).T.copy()
    body = "%r = linalg.select ins(%m, %a, %b : M, A, B) outs(%a : A) -> A"
    assert_gives(np.maximum(a, b), body, m=a > b, a=a, b=b)
    rows = np.array([4, 0, 0, 2, 1])
    body = """%r = linalg.generic {iterator_types = ["parallel", "parallel"],
        indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]} ins(%k : K) outs(%a : A) {
      ^bb0(%row: i64, %o: f32):
        %i = arith.index_cast %row : i64 to index
        %j = linalg.index 1 : index
        %x = tensor.extract %a[%i, %j] : A
        linalg.yield %x : f32
    } -> A"""
    assert_gives(a[rows], body, k=rows, a=a)


def test_tensor_gather_and_scatter():
    a, at = whole_numbers("f4", 4, 5, 3), np.array([[3, 1], [0, 2]])
    wanted = a[at[:, 0], :, at[:, 1]]
    assert_gives(wanted, "%r = tensor.gather %a[%k] gather_dims([0, 2]) : (A, K) -> R", a=a, k=at)
    assert_gives(
        wanted[:, None, :, None],
        "%r = tensor.gather %a[%k] gather_dims([0, 2]) : (A, K) -> R",
        a=a,
        k=at,
    )
    changed = a.copy()
    changed[at[:, 0], :, at[:, 1]] = wanted + 10
    body = "%r = tensor.scatter %b into %a[%k] scatter_dims([0, 2]) unique : (B, A, K) -> R"
    assert_gives(changed, body, a=a, b=wanted + 10, k=at)


def test_the_mask_of_a_permuted_transfer_follows_the_source():
    a, mask = whole_numbers("f4", 3, 4), np.array([[1, 0, 1], [0, 1, 1]], bool)
    wanted = np.broadcast_to(np.where(mask, a[1:, 1:], 9).T[:, None], (3, 2, 2))
    body = """%p = arith.constant 9.0 : f32
        %m = vector.transfer_read %k[%c0, %c0], %no : K, vector<2x3xi1>
        %v = vector.transfer_read %a[%c1, %c1], %p, %m {permutation_map = affine_map<(i, j) -> (j, 0, i)>, in_bounds = [false, true, false]} : A, vector<3x2x2xf32>
        %e = tensor.empty() : R
        %r = vector.transfer_write %v, %e[%c0, %c0, %c0] : vector<3x2x2xf32>, R"""
    assert_gives(wanted, "%no = arith.constant false\n" + body, a=a, k=mask)


def test_a_contraction_widens_its_operands():
    a, b, c = (
        whole_numbers("i1", 3, 5, most=128),
        whole_numbers("i1", 4, 5, most=128),
        whole_numbers("i4", 3, 4),
    )
    body = """%r = vector.contract {iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<maxsi>,
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]} %a, %b, %c : A, B into C"""
    wanted = np.maximum((a[:, None].astype("i4") * b).max(2), c)
    assert_gives(wanted, body, container="vector", a=a, b=b, c=c)


@pytest.mark.parametrize("keeps_the_old", [False, True])
def test_updates_in_a_loop_never_show_in_an_earlier_tensor(keeps_the_old):
    a = np.arange(6, dtype="i4").reshape(2, 3)
    body = f"""%r, %s = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a, %before = %a) -> (A, A) {{
        %column = tensor.extract_slice %t[0, 0] [2, 1] [1, 1] : A to tensor<2xi32>
        %x = arith.constant 50 : i32
        %u = tensor.insert %x into %t[%c0, %c0] : A
        %row = tensor.extract_slice {"%before" if keeps_the_old else "%u"}[0, 0] [1, 2] [1, 1] : A to tensor<2xi32>
        %sum = arith.addi %column, %row : tensor<2xi32>
        %v = tensor.insert_slice %sum into %u[0, %i] [2, 1] [1, 1] : tensor<2xi32> into A
        scf.yield %v, {"%t" if keeps_the_old else "%a"} : A, A
    }}"""
    wanted, before = a.copy(), a.copy()
    for i in range(3):
        old = wanted.copy()
        wanted[0, 0] = 50
        wanted[:, i] = old[:, 0] + (before if keeps_the_old else wanted)[0, :2]
        before = old
    assert_gives(wanted, body, a=a)


def test_flat_matrices_are_held_by_column():
    a, b = whole_numbers("f4", 2, 3), whole_numbers("f4", 3, 4)
    body = """%p = llvm.intr.matrix.multiply %a, %b {lhs_rows = 2 : i32, lhs_columns = 3 : i32, rhs_columns = 4 : i32} : (A, B) -> R
        %r = llvm.intr.matrix.transpose %p {rows = 2 : i32, columns = 4 : i32} : R into R"""
    assert_gives((a @ b).ravel(), body, container="vector", a=a.ravel("F"), b=b.ravel("F"))


def test_rarer_elementwise_ops():
    a = np.array([-3, 0.3, 1e-40, np.inf, 20], np.float32)
    low, high = np.full(5, -1, "f4"), np.full(5, 6, "f4")
    assert_gives(np.clip(a, -1, 6), "%r = math.clampf %a to [%b, %c] : A", a=a, b=low, c=high)
    assert_gives(np.array([1, 1, 0, 0, 1], bool), "%r = math.isnormal %a : A", a=a)
    assert_gives(np.isinf(a), "%r = math.isinf %a : A", a=a)
    assert_gives(np.cos(low.astype(float)).astype("f4"), "%s, %r = math.sincos %a : A", a=low)
    assert_gives(a.view("i4"), "%r = tensor.bitcast %a : A to R", a=a)
    half = a.astype("f2")  # a scale of 6 counts as 4
    assert_gives(
        half.astype("f4") * 4, "%r = arith.scaling_extf %a, %b : A, B to R", a=half, b=high
    )
    assert_gives((a / 4).astype("f2"), "%r = arith.scaling_truncf %a, %b : A, B to R", a=a, b=high)


@pytest.mark.parametrize(
    ("listed", "wanted"),
    [
        ("[[0, 1], [1, 0]], [5, -7]", [[0, 5], [-7, 0]]),
        ("[[1, 1]], [3]", [[0, 0], [0, 3]]),
        ("", [[0, 0], [0, 0]]),
    ],
)
def test_a_sparse_constant(listed, wanted):
    assert_gives(np.array(wanted, "i4"), f"%r = arith.constant sparse<{listed}> : R")


def test_buffers_and_tensors_never_share_memory():
    a = whole_numbers("f4", 2, 3)
    body = """%m = bufferization.to_buffer %a : A to memref<2x3xf32>
        %k = bufferization.clone %m : memref<2x3xf32> to memref<2x3xf32>
        %before = bufferization.to_tensor %k : memref<2x3xf32> to A
        %n = arith.negf %a : A
        bufferization.materialize_in_destination %n in writable %k : (A, memref<2x3xf32>) -> ()
        %after = bufferization.to_tensor %k : memref<2x3xf32> to A
        %copy = bufferization.alloc_tensor() copy(%after) : A
        %r = arith.subf %before, %copy : A"""
    assert_gives(2 * a, body, a=a)


def test_the_hosts_reference_and_its_random_fill():
    text = """func.func private @fillResource1DRandomF16(memref<*xf16>, f32, f32, i1)
      func.func private @gemmF16F16F16(memref<*xf16>, memref<*xf16>, memref<*xf32>)
      func.func @main(%a: memref<8x8xf16>, %c: memref<8x8xf32>) {
        %u = memref.cast %a : memref<8x8xf16> to memref<*xf16>
        %v = memref.cast %c : memref<8x8xf32> to memref<*xf32>
        %low = arith.constant -40.0 : f32
        %high = arith.constant 90.0 : f32
        %whole = arith.constant true
        call @fillResource1DRandomF16(%u, %low, %high, %whole) : (memref<*xf16>, f32, f32, i1) -> ()
        call @gemmF16F16F16(%u, %u, %v) : (memref<*xf16>, memref<*xf16>, memref<*xf32>) -> ()
        return
      }"""
    (a, c), (again, _) = (
        run(text, np.zeros((8, 8), "f2"), np.ones((8, 8), "f4")).args for _ in range(2)
    )
    assert (a == again).all() and (a == np.trunc(a)).all() and -40 <= a.min() < 0 < a.max() <= 90
    np.testing.assert_array_equal(c, (a.astype("f4") @ a.astype("f4") + 1).astype("f2"))


def test_a_long_body_over_many_points():
    a, b = whole_numbers("i4", 3, 400_001), whole_numbers("i4", 3)
    body = """%r = linalg.generic {iterator_types = ["parallel", "parallel"],
        indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]} ins(%b : B) outs(%a : A) {
      ^bb0(%x: i32, %o: i32):
        %j = linalg.index 1 : index
        %n = arith.index_cast %j : index to i32
        %p = arith.muli %n, %x : i32
        %s = arith.subi %p, %o : i32
        linalg.yield %s : i32
    } -> A"""
    assert_gives(np.arange(400_001, dtype="i4") * b[:, None] - a, body, a=a, b=b)
