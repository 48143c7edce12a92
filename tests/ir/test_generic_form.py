"""Generic form that MLIR 22 refuses, as a newer release or another compiler prints it."""

import numpy as np
import pytest

import workbench as wb
from tests.support import CASES
from workbench.ir.generic_form import EVERYTHING
from workbench.ir.native import export
from workbench.ir.native.export_generic import flatten_generic
from workbench.ir.native.modules import printed
from workbench.ir.native.worker import Job


def module(*lines, type_="i32"):
    body = "\n".join(lines)
    return f""""builtin.module"() ({{
  "func.func"() <{{function_type = ({type_}) -> {type_}, sym_name = "main"}}> ({{
  ^bb0(%x: {type_}):
{body}
    "func.return"(%x) : ({type_}) -> ()
  }}) : () -> ()
}}) : () -> ()"""


@pytest.mark.parametrize(
    "type_",
    [
        "memref<4xf32, #hal.descriptor_type<storage_buffer>>",
        "memref<4xf32, affine_map<(d0) -> (d0 * 2)>, #gpu.address_space<newer>>",
        "memref<4x!util.buffer>",
        "vector<4x!llvm.ptr>",
        'tensor<4x!tt.ptr<f32>, #enc.tiled<{a.b = "#x.y", m = memref<2xi8, #s.s>}>>',
    ],
)
def test_newer_ops_types_and_attributes_arrive_as_written(type_):
    line = f'%a, %b:2 = "arith.newer"(%x) <{{mode = #arith.mode<a>, s = "}}>"}}> {{gpu.k}} : ({type_}) -> ({type_}, i1, i1)'
    program = wb.load(module(line, type_=type_))
    (op,) = (op for op in program.module.walk() if op.name == "arith.newer")
    assert (op.line, [value.name for value in op.results]) == (4, ["%a", "%b#0", "%b#1"])
    assert (op.operands[0].name, op.results[0].type.text) == ("%x", type_)
    assert {key: str(value) for key, value in op.attributes.items()} == {
        "mode": "#arith.mode<a>",
        "s": "}>",
        "gpu.k": "True",
    }


def test_a_function_runs_beside_one_that_cannot():
    newer = '"func.newer"() <{sym_name = "other"}> : () -> ()\n  "func.func"'
    assert wb.load(module().replace('"func.func"', newer)).run(np.int32(3)).results == [3]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('%y = "arith.addi"(%x, %x) : (i32, i32) -> i64', "same type"),
        ('%y = "arith.newer"(%z) : (i32) -> i32', "arith.newer|undeclared"),
    ],
)
def test_what_is_wrong_in_any_release_is_refused(line, said):
    with pytest.raises(wb.WorkbenchError, match=said):
        wb.load(module(line))


@pytest.mark.parametrize("path", sorted((CASES / "right").glob("*.mlir")), ids=lambda p: p.stem)
def test_the_disguise_changes_nothing(path):
    def summary(top):
        return [
            (op.name, str(sorted(op.attributes)), [v.type for v in op.results]) for op in top.walk()
        ]

    program = wb.load(path)
    generic = program.stage.snapshot.apply(printed, print_generic_op_form=True)
    disguised = export.rebuild(Job(flatten_generic)(generic, EVERYTHING, None))
    assert summary(disguised) == summary(program.module)
