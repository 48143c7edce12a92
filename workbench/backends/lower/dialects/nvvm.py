"""NVVM's ids and warp operations. Its `barrier0` is with `gpu`'s."""

from typing import Any

from workbench.backends.launcher.cuda import UNSUPPORTED
from workbench.backends.lower.code import Scalar, binary, compare, scalar
from workbench.backends.lower.dialects.gpu import from_lane
from workbench.backends.lower.frame import Frame, lowers
from workbench.backends.lower.machine import DIVERGENT_LANES, machine
from workbench.backends.lower.numbers import convert
from workbench.ir.model import Op

_REGISTER = "nvvm.read.ptx.sreg"
_ALONG_AXES = ("tid", "ntid", "ctaid", "nctaid")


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


def _refuse_part_of_a_warp(members: Scalar) -> None:
    """All lanes take part in an exchange here, so waiting for only some would never end."""
    present = binary("shl", 1, machine().position.lanes_present) - 1
    is_partial = compare("ne", convert(members, "i64") & present, present)
    machine().fail_if(is_partial, UNSUPPORTED, DIVERGENT_LANES)


@lowers("nvvm.bar.warp.sync", writes=["memory"])
def warp_barrier(frame: Frame, op: Op, members: Scalar) -> None:
    _refuse_part_of_a_warp(members)
    machine().subgroup_barrier()


@lowers("nvvm.shfl.sync")
def shuffle(
    frame: Frame, op: Op, members: Scalar, value: Scalar, offset: Scalar, limits: Scalar
) -> Any:
    """`limits` packs the bits that name a segment of the warp above the last lane of a segment."""
    _refuse_part_of_a_warp(members)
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
    taken = from_lane(value, source, valid)
    return (taken, valid) if op.results[0].type.text.startswith("!llvm.struct") else taken
