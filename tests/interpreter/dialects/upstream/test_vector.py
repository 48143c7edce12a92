"""Vector ops agree with mlir-runner, before and after they are lowered."""

import itertools

import numpy as np
import pytest

from tests.interpreter.dialects.upstream.oracle import (
    BUFFERIZE,
    TO_LLVM,
    Script,
    assert_agrees,
    assert_all_stages_agree,
    shaped,
    transforming,
)

INTEGER_KINDS = ["add", "mul", "minui", "minsi", "maxui", "maxsi", "and", "or", "xor"]
FLOAT_KINDS = ["add", "mul", "minnumf", "maxnumf", "minimumf", "maximumf"]
KINDS = [("i8", kind) for kind in INTEGER_KINDS] + [("f32", kind) for kind in FLOAT_KINDS]


def counted(*shape):
    return np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)


def some(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).choice([-5, -3, -2, -1, 1, 2, 3, 4], shape)


def vector(shape, element="f32"):
    return f"vector<{shaped(shape, element)}>"


def printing(op, result):
    return f"%r = {op}\nvector.print %r : {result}"


def test_rearranging():
    script = Script()
    for op, result in [
        ("transpose %v, [2, 0, 1] : V to R", "4x2x3"),
        ("shape_cast %v : V to R", "6x4"),
        ("broadcast %v : V to R", "2x2x3x4"),
        ("extract %v[1] : R from V", "3x4"),
        ("extract %v[1, 2] : R from V", "4"),
        (
            "extract_strided_slice %v {offsets = [1, 1], sizes = [1, 2], strides = [1, 1]} : V to R",
            "1x2x4",
        ),
        ("insert %w, %v[1, 0] : vector<4xf32> into V", "2x3x4"),
        (
            "insert_strided_slice %u, %v {offsets = [1, 1, 2], strides = [1, 1]} : vector<2x2xf32> into V",
            "2x3x4",
        ),
        ("shuffle %v, %v [3, 0, 1] : V, V", "3x3x4"),
        ("shuffle %w, %w [7, 0, 5] : vector<4xf32>, vector<4xf32>", "3"),
        ("interleave %v, %v : V -> R", "2x3x8"),
        ("fma %v, %v, %v : V", "2x3x4"),
    ]:
        type_ = f"vector<{result}xf32>"
        body = printing("vector." + op.replace("V", vector((2, 3, 4))).replace("R", type_), type_)
        operands = {"v": counted(2, 3, 4), "w": -counted(4), "u": -counted(2, 2)}
        script.case(body, **{name: (array, "vector<f32>") for name, array in operands.items()})
    script.case(
        """%i = arith.index_cast %n : i32 to index
        %a, %b = vector.deinterleave %v : vector<2x4xi8> -> vector<2x2xi8>
        vector.print %b : vector<2x2xi8>
        %e:4 = vector.to_elements %a : vector<2x2xi8>
        %f = vector.from_elements %e#3, %e#0, %e#1 : vector<3x1xi8>
        %g = vector.broadcast %f : vector<3x1xi8> to vector<3x2xi8>
        vector.print %g : vector<3x2xi8>
        %x = vector.extract %v[1, %i] : i8 from vector<2x4xi8>
        %y = vector.insert %x, %v[0, %i] : i8 into vector<2x4xi8>
        vector.print %y : vector<2x4xi8>
        %z = vector.broadcast %x : i8 to vector<i8>
        vector.print %z : vector<i8>
        %s = vector.step : vector<3xindex>
        vector.print %s : vector<3xindex>
        %m = vector.create_mask %i, %i : vector<3x4xi1>
        vector.print %m : vector<3x4xi1>
        %k = vector.constant_mask [1, 3] : vector<2x4xi1>
        vector.print %k : vector<2x4xi1>
        vector.print punctuation <open>
        vector.print %x : i8 punctuation <comma>
        vector.print %x : i8 punctuation <close>
        vector.print""",
        v=(some(2, 4), "vector<i8>"),
        n=(2, "i32"),
    )
    for source, count, target in [
        ("i8", 2, "i32"),
        ("i32", 32, "i8"),
        ("i8", 64, "i1"),
        ("i1", 1, "i8"),
        ("i4", 2, "i16"),
        ("i16", 32, "i4"),
        ("i16", 4, "f32"),
    ]:
        result = vector((2, count), target)
        values = some(2, 8) > 0 if source == "i1" else some(2, 8) + 2
        body = printing(f"vector.bitcast %v : {vector((2, 8), source)} to {result}", result)
        script.case(body, v=(values, f"vector<{source}>"))
    assert_agrees(script.text)


def test_vectors_of_no_dimension_and_of_signed_types():
    script = Script()
    script.case(
        """%a = vector.broadcast %x : f32 to vector<f32>
        %b = vector.fma %a, %a, %z : vector<f32>
        %c = vector.transpose %b, [] : vector<f32> to vector<f32>
        %d = vector.bitcast %c : vector<f32> to vector<i32>
        vector.print %d : vector<i32>
        %e = vector.shuffle %a, %z [1, 0, 1] : vector<f32>, vector<f32>
        vector.print %e : vector<3xf32>
        %f = vector.reduction <add>, %z, %x : vector<f32> into f32
        %g = vector.insert %f, %z[] : f32 into vector<f32>
        %h = arith.cmpf ogt, %g, %z : vector<f32>
        %i = arith.select %h, %g, %z : vector<i1>, vector<f32>
        %j = vector.shape_cast %i : vector<f32> to vector<1x1xf32>
        vector.print %j : vector<1x1xf32>
        %k = vector.constant_mask [0] : vector<i1>
        vector.print %k : vector<i1>
        %l = vector.outerproduct %e, %x, %e : vector<3xf32>, f32
        vector.print %l : vector<3xf32>""",
        x=(1.5, "f32"),
        z=(-2, "vector<f32>"),
    )
    for element in ("i4", "i8", "i64"):
        for result in (f"vector<3xu{element}>", f"vector<3xs{element}>"):
            op = f"vector.bitcast %v : vector<3x{element}> to {result}"
            script.case(printing(op, result), v=([-1, 7, -8], f"vector<{element}>"))
    assert_agrees(script.text)


def test_reductions():
    script = Script()
    for element, kind in KINDS:
        held, row, table = f"vector<{element}>", vector((5,), element), vector((3, 5), element)
        reduction = f"vector.reduction <{kind}>, %v, %a : {row} into {element}"
        operands = {"v": (some(5), held), "a": (2, element), "m": ([1, 0, 1, 1, 0], "vector<i1>")}
        script.case(printing(reduction, element), **operands)
        script.case(printing(reduction.replace(", %a", ""), element), **operands)
        masked = f"vector.mask %m {{ {reduction} }} : vector<5xi1> -> {element}"
        script.case(printing(masked, element), **operands)
        for dims, shape in [([1], (3, 2)), ([0, 2], (5,))]:
            result = vector(shape, element)
            op = f"vector.multi_reduction <{kind}>, %v, %a {dims} : {vector((3, 5, 2), element)} to {result}"
            script.case(printing(op, result), v=(some(3, 5, 2), held), a=(some(*shape), held))
        op = f"vector.outerproduct %x, %y, %a {{kind = #vector.kind<{kind}>}} : {vector((3,), element)}, {row}"
        script.case(printing(op, table), x=(some(3), held), y=(some(5), held), a=(some(3, 5), held))
    for element in ("f16", "f32"):  # the order of a sum shows
        op = f"vector.reduction <add>, %v : vector<64x{element}> into {element}"
        numbers = np.random.default_rng(0).normal(0, 1000, 64)
        script.case(printing(op, element), v=(numbers, f"vector<{element}>"))
    for kind in FLOAT_KINDS[2:]:
        op = f"vector.reduction <{kind}>, %v : vector<3xf32> into f32"
        script.case(printing(op, "f32"), v=([1, np.nan, -2], "vector<f32>"))
    for kind, numbers in itertools.product(FLOAT_KINDS[4:], ([0.0, -0.0], [-0.0, 0.0])):
        op = f"vector.reduction <{kind}>, %v : vector<2xf32> into f32"
        script.case(printing(op, "f32"), v=(numbers, "vector<f32>"))
    assert_agrees(script.text)


def test_scans():
    script = Script()
    for (element, kind), inclusive, dim in itertools.product(KINDS[::3], ("true", "false"), (0, 1)):
        table, edge = vector((3, 4), element), vector([(4,), (3,)][dim], element)
        body = f"""%s, %t = vector.scan <{kind}>, %v, %a {{inclusive = {inclusive}, reduction_dim = {dim}}} : {table}, {edge}
            vector.print %s : {table}\nvector.print %t : {edge}"""
        held = f"vector<{element}>"
        script.case(body, v=(some(3, 4), held), a=(some(4 - dim), held))
    patterns = "transform.apply_patterns to %f { transform.apply_patterns.vector.lower_scan } : !transform.any_op"
    assert_agrees(script.text, script=transforming("func.func", patterns))


def test_contractions():
    script, sizes = Script(), {"b": 2, "i": 3, "j": 4, "k": 5}
    formulas = [
        "k,k,",
        "ik,k,i",
        "ik,kj,ij",
        "ki,jk,ji",
        "bik,bkj,bij",
        "bik,bkj,ij",
        "ikb,kjb,jbi",
    ]
    for formula, element in itertools.product(formulas, ("f32", "i8")):
        names = formula.split(",")
        loops = sorted(set(formula) - {","})
        maps = ", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(name)})>" for name in names
        )
        kinds = ", ".join('"parallel"' if loop in names[2] else '"reduction"' for loop in loops)
        a, b, c = ([sizes[loop] for loop in name] for name in names)
        result, held = vector(c, element) if c else element, f"vector<{element}>"
        op = f"vector.contract {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} %a, %b, %c : {vector(a, element)}, {vector(b, element)} into {result}"
        start = (some(*c), held if c else element)
        script.case(
            printing(op, result),
            formula,
            a=(some(*a) * 9, held),
            b=(some(*b, seed=1), held),
            c=start,
        )
    assert_agrees(script.text)


def transfers(container):
    """Reads and writes of every kind of map, inside, across the edge and masked."""
    script = Script("func.func private @printMemrefF32(" + container + "<*xf32>)")
    source = f"{container}<3x4x5xf32>"
    maps = [
        ("k", (4,)),
        ("j, k", (2, 3)),
        ("k, i", (3, 2)),
        ("0, j", (2, 3)),
        ("j, k, i", (2, 3, 2)),
        ("i", (2,)),
        ("", ()),
    ]
    for (results, shape), starts, masked in itertools.product(
        maps, [(1, 0, 1), (2, 3, 3)], (False, True)
    ):
        if container == "tensor" and not shape:  # nor this one, from a strided buffer
            continue
        if masked and results not in ("k", "j, k", "i"):  # upstream cannot lower the others
            continue
        dims = results.replace(",", "").split()
        mask = (
            some(*(size for dim, size in sorted(zip(dims, shape, strict=True)) if dim != "0")) > 0
        )
        type_, tail = vector(shape), ", %m" * masked
        attributes = f"{{permutation_map = affine_map<(i, j, k) -> ({results})>, in_bounds = {[dim == '0' for dim in dims]}}}".lower()
        body = "".join(f"%i{n} = arith.index_cast %s{n} : i32 to index\n" for n in range(3))
        body += f"""%p = arith.constant -7.0 : f32
            %r = vector.transfer_read %t[%i0, %i1, %i2], %p{tail} {attributes} : {source}, {type_}
            vector.print %r : {type_}\n"""
        if "0" not in dims:
            name = "%w" if container == "tensor" else "%t"
            body += f"""%n = arith.negf %r : {type_}
                {"%w = " * (name == "%w")}vector.transfer_write %n, %t[%i0, %i1, %i2]{tail} {attributes} : {type_}, {source}
                %u = {container}.cast {name} : {source} to {container}<*xf32>
                call @printMemrefF32(%u) : ({container}<*xf32>) -> ()"""
        operands = {f"s{n}": (start, "i32") for n, start in enumerate(starts)}
        if masked:
            operands["m"] = (mask, "vector<i1>")
        script.case(
            body,
            f"{results} {starts} {masked}",
            t=(counted(3, 4, 5), f"{container}<f32>"),
            **operands,
        )
    return script.text


@pytest.mark.parametrize("container", ["memref", "tensor"])
def test_transfers(container):
    pipeline = f"{BUFFERIZE} --convert-vector-to-scf=full-unroll {TO_LLVM}"
    assert_agrees(transfers(container), pipeline)


def test_masked_and_indexed_accesses_at_every_stage():
    script = Script("func.func private @printMemrefI32(memref<*xi32>)")
    types = "memref<3x6xi32>, vector<4xi1>, vector<4xi32>"
    indexed = "memref<3x6xi32>, vector<4xi8>, vector<4xi1>, vector<4xi32>"
    shown = "%u = memref.cast %t : memref<3x6xi32> to memref<*xi32>\ncall @printMemrefI32(%u) : (memref<*xi32>) -> ()"
    for body in [
        printing("vector.load %t[%i, %i] : memref<3x6xi32>, vector<7xi32>", "vector<7xi32>"),
        printing(
            f"vector.maskedload %t[%i, %i], %m, %v : {types} into vector<4xi32>", "vector<4xi32>"
        ),
        printing(
            f"vector.expandload %t[%i, %i], %m, %v : {types} into vector<4xi32>", "vector<4xi32>"
        ),
        printing(
            f"vector.gather %t[%i, %i][%x], %m, %v : {indexed} into vector<4xi32>", "vector<4xi32>"
        ),
        f"vector.store %v, %t[%i, %i] : memref<3x6xi32>, vector<4xi32>\n{shown}",
        f"vector.maskedstore %t[%i, %i], %m, %v : {types}\n{shown}",
        f"vector.compressstore %t[%i, %i], %m, %v : {types}\n{shown}",
        f"vector.scatter %t[%i, %i][%x], %m, %v : {indexed}\n{shown}",
        """%p = arith.constant 9 : i32
        %k = vector.create_mask %i, %i : vector<2x3xi1>
        %r = vector.mask %k { vector.transfer_read %t[%i, %i], %p : memref<3x6xi32>, vector<2x3xi32> } : vector<2x3xi1> -> vector<2x3xi32>
        vector.print %r : vector<2x3xi32>""",
    ]:
        script.case(
            "%i = arith.index_cast %n : i32 to index\n" + body,
            body,
            t=(counted(3, 6), "memref<i32>"),
            n=(1, "i32"),
            m=([1, 0, 1, 1], "vector<i1>"),
            x=([4, 100, -3, 0], "vector<i8>"),
            v=(-counted(4), "vector<i32>"),
        )
    assert_all_stages_agree(script.text)
