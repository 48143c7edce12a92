"""XeGPU as llvm-project's main writes it, in generic form."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.support import CASES
from tests.views.of_ir.test_layout_view import clicked

RANDOM = np.random.default_rng(0)


def whole(*shape, dtype=np.float16):
    return RANDOM.integers(-4, 5, shape).astype(dtype)


def spelled(kind, array):
    element = {
        "float16": "f16",
        "float32": "f32",
        "float8_e5m2": "f8E5M2",
        "float8_e8m0fnu": "f8E8M0FNU",
    }[array.dtype.name]
    return f"{kind}<{'x'.join(map(str, array.shape))}x{element}>"


def descriptor(name, memory, block, at, options=""):
    """The op that makes it, its type, and the offsets of an access through it."""
    desc = spelled("!xegpu.tensor_desc", block)[:-1] + f"{options}>"
    made = (
        f'%{name}_d = "xegpu.create_nd_tdesc"(%{name}) <{{operandSegmentSizes = '
        f"array<i32: 1, 0, 0>}}> : ({spelled('memref', memory)}) -> {desc}"
    )
    return made, desc, f"const_offsets = array<i64: {', '.join(map(str, at or [0] * block.ndim))}>"


def load(name, memory, block=None, result=None, at=None, options="", more=""):
    block = memory if block is None else block
    made, desc, offsets = descriptor(name, memory, block, at, options)
    vector = spelled("vector", block if result is None else result)
    return f'{made}\n%{name}_v = "xegpu.load_nd"(%{name}_d) <{{{offsets}{more}}}> : ({desc}) -> {vector}'


def store(value, out, held=None):
    made, desc, offsets = descriptor("out", out, out, None)
    vector = spelled("vector", out if held is None else held)
    return f'{made}\n"xegpu.store_nd"({value}, %out_d) <{{{offsets}}}> : ({vector}, {desc}) -> ()'


def kernel(buffers, *lines):
    types = [spelled("memref", array) for array in buffers.values()]
    arguments = ", ".join(f"%{name}: {type_}" for name, type_ in zip(buffers, types, strict=True))
    body = "\n".join(lines)
    return f""""builtin.module"() ({{
"gpu.module"() <{{sym_name = "m"}}> ({{
"gpu.func"() <{{function_type = ({", ".join(types)}) -> (), kernel, sym_name = "k"}}> ({{
^bb0({arguments}):
{body}
"gpu.return"() : () -> ()
}}) : () -> ()
}}) : () -> ()
}}) : () -> ()
"""


def result_of(expected, buffers, *lines, **options):
    buffers = buffers | {"out": np.zeros_like(expected)}
    run = wb.load(kernel(buffers, *lines)).run(*buffers.values(), **options)
    assert not run.faults
    np.testing.assert_array_equal(run.args[-1], expected)
    return run


def test_a_descriptor_of_rank_3_is_a_batch_of_blocks_padded_in_the_last_two_dimensions():
    x = whole(4, 12, 32)
    expected = np.pad(x, ((0, 0), (0, 8), (0, 0)))[1:3, 8:16, 16:]
    result_of(expected, {"x": x}, load("x", x, expected, at=(1, 8, 16)), store("%x_v", expected))
    text = kernel({"x": x}, load("x", x, expected, at=(3, 0, 0)))
    assert [fault.kind for fault in wb.load(text).run(x).faults] == ["out-of-bounds"]


@pytest.mark.parametrize(
    ("more", "arrange"),
    [
        ("", lambda block: block),
        (", transpose = array<i64: 1, 0>", np.transpose),
        (", packed", lambda block: np.stack([block[::2], block[1::2]], -1)),
    ],
)
def test_the_blocks_of_an_array_are_stacked(more, arrange):
    x = whole(8, 32)
    expected = np.concatenate([arrange(x[:, :16]), arrange(x[:, 16:])])
    array = ", #xegpu.block_tdesc_attr<array_length = 2 : i64>"
    loading = load("x", x, x[:, :16], expected, options=array, more=more)
    result_of(expected, {"x": x}, loading, store("%x_v", expected))


def multiplied(a, b, c, properties=""):
    types = ", ".join(spelled("vector", each) for each in (a, b, c))
    product = (
        f'%p = "xegpu.dpas"(%a_v, %b_v, %c_v) {properties} : ({types}) -> {spelled("vector", c)}'
    )
    return load("a", a), load("b", b), load("c", c), product, store("%p", c)


@pytest.mark.parametrize("batch", [(), (2,), (2, 3)])
def test_dpas_multiplies_a_batch(batch):
    a, b, c = whole(*batch, 8, 16), whole(*batch, 16, 16), whole(*batch, 8, 16, dtype=np.float32)
    result_of(a @ b + c, {"a": a, "b": b, "c": c}, *multiplied(a, b, c))


def test_layouts_on_dpas_give_the_launch_and_are_drawn():
    a, b, c = whole(32, 16), whole(16, 32), whole(32, 32, dtype=np.float32)
    data = {"a": "8, 16", "b": "16, 16", "cd": "8, 16"}
    layouts = ", ".join(
        f"layout_{name} = #xegpu.layout<sg_layout = [4, 2], sg_data = [{each}]>"
        for name, each in data.items()
    )
    lines = multiplied(a, b, c, f"<{{{layouts}}}>")
    run = result_of(a @ b + c, {"a": a, "b": b, "c": c}, *lines)
    assert (run.launches[0].level, run.launches[0].subgroups) == ("workgroup", 8)
    program = wb.load(kernel({"a": a, "b": b, "c": c, "out": c}, *lines))
    _, shown = clicked(program, "xegpu.dpas", "sg_data = [16, 16]")
    assert shown == ["#xegpu.layout<sg_layout = [4, 2], sg_data = [16, 16]>", "16x32"]


def test_dpas_mx_scales_each_run_of_32():
    a, b = (whole(*shape, dtype=ml_dtypes.float8_e5m2) for shape in ((8, 64), (64, 16)))
    s, t = (2.0 ** whole(*shape) for shape in ((8, 2), (2, 16)))
    expected = (a.astype("f4") * s.repeat(32, 1)) @ (b.astype("f4") * t.repeat(32, 0))
    buffers = {"a": a, "b": b} | {
        name: each.astype(ml_dtypes.float8_e8m0fnu) for name, each in (("s", s), ("t", t))
    }
    types = ", ".join(spelled("vector", each) for each in buffers.values())
    product = (
        '%p = "xegpu.dpas_mx"(%a_v, %b_v, %s_v, %t_v) <{operandSegmentSizes = '
        f"array<i32: 1, 1, 0, 1, 1>}}> : ({types}) -> vector<8x16xf32>"
    )
    loads = [load(name, array) for name, array in buffers.items()]
    result_of(expected, buffers, *loads, product, store("%p", expected))


def test_truncf_rounds_to_nearest_even():
    x = np.linspace(0, 8, 128).astype(np.float16).reshape(8, 16)
    expected = x.astype(ml_dtypes.float8_e5m2)
    narrowed = '%n = "xegpu.truncf"(%x_v) : (vector<8x16xf16>) -> vector<8x16xf8E5M2>'
    result_of(expected, {"x": x}, load("x", x), narrowed, store("%n", expected))


@pytest.mark.parametrize("mode", ["pack", "unpack"])
def test_lane_shuffle_moves_between_strided_and_neighbouring_elements(mode):
    strided = np.arange(32, dtype=np.float16).reshape(2, 16)  # lane l holds column l
    neighbours = strided.reshape(16, 2).T.copy()
    x, expected = (strided, neighbours) if mode == "pack" else (neighbours, strided)
    shuffle = (
        f'%s = "xegpu.lane_shuffle"(%x_v) <{{mode = #xegpu.lane_shuffle_mode<{mode}>}}> '
        ": (vector<2xf16>) -> vector<2xf16>"
    )
    result_of(expected, {"x": x}, load("x", x, result=x[:, 0]), shuffle, store("%s", x, x[:, 0]))


def test_generic_ops_may_stand_among_others_and_keep_their_lines_and_names():
    x = whole(2, 8, 16)
    memref = spelled("memref", x)
    program = wb.load(f"""gpu.module @m {{ gpu.func @k(%x: {memref}, %out: {memref}) kernel {{
      {load("x", x)}
      %twice = arith.addf %x_v, %x_v : vector<2x8x16xf16>
      {store("%twice", x)}
      gpu.return }} }}""")
    assert "newer release" in program.diagnostics[0].message
    run = program.run(x, np.zeros_like(x))
    np.testing.assert_array_equal(run.args[1], 2 * x)
    np.testing.assert_array_equal(run.value("%twice"), 2 * x)
    assert [op.line for op in program.module.walk() if op.name == "arith.addf"] == [4]


@pytest.mark.parametrize("name", ["newer-xegpu-rank-3", "newer-xegpu-array-length"])
def test_newer_custom_syntax_is_said_to_be_newer(name):
    with pytest.raises(wb.WorkbenchError, match=r"(?s)newer than MLIR 22.*opt="):
        wb.load(CASES / "beyond" / f"{name}.mlir")
