"""Every linalg op prints what mlir-runner prints after MLIR has made loops of it."""

import numpy as np
import pytest

from tests.interpreter.dialects.upstream.oracle import (
    BUFFERIZE,
    TO_LLVM,
    Script,
    assert_agrees,
    assert_same_lines,
    output_of,
    runner_output,
    shaped,
    tool,
    transforming,
)
from workbench.interpreter.engine.definitions import DEFINITIONS, load_dialects

PRINTERS = """func.func private @printMemrefF32(tensor<*xf32>)
    func.func private @printMemrefI32(tensor<*xi32>)"""
PIPELINE = f"{BUFFERIZE} {TO_LLVM}"


def add_case(script, op, title=None, shown="R", **operands):
    """Operands are `(shape, element)`; `A` stands for the type of `%a`, and R for that of the last."""
    given, rng = {}, np.random.default_rng(len(script.functions))
    for name, (shape, element) in operands.items():
        values = rng.choice([-5, -3, -2, -1, 1, 2, 3, 4], shape) / (1 + 9 * (element[0] == "f"))
        type_ = element if shape is None else f"tensor<{shaped(shape, element)}>"
        given[name] = (values, element if shape is None else f"tensor<{element}>")
        op = op.replace(name.upper(), type_)
    result = type_ if shown == "R" else shown
    element = result[-4:-1]
    body = f"""%r = {op.replace("R", type_)}
        %u = tensor.cast %r : {result} to tensor<*x{element}>
        call @printMemref{element.upper()}(%u) : (tensor<*x{element}>) -> ()"""
    script.case(body, title or op, **given)


def assert_input_agrees(script):
    lowered = tool("mlir", "mlir-opt", script.text, *PIPELINE.split())
    assert_same_lines(output_of(script.text), runner_output(lowered))


def named(*prefixes):
    load_dialects()
    return [
        name[7:] for name in DEFINITIONS if name.startswith(tuple(f"linalg.{p}" for p in prefixes))
    ]


def test_convolutions_and_pooling():
    script = Script(PRINTERS)
    for name in named("conv", "depthwise", "pooling"):
        words = [word for word in name.split("_") if word != "q"]
        is_quantized, plain = name.endswith("_q"), len(words) == 2
        if plain:
            image = kernel = result = "dhw"[-int(name[5]) :]
        elif words[0] == "pooling":
            image = result = words[1]
            kernel = image.replace("n", "").replace("c", "")
        else:
            image, kernel = words[-2:]
            result = (
                image.replace("c", "f") if words[0] == "conv" else image + "m" * ("m" in kernel)
            )
        count = sum(letter in "dhw" for letter in image)
        others = {"n": 2, "g": 2, "c": 3, "f": 4, "m": 2}
        a, b, c = (
            tuple(others.get(letter, size) for letter in letters)
            for letters, size in ((image, 6), (kernel, 2), (result, 5 if plain else 2))
        )
        steps = f"dense<2> : tensor<{count}xi64>"
        attributes = (
            "" if plain else f"{{strides = {steps}, dilations = {steps.replace('<2>', '<3>')}}}"
        )
        source, target = ("i8", "i32") if is_quantized or "unsigned" in name else ("f32", "f32")
        ins = "%a, %b, %y, %z : A, B, Y, Z" if is_quantized else "%a, %b : A, B"
        zeros = {"y": (None, "i32"), "z": (None, "i32")}
        op = f"linalg.{name} {attributes} ins({ins}) outs(%c : C) -> C"
        add_case(script, op, name, a=(a, source), b=(b, source), **zeros, c=(c, target))
    assert_input_agrees(script)


PRODUCTS = {
    "dot": "k,k,",
    "matvec": "ik,k,i",
    "vecmat": "k,kj,j",
    "matmul": "ik,kj,ij",
    "batch_matvec": "bik,bk,bi",
    "batch_vecmat": "bk,bkj,bj",
    "batch_matmul": "bik,bkj,bij",
    "batch_reduce_matmul": "bik,bkj,ij",
    "mmt4d": "ikbj,jkij,ijbi",
    "batch_mmt4d": "bikbj,bjkij,bijbi",
    "matmul {cast = #linalg.type_fn<cast_unsigned>}": "ik,kj,ij",
    "matmul indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k)>, affine_map<(i, j, k) -> (i, j)>]": "ki,k,ij",
    "contract indexing_maps = [affine_map<(i, j, k, b) -> (k, b, i)>, affine_map<(i, j, k, b) -> (j, k)>, affine_map<(i, j, k, b) -> (j, i, b)>]": "kbi,jk,jib",
    "quantized_matmul": "ik,kj,ij",
    "quantized_batch_matmul": "bik,bkj,bij",
}


def test_products():
    script, sizes = Script(PRINTERS), {"b": 2, "i": 3, "j": 4, "k": 5}
    for name, formula in PRODUCTS.items():
        a, b, c = (tuple(sizes[letter] for letter in part) for part in formula.split(","))
        ins = "%a, %b, %y, %z : A, B, Y, Z" if "quantized" in name else "%a, %b : A, B"
        for source, target in [("f32", "f32"), ("f16", "f32"), ("i8", "i32")]:
            zeros = {"y": (None, "i32"), "z": (None, "i32")}
            op = f"linalg.{name} ins({ins}) outs(%c : C) -> C"
            add_case(
                script, op, f"{name} {source}", a=(a, source), b=(b, source), **zeros, c=(c, target)
            )
    assert_input_agrees(script)


def test_elementwise_and_moving_ops():
    script, table = Script(PRINTERS), ((2, 3), "f32")
    for name in (
        "abs",
        "ceil",
        "copy",
        "erf",
        "exp",
        "floor",
        "log",
        "negf",
        "reciprocal",
        "round",
        "rsqrt",
        "sqrt",
        "square",
        "tanh",
    ):
        add_case(script, f"linalg.{name} ins(%a : A) outs(%c : C) -> C", a=table, c=table)
    for name in (
        "add",
        "sub",
        "mul",
        "div",
        "max",
        "min",
        "powf",
        "div_unsigned",
        "elementwise kind=#linalg.elementwise_kind<sub>",
    ):
        kind = ((2, 3), "i32") if name == "div_unsigned" else table
        add_case(
            script, f"linalg.{name} ins(%a, %b : A, B) outs(%c : C) -> C", a=kind, b=kind, c=kind
        )
    cube = ((2, 3, 4), "f32")
    add_case(script, "linalg.fill ins(%a : A) outs(%c : C) -> C", a=(None, "f32"), c=table)
    add_case(script, "linalg.fill ins(%a : A) outs(%c : C) -> C", a=(None, "f32"), c=((), "f32"))
    add_case(
        script,
        "linalg.fill_rng_2d ins(%a, %b, %s : A, B, S) outs(%c : C) -> C",
        a=(None, "f64"),
        b=(None, "f64"),
        s=(None, "i32"),
        c=table,
    )
    add_case(
        script,
        "linalg.transpose ins(%a : A) outs(%c : C) permutation = [2, 0, 1]",
        a=cube,
        c=((4, 2, 3), "f32"),
    )
    add_case(
        script,
        "linalg.broadcast ins(%a : A) outs(%c : C) dimensions = [0, 2]",
        a=((3,), "f32"),
        c=cube,
    )
    add_case(
        script,
        "linalg.map { arith.subf } ins(%a, %b : A, B) outs(%c : C)",
        a=table,
        b=table,
        c=table,
    )
    for combine in ("addf", "mulf", "maximumf", "minnumf", "subf"):
        op = f"linalg.reduce {{ arith.{combine} }} ins(%a : A) outs(%c : C) dimensions = [0, 2]"
        add_case(script, op, a=cube, c=((3,), "f32"))
    assert_agrees(script.text, PIPELINE)


def generic(maps, kinds, body):
    loops = ", ".join("ijk"[: len(kinds)])
    listed = ", ".join(f"affine_map<({loops}) -> ({results})>" for results in maps)
    iterators = ", ".join('"parallel"' if kind == "p" else '"reduction"' for kind in kinds)
    return f"""linalg.generic {{indexing_maps = [{listed}], iterator_types = [{iterators}]}} ins(%a, %b : A, B) outs(%c : C) {{
        ^bb0(%x: i32, %y: i32, %o: i32):\n{body}\nlinalg.yield %v : i32\n}} -> C"""


def test_generic_with_unusual_maps_and_bodies():
    script = Script(PRINTERS)
    add = "%t = arith.muli %x, %y : i32\n%v = arith.addi %o, %t : i32"
    horner = "%t = arith.muli %o, %y : i32\n%v = arith.addi %x, %t : i32"
    indexed = """%i = linalg.index 0 : index\n%j = linalg.index 1 : index
        %k = arith.muli %i, %j : index\n%t = arith.index_cast %k : index to i32\n"""
    branching = """%p = arith.cmpi sgt, %x, %y : i32
        %v = scf.if %p -> i32 { scf.yield %o : i32 } else { %q = arith.divsi %x, %y : i32\nscf.yield %q : i32 }"""
    for maps, kinds, body, shapes in [
        (["i, j", "j", "i"], "pr", horner, [(3, 4), (4,), (3,)]),
        (["i, j", "j", ""], "rr", horner, [(3, 4), (4,), ()]),
        (["i, j", "j", "i"], "pr", "%v = arith.addi %x, %y : i32", [(3, 4), (4,), (3,)]),
        (["i", "j", "i + j"], "rr", add, [(3,), (4,), (6,)]),
        (["i, j", "j", "i, 2 * j + 1"], "pp", horner, [(3, 2), (2,), (3, 5)]),
        (["i", "i", "i, i"], "p", add, [(3,), (3,), (3, 3)]),
        (["i, i", "0, i", ""], "r", add, [(3, 3), (1, 3), ()]),
        (["i floordiv 2, i mod 3", "5 - i", "i"], "p", add, [(3, 3), (6,), (6,)]),
        (
            ["i, j", "", "j, i"],
            "pp",
            indexed + "%v = arith.addi %t, %x : i32",
            [(3, 4), (), (4, 3)],
        ),
        (["i, j", "j", "i"], "pr", indexed + "%v = arith.maxsi %t, %o : i32", [(3, 4), (4,), (3,)]),
        (["i, j", "j", "j"], "rp", indexed + "%v = arith.subi %t, %o : i32", [(3, 4), (4,), (4,)]),
        (["i", "j", "i"], "pr", "%v = arith.addi %x, %o : i32", [(3,), (4,), (3,)]),
        (["i, j", "j", "i, j"], "pp", branching, [(3, 4), (4,), (3, 4)]),
        (
            ["i, j", "j", "i, j"],
            "pp",
            "vector.print %x : i32\nvector.print %y : i32\n" + add,
            [(2, 2), (2,), (2, 2)],
        ),
        (["i, j", "j", "i"], "pr", add, [(3, 1), (1,), (3,)]),
    ]:
        operands = {name: (shape, "i32") for name, shape in zip("abc", shapes, strict=True)}
        add_case(script, generic(maps, kinds, body), f"{maps} {body}", **operands)
    assert_agrees(script.text, PIPELINE)


@pytest.mark.parametrize(
    ("name", "step"),
    [
        (
            "pack",
            '%p = transform.cast %f : !transform.any_op to !transform.op<"linalg.pack">\ntransform.structured.lower_pack %p : (!transform.op<"linalg.pack">) -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)',
        ),
        (
            "unpack",
            '%p = transform.cast %f : !transform.any_op to !transform.op<"linalg.unpack">\ntransform.structured.lower_unpack %p : (!transform.op<"linalg.unpack">) -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)',
        ),
        (
            "softmax",
            "transform.structured.decompose_interface %f : (!transform.any_op) -> !transform.any_op",
        ),
    ],
    ids=["pack", "unpack", "softmax"],
)
def test_ops_without_a_body(name, step):
    script = Script(PRINTERS)
    for attributes, plain, packed in [
        ("inner_dims_pos = [0, 1] inner_tiles = [2, 3]", (4, 6), (2, 2, 2, 3)),
        (
            "outer_dims_perm = [2, 0, 1] inner_dims_pos = [2, 0] inner_tiles = [4, 2]",
            (3, 5, 7),
            (2, 2, 5, 4, 2),
        ),
    ]:
        if name == "pack":
            op = f"linalg.pack %a padding_value(%p : P) {attributes} into %c : A -> C"
            add_case(script, op, a=(plain, "f32"), p=(None, "f32"), c=(packed, "f32"))
        elif name == "unpack":
            add_case(
                script,
                f"linalg.unpack %a {attributes} into %c : A -> C",
                a=(packed, "f32"),
                c=(plain, "f32"),
            )
        else:
            add_case(
                script,
                "linalg.softmax dimension(1) ins(%a : A) outs(%c : C) -> C",
                a=(plain, "f32"),
                c=(plain, "f32"),
            )
    each = f"transform.foreach %f : !transform.any_op {{\n^bb0(%g: !transform.any_op):\n{step.replace('%f', '%g')}\n}}"
    assert_agrees(script.text, PIPELINE, transforming(f"linalg.{name}", each))
