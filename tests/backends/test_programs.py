import re

import numpy as np
import pytest

import workbench as wb
from tests.backends.devices import ptxas
from tests.backends.generated import generated
from tests.backends.programs import PROGRAMS, counting
from tests.support import CASES
from workbench.backends.nvptx import OLDEST


@pytest.mark.parametrize("name", PROGRAMS)
def test_gives_what_numpy_gives(name, on):
    case = PROGRAMS[name]()
    case.check(case.program().run(*case.args, on=on, **case.options))


@pytest.mark.parametrize("name", PROGRAMS)
def test_ptxas_assembles_it(name, tmp_path):
    case = PROGRAMS[name]()
    launched = case.program().ptx(arch=OLDEST, **case.options)
    assert "Compiling entry function" in ptxas(launched, tmp_path, "sm_90")


def _numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+", text)]


@pytest.mark.parametrize(
    "path",
    [
        p
        for p in sorted(CASES.glob("*/*.mlir"))
        if "// EXPECT: (" in p.read_text() and "slice-desc" not in p.name
    ],
    ids=lambda path: path.stem,
)
def test_cases_give_the_value_in_their_header(path, on):
    program, text = wb.load(path), path.read_text()
    wanted = _numbers_in(re.search(r"EXPECT: (.*)", text)[1])
    if "@main" in text:
        found = _numbers_in(program.run(on=on).output)
    else:
        shapes = [
            [*map(int, shape.split("x"))]
            for shape in re.findall(r"%\w+: memref<([\dx]+)xf32>", text)
        ]
        found = (
            program.run(counting(*shapes[0]), np.full(shapes[1], -1, np.float32), on=on)
            .args[1]
            .ravel()
            .tolist()
        )
    assert found == wanted


def test_an_argument_in_shared_memory(on):
    program = wb.load(CASES / "wrong" / "slm-read-becomes-global.mlir")
    assert program.run(counting(16), 5, on=on).results[0].tolist() == [5]
    assert re.search(r"\.shared|addr_space = 3", program.ptx())


@pytest.mark.parametrize("seed", range(8))
def test_generated_programs_agree_with_the_interpreter(seed, on):
    program, args = generated(seed)
    wanted, found = program.run(*args), program.run(*args, on=on)
    assert found.faults == wanted.faults == []
    np.testing.assert_equal(found.results + found.args, wanted.results + wanted.args)


def test_a_program_too_long_to_optimize():
    count, type_ = 2500, "vector<64xi32>"
    body = "\n".join(f"%v{n + 1} = arith.addi %v{n}, %v{n // 2} : {type_}" for n in range(count))
    program = wb.load(
        f"func.func @main(%v0: {type_}) -> {type_} {{ {body}\n return %v{count} : {type_} }}"
    )
    values = [counting(64, dtype=np.int32)]
    for n in range(count):
        values.append(values[n] + values[n // 2])
    np.testing.assert_array_equal(program.run(values[0], on="cpu").results[0], values[-1])
