"""The scratch passes: what each rewrites, what it leaves, and that no answer changes."""

import numpy as np
import pytest

import workbench as wb
from tests.stablehlo_programs import Indexing, Kernel, count, random_chain

FORWARD = "gather-scatter-constant-forward"
TO_GATHER = "scatter-chain-constant-to-gather"
SKIP = "gather-skip-disjoint-scatter"
OURS = "forward-scratch"
ALL = ["fold-constant-indices", FORWARD, TO_GATHER, SKIP, OURS]


def points(*positions, size=8):
    return Indexing.points(size, positions)


def rewritten(kernel, pipeline, *returned):
    trace = wb.load(kernel.returning(*returned).text).lower(pipeline)
    assert trace.failure is None
    kernel.assert_runs(trace[-1])
    return trace[-1]


def said(program):
    return "\n".join(each.message for each in program.diagnostics)


def counts(program, *names):
    return tuple(count(program, name) for name in names)


def test_a_permutation_reads_the_update():
    k = Kernel()
    result = rewritten(
        k, FORWARD, k.gather(k.scatter(k.argument((8,)), points(1, 3, 5, 7)), points(5, 1, 7, 3))
    )
    (gather,) = (op for op in result.module.walk() if op.name == "stablehlo.gather")
    assert gather.operands[0].name == "%arg1"
    assert counts(result, "scatter", "select") == (0, 0)


def test_unwritten_positions_come_from_the_input():
    k = Kernel()
    result = rewritten(
        k, FORWARD, k.gather(k.scatter(k.argument((8,)), points(1, 3)), points(3, 0, 1, 6))
    )
    assert counts(result, "scatter", "gather", "select") == (0, 2, 1)


@pytest.mark.parametrize("name", [FORWARD, OURS])
def test_the_last_of_two_writes_wins(name):
    k = Kernel()
    chain = k.scatter(k.scatter(k.full((8,)), points(0, 1, 2)), points(2, 3))
    assert count(rewritten(k, name, k.gather(chain, points(2, 3, 1, 0))), "scatter") == 0


@pytest.mark.parametrize("name", [TO_GATHER, OURS])
def test_a_chain_that_is_read_whole(name):
    k = Kernel()
    chain = k.scatter(k.scatter(k.full((8,), 7.0), points(6, 1, 2)), points(2, 4))
    assert count(rewritten(k, name, k.negate(chain)), "scatter") == 0


def test_a_lone_scatter_goes_only_if_it_writes_into_a_constant():
    k = Kernel()
    assert count(rewritten(k, TO_GATHER, k.scatter(k.full((8,)), points(5, 1))), "scatter") == 0
    for name in (TO_GATHER, OURS):
        k = Kernel()
        result = rewritten(k, name, k.scatter(k.argument((100,)), points(5, 1, 7, 9, size=100)))
        assert not result.changed
        assert "in place" in said(result)


@pytest.mark.parametrize("name", [FORWARD, TO_GATHER, OURS])
@pytest.mark.parametrize(
    ("at", "combiner", "reason"),
    [
        (points(1, 2, 1), None, "writes a position twice"),
        (points(1, 2), "add", "combines each update"),
        (
            Indexing((8,), np.array([[0], [7]]), [0], [], [2], [1], vector_dim=1),
            None,
            "partly out of range",
        ),
    ],
)
def test_what_ends_a_chain(name, at, combiner, reason):
    k = Kernel()
    ended = k.scatter(k.full((8,)), at, None, combiner)
    result = rewritten(k, name, k.gather(ended, points(1, 7)), ended)
    assert not result.changed
    assert reason in said(result)


def test_the_chain_goes_on_above_a_scatter_that_ends_it():
    k = Kernel()
    chain = k.scatter(k.scatter(k.scatter(k.full((8,)), points(0, 5)), points(1, 1)), points(2, 3))
    assert count(rewritten(k, FORWARD, k.gather(chain, points(3, 1, 5, 2))), "scatter") == 2


def test_indices_that_are_not_constant_end_the_chain():
    k = Kernel()
    k.returning(
        k.gather(k.scatter(k.scatter(k.full((8,)), points(4, 5)), points(1, 2, 3)), points(1, 4))
    )
    text = k.text.replace("stablehlo.constant dense<[[4], [5]]>", "stablehlo.negate %at").replace(
        "@main(", "@main(%at: tensor<2x1xi32>, "
    )
    result = wb.load(text).lower(FORWARD)[1]
    assert count(result, "scatter") == 1
    assert "not constant" in said(result)
    np.testing.assert_array_equal(result.run([[-4], [-5]], *k.args).results[0], k.expected[0])


def test_dropped_writes_are_no_duplicates_and_reads_clamp():
    k = Kernel()
    read = k.gather(k.scatter(k.full((8,)), points(9, 7, 9, -1, 0)), points(-3, 20, 4))
    assert count(rewritten(k, FORWARD, read), "scatter") == 0


def test_nan_in_a_source_that_is_not_chosen_stays_out():
    k = Kernel()
    scratch = k.argument((8,))
    k.args[0][[0, 1]] = np.nan, np.inf
    rewritten(k, FORWARD, k.gather(k.scatter(scratch, points(0, 1)), points(0, 1, 2)))


def test_a_gather_skips_the_scatters_that_it_does_not_read():
    k = Kernel()
    first = k.scatter(k.argument((8,)), points(0, 7))
    top = k.scatter(k.scatter(first, points(2, 2), None, "add"), points(3, 4))
    result = rewritten(
        k,
        SKIP,
        k.gather(top, points(1, 5)),
        k.gather(top, points(1, 9)),
        k.gather(top, points(4)),
        top,
    )
    sources = [op.operands[0].name for op in result.module.walk() if op.name == "stablehlo.gather"]
    scatters = [op.results[0].name for op in result.module.walk() if op.name == "stablehlo.scatter"]
    assert sources == ["%arg0", scatters[0], scatters[2]]


_GRID = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "table",
    [
        _GRID,
        _GRID.T,
        _GRID.ravel()[3:20:4],
        _GRID[:, ::-1, 1],
        _GRID.reshape(4, 6).T[1:],
        np.broadcast_to(_GRID[:, :1], (2, 5, 4)),
    ],
    ids=["same", "transposed", "strided", "reversed", "regrouped", "repeated"],
)
def test_a_regular_read_needs_no_gather(table):
    k = Kernel()
    written = k.scatter(k.full((5, 60)), Indexing.columns((5, 60), 2 * _GRID + 7))
    result = rewritten(k, OURS, k.gather(written, Indexing.columns((5, 60), 2 * table + 7)))
    assert counts(result, "scatter", "gather", "select") == (0, 0, 0)


def test_several_sources_take_one_small_gather_and_no_mask():
    k, order = Kernel(), np.random.default_rng(0).permutation(24)
    scratch = k.argument((32, 30))
    for part in order.reshape(3, 8):
        at = Indexing.columns((32, 30), part)
        scratch = k.scatter(scratch, at, k.negate(k.argument(at.shape)))
    repeated = np.broadcast_to(np.arange(24)[:, None], (24, 5))
    result = rewritten(k, OURS, k.gather(scratch, Indexing.columns((32, 30), repeated)))
    assert counts(result, "scatter", "select") == (0, 0)
    assert [
        op.results[0].type.shape for op in result.module.walk() if op.name == "stablehlo.gather"
    ] == [(32, 24, 1)]


@pytest.mark.parametrize(("reads", "stays"), [(2, False), (16, True)])
def test_updates_that_are_read_many_times_over_stay_in_the_scratch(reads, stays):
    k, random = Kernel(), np.random.default_rng(0)
    scratch = k.full((256, 24))
    for part in random.permutation(24).reshape(2, 12):
        at = Indexing.columns((256, 24), part)
        scratch = k.scatter(scratch, at, k.negate(k.argument(at.shape)))
    gathers = [
        k.gather(scratch, Indexing.columns((256, 24), random.permutation(24))) for _ in range(reads)
    ]
    result = rewritten(k, OURS, *gathers)
    assert (count(result, "scatter"), "would copy more" in said(result)) == (2 * stays, stays)


@pytest.mark.parametrize("seed", range(40))
def test_no_pass_changes_the_answer_of_a_generated_chain(seed):
    kernel = random_chain(seed, portable=seed % 2)
    program = wb.load(kernel.text)
    for name in ALL[1:]:
        kernel.assert_runs(program.lower(name)[1])
    together = program.lower(ALL * 3)
    kernel.assert_runs(together[-1])
    assert len(together) == 16
    assert not any(stage.changed for stage in list(together)[11:])


@pytest.mark.parametrize("seed", range(100, 110))
def test_nor_on_xla(seed):
    kernel = random_chain(seed)
    program = wb.load(kernel.text)
    for stage in (program, program.lower([SKIP, FORWARD, TO_GATHER])[-1], program.lower(OURS)[1]):
        kernel.assert_runs(stage, "cpu")


@pytest.mark.parametrize("name", [FORWARD, TO_GATHER, OURS])
@pytest.mark.parametrize(
    ("element", "fill"),
    [
        ("bf16", "-0.0"),
        ("i1", "true"),
        ("ui8", "200"),
        ("i4", "-3"),
        ("complex<f32>", "(1.0, -2.0)"),
        ("f8E4M3FN", "1.5"),
    ],
)
def test_any_element_type(name, element, fill):
    k = Kernel()
    chain = k.scatter(k.scatter(k.full((8,), 7.0), points(6, 1, 2)), points(2, 4))
    k.returning(chain if name == TO_GATHER else k.gather(chain, points(4, 0, 6, 2)))
    trace = wb.load(k.text.replace("f32", element).replace("7.0", fill)).lower(f"func.func({name})")
    assert count(trace[1], "scatter") == 0
    assert trace[0].run().results[0].tobytes() == trace[1].run().results[0].tobytes()


@pytest.mark.parametrize("name", [FORWARD, OURS])
def test_each_result_of_a_scatter_is_judged_by_itself_and_reads_may_lie_in_a_region(name):
    gather = '"stablehlo.gather"({}, %at) <{{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}}> : (T, tensor<3xi32>) -> T'
    text = f"""func.func @main(%a: T, %b: T, %c: T, %go: tensor<i1>) -> (T, T) {{
      %at = stablehlo.constant dense<[2, 0, 1]> : tensor<3xi32>
      %s:2 = "stablehlo.scatter"(%a, %a, %at, %b, %c) <{{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}> ({{
      ^bb0(%p: tensor<f32>, %q: tensor<f32>, %u: tensor<f32>, %v: tensor<f32>):
        stablehlo.return %v, %v : tensor<f32>, tensor<f32>
      }}) : (T, T, tensor<3xi32>, T, T) -> (T, T)
      %first = {gather.format("%s#0")}
      %second = "stablehlo.if"(%go) ({{ %g = {gather.format("%s#1")}
        stablehlo.return %g : T }}, {{ stablehlo.return %a : T }}) : (tensor<i1>) -> T
      return %first, %second : T, T
    }}""".replace("T", "tensor<3xf32>")
    result = wb.load(text).lower(name)[1]
    assert count(result, "gather") == 1
    assert [x.tolist() for x in result.run([0, 0, 0], [1, 2, 3], [4, 5, 6], True).results] == [
        [4, 5, 6]
    ] * 2


def test_many_rows_that_are_read_side_by_side_do_not_lie_a_power_of_two_apart():
    k, at = Kernel(), Indexing.columns((256, 12), np.arange(12))
    scratch = k.scatter(k.full((256, 12)), at, k.negate(k.argument(at.shape)))
    reads = [
        k.gather(scratch, Indexing.columns((256, 12), [[i] * 3, [11 - i] * 3])) for i in range(6)
    ]
    result = rewritten(k, OURS, *reads)
    rows = {
        op.operands[0].type.shape[1] for op in result.module.walk() if op.name == "stablehlo.gather"
    }
    assert rows == {272}
