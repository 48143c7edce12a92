"""A tensor is a value, however the interpreter saves itself the copies."""

import numpy as np
import pytest

from tests.interpreter.kernels import CONSTANTS, host, run

T = "tensor<8xindex>"
BUMP = f"""%x = tensor.extract %t[%i] : {T}
  %y = arith.addi %x, %c1 : index
  %odd = arith.trunci %low : i8 to i1"""
INSERT = f"tensor.insert %y into %t[%i] : {T}"


@pytest.fixture(autouse=True, params=["compiled", "op by op"])
def both_ways(request):
    if request.param == "compiled":
        request.getfixturevalue("eager")


def loop(body):
    """Over the elements of %a; the body makes %u out of %t."""
    return f"""%r = scf.for %i = %c0 to %c8 step %c1 iter_args(%t = %a) -> {T} {{
      %low = arith.index_cast %i : index to i8
      {BUMP}
      {body}
      scf.yield %u : {T} }}
    return %r : {T}"""


def if_odd(result="%u"):
    return f"""{result} = scf.if %odd -> {T} {{ %w = {INSERT}
      scf.yield %w : {T} }} else {{ scf.yield %t : {T} }}"""


@pytest.mark.parametrize(("body", "added"), [(f"%u = {INSERT}", 1), (if_odd(), np.arange(8) % 2)])
def test_a_function_leaves_alone_what_it_returned_before(body, added):
    calls = f"""%b = call @bump(%a) : ({T}) -> {T}
      %c = call @bump(%b) : ({T}) -> {T}
      %d = call @bump(%c) : ({T}) -> {T}
      return %b, %c, %d : {T}, {T}, {T}"""
    bump = f"func.func @bump(%a: {T}) -> {T} {{\n{CONSTANTS}\n{loop(body)} }}"
    given = np.arange(8) * 10
    results = run(bump + host(f"%a: {T}", calls, f"{T}, {T}, {T}"), given).results
    np.testing.assert_array_equal(results, [given + n * added for n in (1, 2, 3)])


def test_a_tensor_that_is_read_after_a_branch_updated_it_keeps_its_elements():
    body = f"""{if_odd("%v")}
      %old = tensor.extract %t[%i] : {T}
      %new = tensor.extract %v[%i] : {T}
      %sum = arith.addi %old, %new : index
      %u = tensor.insert %sum into %v[%i] : {T}"""
    given = np.arange(8) * 10
    (found,) = run(host(f"%a: {T}", loop(body), T), given).results
    np.testing.assert_array_equal(found, 2 * given + np.arange(8) % 2)


def test_masked_writes_keep_what_they_skip():
    body = f"""%v = vector.broadcast %i : index to vector<3xindex>
      %m = arith.constant dense<[false, true, false]> : vector<3xi1>
      %u = vector.mask %m {{ vector.transfer_write %v, %t[%i] : vector<3xindex>, {T} }}
        : vector<3xi1> -> {T}"""
    (found,) = run(host(f"%a: {T}", loop(body), T), [99] * 8).results
    assert found.tolist() == [99, *range(7)]
