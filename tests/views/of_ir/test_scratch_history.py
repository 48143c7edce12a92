import jax
import numpy as np
import pytest

import workbench as wb
from tests.benchmarks.diffusion import as_written
from tests.stablehlo_programs import Indexing, Kernel
from workbench.views.blocks import Table, Text, walk
from workbench.views.grid import Grid
from workbench.views.of_ir.scratch_history import ScratchHistoryView


def drawn(history, kind, **controls):
    return [
        block
        for block in walk(ScratchHistoryView(history).draw(**controls))
        if isinstance(block, kind)
    ]


def test_each_step_shows_its_last_writers_and_its_reads():
    history = wb.example("scratch-chain").last_writers()
    assert repr(history) == "scratch 0, tensor<8xf32>: 2 scatters, 1 read"
    assert history.writers().tolist() == [1, 0, 1, 2, 2, 0, 1, 0]
    assert history.writers(1).tolist() == [1, 0, 1, 0, 1, 0, 1, 0]
    (grid,), (table,) = drawn(history, Grid), drawn(history, Table)
    assert grid.values.tolist() == [1, -1, 1, 2, 2, -1, 1, -1]
    assert grid.marks[0].cells.tolist() == [1, 2, 4, 6]
    assert table.rows[0][-1] == "the input, scatter 1, scatter 2"
    assert not drawn(history, Grid, step=0)[0].marks
    with pytest.raises(wb.WorkbenchError, match="no step 3"):
        history.writers(3)


def test_a_dimension_that_is_written_alike_is_left_out():
    (grid,) = drawn(wb.load(as_written()).last_writers(), Grid, step=1)
    written = 250 + np.tensordot([25, 5, 1], np.indices((4, 4, 4)), 1).ravel()
    assert grid.values.shape == (15, 25)
    assert np.flatnonzero(grid.values == 1).tolist() == written.tolist()


def test_a_scatter_that_ends_the_chain_says_why():
    k = Kernel()
    k.returning(k.scatter(k.full((4,)), Indexing.points(4, [1, 1])))
    assert any(
        "position twice" in block.text for block in drawn(wb.load(k.text).last_writers(), Text)
    )


def test_a_scatter_that_is_not_tracked_is_named():
    def overwrite(x, whole):
        return x.at[:].set(whole).at[np.array([1, 2])].set(3.0)

    program = wb.load(jax.jit(overwrite).lower(*np.zeros((2, 4), np.float32)))
    first = next(op for op in program.module.walk() if op.name == "stablehlo.scatter")
    note = drawn(program.last_writers(), Text)[0]
    assert "not tracked: it has no indices" in note.text and note.go.line == first.line
    assert drawn(program.last_writers(), Grid)
