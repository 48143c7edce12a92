"""Large linalg and whole-vector ops, with fault checks on, beside the plain NumPy expression."""

import time

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds
from tests.interpreter.kernels import generic, type_of

SQUARE, CACHED, LARGE, IMAGE = (1024, 1024), (2048, 2048), (4096, 4096), (4, 130, 130, 32)
ROW = LARGE[1:]
BLAS_SPINS_SECONDS = 0.15


def written(op, container="tensor"):
    """The op takes %a, %b and %o, whose types are A, B and O."""

    def text(*arrays):
        names = [*"ab"[: len(arrays) - 1], "o"]
        types = {name: type_of(x, container) for name, x in zip(names, arrays, strict=True)}
        is_bare = container != "tensor" or op.startswith(("linalg.reduce", "linalg.transpose"))
        line = op if is_bare else f"{op} -> O"
        for name, type_ in types.items():
            line = line.replace(name.upper(), type_)
        start = f"func.func @main({', '.join(f'%{name}: {t}' for name, t in types.items())})"
        if container == "memref":
            return f"{start} {{\n{line}\nreturn\n}}"
        return f"{start} -> {types['o']} {{\n%r = {line}\nreturn %r : {types['o']}\n}}"

    return text


def unary(name):
    return written(f"linalg.{name} ins(%a : A) outs(%o : O)")


def binary(name, container="tensor"):
    return written(f"linalg.{name} ins(%a, %b : A, B) outs(%o : O)", container)


def reduce(op, axis):
    return written(f"linalg.reduce {{ arith.{op} }} ins(%a : A) outs(%o : O) dimensions = [{axis}]")


def body(loops, *ops):
    return lambda *arrays: generic(loops, "\n".join(f"{op} : f32" for op in ops), *arrays)


def windows(image):
    return sliding_window_view(image, (3, 3), (1, 2))


CONTRACT = """vector.contract {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
    %a, %b, %o : A, B into O"""
PADDED = """%z = arith.constant 0 : index
    %p = arith.constant 0.0 : f32
    %v = vector.transfer_read %a[%z, %z], %p : A, vector<4096x4096xf32>
    vector.transfer_write %v, %o[%z, %z] : vector<4096x4096xf32>, O"""
RELU = ("%z = arith.constant 0.0", "%s = arith.addf %x0, %x1", "%y = arith.maximumf %s, %z")
LARGEST = ("%s = math.absf %x0", "%c = arith.cmpf ogt, %s, %x1", "%y = arith.select %c, %s, %x1")

# The program, the shapes of its inputs, the NumPy expression, and the inputs' type if not f32.
CASES = {
    "matmul, 1024³": (binary("matmul"), [SQUARE] * 2, np.matmul),
    "The same on memrefs": (binary("matmul", "memref"), [SQUARE] * 2, np.matmul),
    "The same with `math.fma` as its body": (
        body("ik,kj,ij", "%y = math.fma %x0, %x1, %x2"),
        [SQUARE] * 2,
        np.matmul,
    ),
    "batch_matmul, 32×256³": (binary("batch_matmul"), [(32, 256, 256)] * 2, np.matmul),
    "batch_matmul, 65536×16³": (binary("batch_matmul"), [(65536, 16, 16)] * 2, np.matmul),
    "matvec": (binary("matvec"), [LARGE, ROW], np.matmul),
    "matvec, 2048²": (binary("matvec"), [CACHED, CACHED[1:]], np.matmul),
    "dot": (binary("dot"), [(2**24,)] * 2, np.dot),
    "Convolution, NHWC": (
        binary("conv_2d_nhwc_hwcf"),
        [IMAGE, (3, 3, 32, 32)],
        lambda a, b: np.tensordot(windows(a), b, [(4, 5, 3), (0, 1, 2)]),
    ),
    "Convolution, NCHW": (
        binary("conv_2d_nchw_fchw"),
        [(4, 32, 130, 130), (32, 32, 3, 3)],
        lambda a, b: np.einsum(
            "nchwij,fcij->nfhw", sliding_window_view(a, (3, 3), (2, 3)), b, optimize=True
        ),
    ),
    "Depthwise convolution": (
        binary("depthwise_conv_2d_nhwc_hwc"),
        [IMAGE, (3, 3, 32)],
        lambda a, b: np.einsum("nhwcij,ijc->nhwc", windows(a), b),
    ),
    "Max pooling": (
        binary("pooling_nhwc_max"),
        [IMAGE, (3, 3)],
        lambda a, _: windows(a).max((4, 5)),
    ),
    "add": (binary("add"), [LARGE] * 2, np.add),
    "add on memrefs": (binary("add", "memref"), [LARGE] * 2, np.add),
    "add, 2048²": (binary("add"), [CACHED] * 2, np.add),
    "add, i8": (binary("add"), [LARGE] * 2, np.add, np.int8),
    "exp": (unary("exp"), [LARGE], np.exp),
    "exp, f16": (unary("exp"), [LARGE], np.exp, np.float16),
    "tanh": (unary("tanh"), [LARGE], np.tanh),
    "Bias and ReLU": (body("ij,j,ij", *RELU), [LARGE, ROW], lambda a, b: np.maximum(a + b, 0)),
    "Row sums": (reduce("addf", 1), [LARGE], lambda a: a.sum(1)),
    "Column maxima": (reduce("maximumf", 0), [LARGE], lambda a: a.max(0)),
    "Largest magnitudes, by `select`": (body("ij,i", *LARGEST), [LARGE], lambda a: abs(a).max(1)),
    "transpose": (
        written("linalg.transpose ins(%a : A) outs(%o : O) permutation = [1, 0]"),
        [LARGE],
        lambda a: a.T.copy(),
    ),
    "vector.contract, 1024³": (written(CONTRACT, "vector"), [SQUARE] * 2, np.matmul),
    "vector.fma, beside `a * b + c`": (
        written("vector.fma %a, %b, %a : A", "vector"),
        [LARGE] * 2,
        lambda a, b: a * b + a,
    ),
    "vector.multi_reduction": (
        written("vector.multi_reduction <add>, %a, %o [0] : A to O", "vector"),
        [LARGE],
        lambda a: a.sum(0),
    ),
    "A padded transfer": (written(PADDED, "memref"), [(4093, 4093)], lambda a: np.pad(a, (0, 3))),
}


def figure(title, text, shapes, expression, dtype=np.float32):
    rng = np.random.default_rng(0)
    given = [(8 * rng.random(shape, np.float32)).astype(dtype) for shape in shapes]
    wanted = np.asarray(expression(*given))
    arrays = [*given, np.zeros_like(wanted)]
    program = wb.load(text(*arrays))

    def ours():
        done = program.run(*arrays)
        return (done.results or done.args)[-1]

    np.testing.assert_allclose(ours(), wanted, 1e-3)
    theirs = best_seconds(lambda: expression(*given), 5)
    time.sleep(BLAS_SPINS_SECONDS)  # its idle threads hold the other core for so long
    return Figure(title, best_seconds(ours, 5), "NumPy", theirs, 3)


def measure():
    return (figure(title, *case) for title, case in CASES.items())
