import operator

import numpy as np
import pytest

from tests.interpreter.kernels import host, run
from workbench.interpreter.arguments import frozen_copy


def test_only_our_own_copies_are_trusted_not_to_change():
    given = np.ones(8)
    view = given[:]
    view.flags.writeable = False
    copy = frozen_copy(view)
    given[...] = 2
    assert (copy == 1).all() and frozen_copy(copy) is copy


TENSOR, BUFFER = "tensor<2048x1024xf32>", "memref<2048x1024xf32>"


@pytest.mark.parametrize("fill", [0.0, -0.0, 3.0])
def test_a_run_and_its_large_arguments_do_not_change_each_other(fill):
    body = f"""linalg.add ins(%a, %b : {BUFFER}, {BUFFER}) outs(%b : {BUFFER})
      memref.copy %a, %c : {BUFFER} to {BUFFER}
      return %t : {TENSOR}"""
    text = host(f"%a: {BUFFER}, %b: {BUFFER}, %c: {BUFFER}, %t: {TENSOR}", body, TENSOR)
    given = np.full((4, 2048, 1024), fill, np.float32)
    given[1, -1, -1] = 1
    wanted = np.stack([given[0], given[0] + given[1], given[0], given[3], given[3]])
    done, before = run(text, *given), given.tobytes()
    done.results[0][0, 0] = wanted[4, 0, 0] = 9
    assert given.tobytes() == before
    given[...] = 7
    assert np.stack(done.args + done.results).tobytes() == wanted.tobytes()
    done.args[0][...] = 8
    assert done.value("%arg0").tobytes() == wanted[0].tobytes()


def test_a_function_of_the_user_cannot_change_a_running_programs_arguments():
    given = np.ones((2048, 1024), np.float32)
    body = f"call @edit() : () -> ()\nreturn %t : {TENSOR}"
    text = "func.func private @edit()\n" + host(f"%t: {TENSOR}", body, TENSOR)
    assert (run(text, given, externals={"edit": lambda: given.fill(2)}).results[0] == 1).all()


@pytest.mark.parametrize(
    "taken",
    [
        lambda args: args[-1],
        lambda args: args[:1][0],
        lambda args: next(iter(args)),
        lambda args: next(reversed(args)),
        lambda args: operator.add(args, [])[0],
        lambda args: operator.add([], args)[0],
        lambda args: args.copy()[0],
        lambda args: args.pop(),
    ],
)
def test_an_argument_is_writable_however_it_is_taken(taken):
    done = run(host("%t: tensor<4xf32>", ""), np.ones(4, np.float32))
    taken(done.args)[...] = 2
    assert done.value("%arg0").tolist() == [1] * 4
