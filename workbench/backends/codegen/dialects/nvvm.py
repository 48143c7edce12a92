"""NVVM's ids and warp operations. Its `barrier0` is with `gpu`'s."""

from typing import Any

from workbench.backends.codegen.dialects.gpu import among, from_lane
from workbench.backends.codegen.emit import Scalar, binary, compare, scalar
from workbench.backends.codegen.flow import Variable, loop, when
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.geometry import has_bit
from workbench.backends.codegen.moves import element
from workbench.backends.codegen.numbers import combine, convert, neutral
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import Unlowerable
from workbench.ir.model import Op

_REGISTER = "nvvm.read.ptx.sreg"
_ALONG_AXES = ("tid", "ntid", "ctaid", "nctaid")
_EXTREMES = {"min": "minsi", "max": "maxsi", "umin": "minui", "umax": "maxui"}


@lowers(*(f"{_REGISTER}.{name}.{axis}" for name in _ALONG_AXES for axis in "xyz"))
def along_axis(frame: Frame, op: Op) -> Scalar:
    position, (name, axis) = machine().position, op.name.split(".")[-2:]
    ids = {
        "tid": position.thread_id,
        "ctaid": position.block_id,
        "ntid": position.geometry.block,
        "nctaid": position.geometry.grid,
    }
    return convert(scalar(ids[name]["xyz".index(axis)]), "i32")


@lowers(f"{_REGISTER}.laneid")
def lane_id(frame: Frame, op: Op) -> Scalar:
    return convert(machine().position.lane, "i32")


@lowers(f"{_REGISTER}.warpsize")
def warp_size(frame: Frame, op: Op) -> Scalar:
    return scalar(machine().position.geometry.launch.lanes, "i32")


@lowers("nvvm.bar.warp.sync", writes=["memory"])
def warp_barrier(frame: Frame, op: Op, members: Scalar) -> None:
    machine().subgroup_barrier(convert(members, "i64") & machine().position.every_lane)


@lowers("nvvm.shfl.sync")
def shuffle(
    frame: Frame, op: Op, members: Scalar, value: Scalar, offset: Scalar, limits: Scalar
) -> Any:
    """`limits` packs the bits that name a segment of the warp above the last lane of a segment."""
    lane, kind = machine().position.lane, op.attributes["kind"].word
    offset, limits = convert(offset, "i64") & 31, convert(limits, "i64")
    segment = binary("lshr", limits, 8) & 31
    first = lane & segment
    last = first | (limits & 31 & ~segment)
    if kind == "idx":
        source = first | (offset & ~segment)
    else:
        source = binary({"bfly": "xor", "up": "sub", "down": "add"}[kind], lane, offset)
    valid = compare("sge" if kind == "up" else "sle", source, last)
    taken = from_lane(value, source, valid, convert(members, "i64"))
    return (taken, valid) if op.results[0].type.text.startswith("!llvm.struct") else taken


def _reduced(kind: str, value: Scalar, members: Scalar) -> Scalar:
    members, total = convert(members, "i64"), Variable.holding(neutral(kind, value.type))
    with (
        among(members, value) as every,
        loop(0, every.shape[0]) as lane,
        when(has_bit(members, lane)),
    ):
        total.set(combine(kind, total.get(), element(every, [lane])))
    return total.get()


@lowers("nvvm.redux.sync")
def reduce(frame: Frame, op: Op, value: Scalar, members: Scalar) -> Scalar:
    word = op.attributes["kind"].word
    if word.startswith("f"):
        raise Unlowerable("only integers are supported")
    return _reduced(_EXTREMES.get(word, word), value, members)


@lowers("nvvm.vote.sync")
def vote(frame: Frame, op: Op, members: Scalar, holds: Scalar) -> Scalar:
    position = machine().position
    mine = binary("shl", convert(holds, "i64", signed=False), position.lane)
    yes, voters = _reduced("or", mine, members), convert(members, "i64") & position.every_lane
    some, every = compare("ne", yes, 0), compare("eq", yes, voters)
    outcomes = {"ballot": convert(yes, "i32"), "any": some, "all": every, "uni": every | ~some}
    return outcomes[op.attributes["kind"].word]
