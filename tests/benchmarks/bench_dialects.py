"""Large linalg and whole-vector ops, with fault checks on, beside the plain NumPy expression."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds

NAMES = {"float32": "f32", "int8": "i8", "int32": "i32"}
GENERIC = """linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
    affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]}
    ins(%a, %b : A, B) outs(%o : O) {
  ^bb0(%x: f32, %y: f32, %old: f32):
    %zero = arith.constant 0.0 : f32
    %t = arith.mulf %x, %x : f32
    %s = arith.addf %t, %y : f32
    %m = arith.maximumf %s, %zero : f32
    linalg.yield %m : f32
}"""
CONTRACT = """vector.contract {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
    %a, %b, %o : A, B into O"""
FMA = "vector.fma %a, %b, %a : A"


def binary(name):
    return f"linalg.{name} ins(%a, %b : A, B) outs(%o : O)"


def windows(image):
    return sliding_window_view(image, (3, 3), (1, 2))


SQUARE, LARGE, IMAGE = (1024, 1024), (4096, 4096), (4, 130, 130, 32)
# The op, the shapes of %a and %b, and the NumPy expression. %o has the shape of that one's value.
LINALG = {
    "matmul": (binary("matmul"), [SQUARE, SQUARE], np.matmul),
    "matvec": (binary("matvec"), [LARGE, LARGE[1:]], np.matmul),
    "batch matmul": (binary("batch_matmul"), [(32, 256, 256)] * 2, np.matmul),
    "convolution": (
        binary("conv_2d_nhwc_hwcf"),
        [IMAGE, (3, 3, 32, 32)],
        lambda a, b: np.tensordot(windows(a), b, [(4, 5, 3), (0, 1, 2)]),
    ),
    "depthwise convolution": (
        binary("depthwise_conv_2d_nhwc_hwc"),
        [IMAGE, (3, 3, 32)],
        lambda a, b: np.einsum("nhwcij,ijc->nhwc", windows(a), b),
    ),
    "max pooling": (
        binary("pooling_nhwc_max"),
        [IMAGE, (3, 3)],
        lambda a, _: windows(a).max((4, 5)),
    ),
    "add": (binary("add"), [LARGE, LARGE], np.add),
    "add, 2048²": (binary("add"), [(2048, 2048)] * 2, np.add),
    "exp": ("linalg.exp ins(%a : A) outs(%o : O)", [LARGE], np.exp),
    "tanh": ("linalg.tanh ins(%a : A) outs(%o : O)", [LARGE], np.tanh),
    "generic elementwise": (GENERIC, [LARGE, LARGE[1:]], lambda a, b: np.maximum(a * a + b, 0)),
    "row sums": (
        "linalg.reduce { arith.addf } ins(%a : A) outs(%o : O) dimensions = [1]",
        [LARGE],
        lambda a: a.sum(1),
    ),
    "column maxima": (
        "linalg.reduce { arith.maximumf } ins(%a : A) outs(%o : O) dimensions = [0]",
        [LARGE],
        lambda a: a.max(0),
    ),
    "transpose": (
        "linalg.transpose ins(%a : A) outs(%o : O) permutation = [1, 0]",
        [LARGE],
        lambda a: a.T.copy(),
    ),
}
VECTOR = {
    "contract": (CONTRACT, [SQUARE, SQUARE], np.matmul),
    "fma, beside `a * b + c`": (FMA, [LARGE, LARGE], lambda a, b: a * b + a),
    "fma, beside the same in f64": (
        FMA,
        [LARGE, LARGE],
        lambda a, b: (a.astype(np.float64) * b + a).astype(np.float32),
    ),
    "multi_reduction": (
        "vector.multi_reduction <add>, %a, %o [0] : A to O",
        [LARGE],
        lambda a: a.sum(0),
    ),
    "transpose": ("vector.transpose %a, [1, 0] : A to O", [LARGE], lambda a: a.T.copy()),
}


def program_of(op, container, arrays):
    types = {
        n: f"{container}<{'x'.join(map(str, a.shape))}x{NAMES[a.dtype.name]}>"
        for n, a in arrays.items()
    }
    if container == "tensor" and not op.startswith(("linalg.reduce", "linalg.transpose")):
        op += " -> O"
    for name, type_ in types.items():
        op = op.replace(name.upper(), type_)
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in types.items())
    if container == "memref":
        return wb.load(f"func.func @main({parameters}) {{\n{op}\nreturn\n}}")
    return wb.load(
        f"func.func @main({parameters}) -> {types['o']} {{\n%r = {op}\nreturn %r : {types['o']}\n}}"
    )


def figure(title, container, op, shapes, expression):
    given = [np.random.default_rng(n).random(shape, np.float32) for n, shape in enumerate(shapes)]
    wanted = expression(*given)
    arrays = dict(zip("ab", given, strict=False)) | {"o": np.zeros_like(wanted)}
    program = program_of(op, container, arrays)
    done = program.run(*arrays.values())
    np.testing.assert_allclose((done.results or done.args)[-1], wanted, 1e-3)
    ours = best_seconds(lambda: program.run(*arrays.values()), 5)
    return Figure(title, ours, "NumPy", best_seconds(lambda: expression(*given), 5), 3)


def measure():
    for name, case in LINALG.items():
        for container in ("tensor", "memref"):
            yield figure(f"linalg {name} on {container}s", container, *case)
    for name, case in VECTOR.items():
        yield figure(f"vector {name}", "vector", *case)
