import numpy as np
import pytest

from tests.interpreter.kernels import kernel, run

BUFFER = "memref<3x4xindex>"
STORE = f"memref.store %t, %m[%b, %t] : {BUFFER}\n"


def load(index):
    return f"%v = memref.load %m[%b, {index}] : {BUFFER}\n"


def step(what, name):
    return f"xegpu.nbarrier_{what} %{name} : !xegpu.nbarrier\n"


def meet(name):
    return step("arrive", name) + step("wait", name)


def only(subgroup, body):
    return f"scf.if %is{subgroup} {{ {body} }}\n"


def faults_of(body):
    """Four subgroups. %all is for all of them, %pair for neighbours, and %x and %y for any two."""
    start = "%half = arith.divui %t, %c2 : index\n%mate = arith.xori %t, %c1 : index\n"
    start += "".join(f"%is{n} = arith.cmpi eq, %t, %c{n} : index\n" for n in range(4))
    start += "".join(f"%i{n} = arith.constant {n} : i8\n" for n in range(2, 6))
    start += "%own = arith.index_cast %half : index to i8\n"
    for name, number, count in (
        ("all", "i3", 4),
        ("pair", "own", 2),
        ("x", "i4", 2),
        ("y", "i5", 2),
    ):
        start += f"%{name} = xegpu.init_nbarrier %{number}, %i{count} : i8, i8 -> !xegpu.nbarrier\n"
    text = kernel(f"%m: {BUFFER}", start + body, "attributes {VectorComputeFunctionINTEL}")
    done = run(text, np.full((3, 4), 9), grid=(3, 1, 1), block=(4, 1, 1))
    return [fault.kind for fault in done.faults]


RELAY = STORE + only(0, step("arrive", "x")) + only(1, meet("x") + step("arrive", "y"))
CASES = {
    "stored before the arrival": (STORE + meet("all") + load("%c3"), []),
    "stored after it": (
        step("arrive", "all") + STORE + step("wait", "all") + load("%c3"),
        ["race"],
    ),
    "loaded before the wait": (STORE + step("arrive", "all") + load("%c3"), ["race"]),
    "loaded after the arrival": (
        step("arrive", "all") + load("%c3") + step("wait", "all") + STORE,
        ["race"],
    ),
    "within a pair": (STORE + meet("pair") + load("%mate"), []),
    "across pairs": (STORE + meet("pair") + load("%c3"), ["race"]),
    "relayed": (RELAY + only(2, meet("y") + load("%c0")), []),
    "not relayed": (RELAY + only(2, meet("y") + load("%c3")), ["race"]),
    "by one that only arrives": (RELAY + only(0, load("%c1")), ["race"]),
}


@pytest.mark.parametrize("case", CASES)
def test_it_orders_only_what_came_before_the_arrival_and_only_for_those_who_wait(case):
    body, wanted = CASES[case]
    assert faults_of(body) == wanted


@pytest.mark.parametrize(("count", "wanted"), [(4, []), (8, ["barrier-divergence"])])
def test_workgroup_level_code_arrives_for_all_its_subgroups(count, wanted):
    tile = "!xegpu.tensor_desc<64xf32, #xegpu.layout<sg_layout = [4], sg_data = [16]>>"
    body = f"""%d = xegpu.create_nd_tdesc %m : memref<64xf32> -> {tile}
      %count = arith.constant {count} : i8
      %n = xegpu.init_nbarrier %count, %count : i8, i8 -> !xegpu.nbarrier
      {meet("n")}"""
    done = run(kernel("%m: memref<64xf32>", body), np.ones(64, np.float32))
    assert [fault.kind for fault in done.faults] == wanted
