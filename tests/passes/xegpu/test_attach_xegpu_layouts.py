import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.layouts.generated import fitting_size
from tests.passes.xegpu.kernels import assert_gives, copy_kernel, lowered, numbers, remarks, shaped
from tests.support import CASES

DISTRIBUTE = "xegpu-wg-to-sg-distribute"
PARENT = "#xegpu.layout<sg_layout = [4, 2, 6, 1], sg_data = [1, 1, 1, 32]>"
TILE, COLUMNS, ROW = "vector<8x16xf32>", "vector<16x8xf32>", "vector<8xf32>"
LAYOUTS = {
    "even": "sg-layout=2,2",
    "round-robin": "sg-layout=2,2 sg-data=2,4 order=0,1",
    "shared": "sg-layout=16,2 sg-data=1,16",
    "rows": "sg-layout=2,1 sg-data=2,8",
    "lanes": "sg-layout=2,1 sg-data=4,16 inst-data=2,16 lane-layout=1,16 lane-data=1,1",
}


def distributed(program, layout, first="transfer-to-scatter"):
    trace = lowered(program, f"{first},attach-xegpu-layouts{{{layout}}},{DISTRIBUTE}")
    assert "sg_layout" in trace[-2].text
    assert "sg_layout" not in trace[-1].text
    return trace


@pytest.mark.parametrize("first", ["transfer-to-scatter", "convert-vector-to-xegpu"])
@pytest.mark.parametrize("cleanup", ["", ",cse", ",canonicalize,cse"])
def test_steps_carry_nested_slices_and_48_subgroups_agree(first, cleanup):
    layout = "sg-layout=4,2,6,1 sg-data=1,1,1,32"
    trace = distributed(wb.example("scattered-load"), layout, first + cleanup)
    steps = {
        op.results[0].type.shape[0]: op.attributes["layout_result_0"].text
        for op in trace[-2].module.walk()
        if op.name == "vector.step"
    }
    for size, (a, b, c) in {4: (3, 2, 1), 2: (3, 2, 0), 6: (3, 1, 0), 32: (2, 1, 0)}.items():
        assert (
            steps[size]
            == "#xegpu.slice<" * 3 + f"{PARENT}, dims = [{a}]>, dims = [{b}]>, dims = [{c}]>"
        )
    assert not trace[-2].diagnostics
    assert "-> vector<1x1x1x32xbf16>" in trace[-1].text
    source = np.random.default_rng(0).normal(size=(32, 2, 192)).astype(ml_dtypes.bfloat16)
    for stage in trace[-2:]:
        assert_gives(stage, (source, np.zeros_like(source)), 1, abs(source), grid=(1, 8, 1))


@pytest.mark.parametrize("seed", range(50))
def test_generated_layouts_on_generated_transfers_equal_numpy(seed):
    rng = np.random.default_rng(seed)
    rank = rng.integers(1, 4)
    grid, tile = rng.choice([1, 2, 3, 4], rank), rng.choice([1, 2, 3], rank)
    shape = tuple(fitting_size(rng, *pair) for pair in zip(grid, tile, strict=True))
    fields = {"sg-layout": grid, "sg-data": tile, "order": rng.permutation(rank)}
    if seed % 4 == 0:
        fields["inst-data"] = tile
    layout = " ".join(f"{name}={','.join(map(str, row))}" for name, row in fields.items())
    program, args, expected = copy_kernel(rng, shape, rng.choice(["f16", "f32", "i8", "index"]))
    first = rng.choice(["transfer-to-scatter", "transfer-to-scatter,cse"])
    assert_gives(distributed(program, layout, first)[-1], args, 1, expected)


@pytest.mark.parametrize("order", [(1, 2, 0), (2, 1, 0), (0, 2, 1)])
def test_a_transpose_under_a_broadcast(order):
    source = np.arange(96, dtype="f").reshape(2, 6, 8)
    shape = source.transpose(order).shape
    small, large = (f"vector<{shaped(sizes, 'f32')}>" for sizes in (shape, (2, *shape)))
    program = wb.load(f"""func.func @f(%in: memref<2x6x8xf32>, %out: memref<2x{shaped(shape, "f32")}>, %s: f32) {{
      %z = arith.constant 0 : index
      %a = vector.transfer_read %in[%z, %z, %z], %s : memref<2x6x8xf32>, vector<2x6x8xf32>
      %t = vector.transpose %a, {list(order)} : vector<2x6x8xf32> to {small}
      %b = vector.broadcast %t : {small} to {large}
      vector.transfer_write %b, %out[%z, %z, %z, %z] : {large}, memref<2x{shaped(shape, "f32")}>
      return }}""")
    expected = np.stack([source.transpose(order)] * 2)
    stage = distributed(program, "sg-layout=1,2,1,1")[-1]
    assert_gives(stage, (source, -expected, 0.0), 1, expected)


def kernel(body):
    """`%a` is a tile of the first argument; the body's `%r` goes to the second."""
    return wb.load(f"""gpu.module @m {{ gpu.func @k(%in: memref<16x16xf32>, %out: memref<8x16xf32>, %n: index, %s: f32) kernel {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %two = arith.constant 2.0 : f32
      %a = vector.transfer_read %in[%c0, %c0], %s {{in_bounds = [true, true]}} : memref<16x16xf32>, {TILE}
      {body}
      vector.transfer_write %r, %out[%c0, %c0] {{in_bounds = [true, true]}} : {TILE}, memref<8x16xf32>
      gpu.return }} }}""")


def read(name, at, type_=TILE, source="%in"):
    whole = "memref<16x16xf32>" if source == "%in" else "memref<8x16xf32>"
    bounds = ", ".join(["true"] * type_.count("x"))
    return f"{name} = vector.transfer_read {source}[{at}], %s {{in_bounds = [{bounds}]}} : {whole}, {type_}\n"


BODIES = {
    "scalars": (
        f"""%x = vector.broadcast %s : f32 to {TILE}
            %y = vector.broadcast %two : f32 to {TILE}
            %f = vector.fma %a, %x, %y : {TILE}
            %b = arith.cmpi ugt, %n, %c0 : index
            %r = arith.select %b, %f, %a : {TILE}""",
        lambda m, out: m[:8] * 5 + 2,
    ),
    "bias": (
        read("%b", "%n, %c0", "vector<16xf32>")
        + f"%x = vector.broadcast %b : vector<16xf32> to {TILE}\n%r = arith.addf %a, %x : {TILE}",
        lambda m, out: m[:8] + m[3],
    ),
    "column": (
        read("%b", "%c0, %n", "vector<8x1xf32>")
        + f"%x = vector.broadcast %b : vector<8x1xf32> to {TILE}\n%r = arith.addf %a, %x : {TILE}",
        lambda m, out: m[:8] + m[:8, 3:4],
    ),
    "transpose": (
        read("%b", "%c0, %n", "vector<16x8xf32>")
        + f"%r = vector.transpose %b, [1, 0] : vector<16x8xf32> to {TILE}",
        lambda m, out: m[:, 3:11].T,
    ),
    "loops": (
        f"""%r, %unused = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %a, %k = %c0) -> ({TILE}, index) {{
              {read("%b", "%i, %c0")}
              %later = arith.cmpi ugt, %k, %c0 : index
              %next = scf.if %later -> {TILE} {{
                %t = arith.addf %sum, %b : {TILE}
                scf.yield %t : {TILE}
              }} else {{ scf.yield %sum : {TILE} }}
              %l = arith.addi %k, %c1 : index
              scf.yield %next, %l : {TILE}, index }}""",
        lambda m, out: m[:8] + m[1:9] + m[2:10],
    ),
    "nested loops, then a transpose": (
        read("%b", "%c0, %c0", COLUMNS)
        + f"""%outer = scf.for %i = %c0 to %n step %c1 iter_args(%x = %b) -> {COLUMNS} {{
              %inner = scf.for %j = %c0 to %n step %c1 iter_args(%y = %x) -> {COLUMNS} {{
                %t = arith.addf %y, %b : {COLUMNS}
                scf.yield %t : {COLUMNS} }}
              scf.yield %inner : {COLUMNS} }}
            %r = vector.transpose %outer, [1, 0] : {COLUMNS} to {TILE}""",
        lambda m, out: 10 * m[:, :8].T,
    ),
    "row sums": (
        f"""%z = arith.constant dense<1.0> : {ROW}
            %sum = vector.multi_reduction <add>, %a, %z [1] : {TILE} to {ROW}
            %thin = vector.shape_cast %sum : {ROW} to vector<8x1xf32>
            %x = vector.broadcast %thin : vector<8x1xf32> to {TILE}
            %r = arith.subf %a, %x : {TILE}""",
        lambda m, out: m[:8] - m[:8].sum(1, keepdims=True) - 1,
    ),
    "reshape": (
        read("%b", "%c0, %c0", "vector<16x8xf32>")
        + f"%r = vector.shape_cast %b : vector<16x8xf32> to {TILE}",
        lambda m, out: m[:, :8].reshape(8, 16),
    ),
    "in place": (
        read("%b", "%c0, %c0", source="%out") + f"%r = arith.addf %a, %b : {TILE}",
        lambda m, out: m[:8] + out,
    ),
    "beside linalg": (
        "linalg.add ins(%out, %out : memref<8x16xf32>, memref<8x16xf32>) outs(%out : memref<8x16xf32>)\n"
        + read("%r", "%c0, %c0", source="%out"),
        lambda m, out: 2 * out,
    ),
    "scratch": (
        f"""%scratch = memref.alloca() : memref<9x16xf32>
            vector.transfer_write %a, %scratch[%c1, %c0] : {TILE}, memref<9x16xf32>
            vector.transfer_write %a, %scratch[%c0, %c0] : {TILE}, memref<9x16xf32>
            %r = vector.transfer_read %scratch[%c1, %c0], %s : memref<9x16xf32>, {TILE}""",
        lambda m, out: np.vstack([m[1:8], m[7]]),
    ),
    "through a cast": (
        f"""%any = memref.cast %in : memref<16x16xf32> to memref<?x16xf32>
            vector.transfer_write %a, %any[%n, %c0] : {TILE}, memref<?x16xf32>
            {read("%r", "%c1, %c0")}""",
        lambda m, out: np.vstack([m[1:3], m[:6]]),
    ),
    "through memory": (
        f"vector.transfer_write %a, %in[%n, %c0] {{in_bounds = [true, true]}} : {TILE}, memref<16x16xf32>\n"
        + read("%r", "%c1, %c0"),
        lambda m, out: np.vstack([m[1:3], m[:6]]),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", BODIES)
def test_computations_stay_right(name, layout):
    body, expected = BODIES[name]
    rng = np.random.default_rng(0)
    source, target = numbers(rng, (16, 16), "f32"), numbers(rng, (8, 16), "f32")
    stage = distributed(kernel(body), LAYOUTS[layout])[-1]
    assert_gives(stage, (source, target, 3, 5.0), 1, expected(source, target))


@pytest.mark.parametrize(
    ("name", "layout", "said"),
    [
        ("in place", "even", ""),
        ("loops", "even", ""),
        ("transpose", "even", ""),
        ("row sums", "lanes", ""),
        ("row sums", "even", "it reduces across subgroups"),
        ("in place", "shared", "follows a new barrier"),
        ("through memory", "even", "follows a new barrier"),
        ("bias", "round-robin", "split into its 4 rounds"),
    ],
)
def test_it_remarks_on_what_it_adds_and_on_nothing_else(name, layout, said):
    stage = distributed(kernel(BODIES[name][0]), LAYOUTS[layout])[-2]
    assert said in remarks(stage) if said else not stage.diagnostics


@pytest.mark.parametrize("layout", ["sg-layout=2,2", "sg-layout=2,1 sg-data=8,16 inst-data=8,16"])
def test_block_loads_and_dpas(layout):
    program = wb.load("""gpu.module @m [#xevm.target<chip = "pvc">] {
      gpu.func @k(%a: memref<40x32xf16>, %b: memref<32x32xf16>, %c: memref<32x32xf32>, %i: index) kernel {
        %z = arith.constant 0 : index
        %p = arith.constant 0.0 : f16
        %q = arith.constant 0.0 : f32
        %x = vector.transfer_read %a[%i, %z], %p : memref<40x32xf16>, vector<32x32xf16>
        %y = vector.transfer_read %b[%z, %z], %p : memref<32x32xf16>, vector<32x32xf16>
        %w = vector.transfer_read %c[%z, %z], %q : memref<32x32xf32>, vector<32x32xf32>
        %r = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
          iterator_types = ["parallel", "parallel", "reduction"]} %x, %y, %w : vector<32x32xf16>, vector<32x32xf16> into vector<32x32xf32>
        vector.transfer_write %r, %c[%z, %z] : vector<32x32xf32>, memref<32x32xf32>
        gpu.return } }""")
    rng = np.random.default_rng(0)
    a, b = (numbers(rng, (rows, 32), "f16", 4) for rows in (40, 32))
    c = numbers(rng, (32, 32), "f32")
    stage = distributed(program, layout, "convert-vector-to-xegpu")[-1]
    assert "private" not in remarks(stage)
    assert "-> vector<32x32xf32>" not in stage.text
    assert_gives(stage, (a, b, c, 5), 2, a[5:37] @ b + c)


@pytest.mark.parametrize(
    "outlined", ["", "gpu-launch-sink-index-computations,gpu-kernel-outlining,"]
)
def test_a_launch_grows_to_the_layout_and_prints_once(outlined):
    program = wb.load(f"""func.func @main(%in: memref<8x16xf32>, %out: memref<8x16xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %s = arith.constant 0.0 : f32
      %two = arith.constant dense<2.0> : {TILE}
      gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %u, %v) in (%bx = %c1, %by = %c1, %bz = %c1) {{
        %a = vector.transfer_read %in[%c0, %c0], %s : memref<8x16xf32>, {TILE}
        %r = arith.mulf %a, %two : {TILE}
        vector.transfer_write %r, %out[%c0, %c0] : {TILE}, memref<8x16xf32>
        gpu.printf "done"
        gpu.terminator
      }}
      return }}""")
    source = np.arange(128, dtype="f").reshape(8, 16)
    stage = distributed(program, LAYOUTS["round-robin"], outlined + "transfer-to-scatter")[-1]
    assert_gives(stage, (source, source), 1, 2 * source)
    assert stage.run(source, source).output == "done"


def test_a_kernel_that_divides_its_work_by_thread_is_left_alone():
    program = kernel("%t = gpu.thread_id x\n" + read("%r", "%t, %c0"))
    stage = lowered(program, "transfer-to-scatter,attach-xegpu-layouts{sg-layout=2,2}")[2]
    assert not stage.changed
    assert "by thread id" in remarks(stage)


def test_old_layouts_give_way():
    program = wb.load(CASES / "failing" / "wg-reduce-across-subgroups.mlir")
    trace = distributed(program, "sg-layout=2,4", "cse")
    assert "sg_layout = [2, 1]" not in trace[-2].text
    source = np.arange(16, dtype="f").reshape(4, 4)
    assert_gives(trace[-1], (source, np.zeros(4, "f")), 1, source.sum(0) + 1)


def test_a_splat_under_round_robin_is_no_longer_miscompiled():
    program = wb.load(CASES / "wrong" / "wg-splat-round-robin.mlir")
    stage = distributed(program, "sg-layout=2 sg-data=2", "cse")[-1]
    assert_gives(stage, (np.arange(32, dtype="f"), np.full(8, -1, "f")), 1, np.arange(8))


def test_a_descriptor_carries_the_layout_in_its_type():
    pipeline = "transfer-to-scatter{descriptors=true},attach-xegpu-layouts{sg-layout=4,2,6,1}"
    stage = lowered(wb.example("scattered-load"), pipeline)[2]
    assert f"#xegpu.scatter_tdesc_attr<>, {PARENT}>" in stage.text
    assert "wg-to-sg cannot distribute" in remarks(stage)


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        ("", "needs a layout"),
        ("{sg-data=1,1,1,32}", "at least one of"),
        ("{sg-layout=4,2}", "rank 2 and the shape 4"),
        ("{sg-layout=4,2,4,1 sg-data=1,1,1,32}", "along axis 2"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused(layout, reason):
    trace = wb.example("scattered-load").lower(f"transfer-to-scatter,attach-xegpu-layouts{layout}")
    assert reason in trace.failure.message
    assert len(trace) == 2


def test_without_an_access_it_says_what_to_run_first():
    stage = lowered(wb.example("scattered-load"), "attach-xegpu-layouts{sg-layout=4,2,6,1}")[1]
    assert not stage.changed
    assert "run transfer-to-scatter first" in remarks(stage)
