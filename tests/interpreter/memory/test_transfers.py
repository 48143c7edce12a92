import numpy as np
import pytest

from tests.interpreter.kernels import host, only_fault, run, type_of


@pytest.mark.parametrize("seed", range(40))
def test_masked_and_padded_transfers(seed):
    rng = np.random.default_rng(seed)
    rows, columns = (1030, 1020) if seed < 4 else rng.integers(1, 7, 2)
    source, target = rng.random((2, rows + 1, columns + 2), np.float32)
    (i, j), (k, m) = rng.integers(0, 3, (2, 2))
    box = np.zeros((rows, columns), bool)
    box[rng.integers(rows) :, : rng.integers(columns + 1)] = True
    mask = [box, rng.random(box.shape) < 0.5, np.ones_like(box)][seed % 3]
    memref, vector = type_of(source, "memref"), f"vector<{rows}x{columns}xf32>"
    body = f"""%p = arith.constant -1.0 : f32
      %v = vector.transfer_read %s[%c{i}, %c{j}], %p, %m : {memref}, {vector}
      vector.transfer_write %v, %t[%c{k}, %c{m}], %m : {vector}, {memref}
      return %v : {vector}"""
    text = host(f"%s: {memref}, %t: {memref}, %m: {type_of(mask, 'vector')}", body, vector)
    done = run(text, source, target, mask)
    padded = np.pad(source, (0, 2), constant_values=-1)
    read = np.where(mask, padded[i : i + rows, j : j + columns], -1)
    written = np.pad(target, (0, 2))
    np.copyto(written[k : k + rows, m : m + columns], read, where=mask)
    np.testing.assert_array_equal(done.results[0], read)
    np.testing.assert_array_equal(done.args[:2], [source, written[:-2, :-2]])
    assert not done.faults


def test_a_masked_load_that_leaves_the_buffer_is_a_fault():
    body = """%m = vector.constant_mask [3] : vector<4xi1>
      %v = vector.maskedload %s[%c2], %m, %p
        : memref<4xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>"""
    ones = np.ones(4, np.float32)
    fault, _ = only_fault(host("%s: memref<4xf32>, %p: vector<4xf32>", body), ones, ones)
    assert (fault.kind, fault.element) == ("out-of-bounds", (4,))


def test_a_large_vector_and_the_buffer_that_it_was_stored_to_do_not_change_each_other():
    memref, vector = "memref<1048576xf32>", "vector<1048576xf32>"
    body = f"""%t = memref.alloc() : {memref}
      %n = arith.negf %v : {vector}
      %nine = arith.constant 9.0 : f32
      memref.store %nine, %t[%c1] : {memref}
      vector.store %n, %t[%c0] : {memref}, {vector}
      %before = vector.load %t[%c0] : {memref}, {vector}
      memref.store %nine, %t[%c0] : {memref}
      %after = vector.load %t[%c0] : {memref}, {vector}
      return %n, %before, %after : {vector}, {vector}, {vector}"""
    done = run(host(f"%v: {vector}", body, ", ".join([vector] * 3)), np.ones(2**20, np.float32))
    assert [each[:2].tolist() for each in done.results] == [[-1, -1], [-1, -1], [9, -1]]
