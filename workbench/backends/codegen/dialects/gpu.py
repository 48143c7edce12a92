"""`gpu`. Host and device share one address space here: each launch copies what it is given."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from workbench.backends.codegen.dialects import memref
from workbench.backends.codegen.dialects.builtin import passed
from workbench.backends.codegen.dialects.func import attributions, inline
from workbench.backends.codegen.emit import (
    TRUE,
    Index,
    Scalar,
    binary,
    compare,
    integer,
    scalar,
    select,
)
from workbench.backends.codegen.flow import Variable, loop
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.geometry import geometry_of, has_bit, lowest_bits
from workbench.backends.codegen.moves import copy, element, stored
from workbench.backends.codegen.numbers import combine, convert
from workbench.backends.codegen.regions import run_region, types_of
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import StridedView, Tile, Unlowerable, as_tile, inside, splat
from workbench.ir.model import Op
from workbench.runs.entry import callee_of, own_signature
from workbench.runs.launch import launch_of


@lowers("gpu.block_id", "gpu.thread_id", "gpu.grid_dim", "gpu.block_dim", "gpu.global_id")
def along_axis(frame: Frame, op: Op) -> Scalar:
    position, axis = machine().position, "xyz".index(op.attributes["dimension"].word)
    geometry = position.geometry
    match op.name:
        case "gpu.block_id":
            return position.block_id[axis]
        case "gpu.thread_id":
            return position.thread_id[axis]
        case "gpu.global_id":
            return position.block_id[axis] * geometry.block[axis] + position.thread_id[axis]
    return scalar((geometry.grid if op.name == "gpu.grid_dim" else geometry.block)[axis])


@lowers("gpu.subgroup_id")
def subgroup_id(frame: Frame, op: Op) -> Scalar:
    return machine().position.subgroup


@lowers("gpu.lane_id")
def lane_id(frame: Frame, op: Op) -> Scalar:
    return machine().position.lane


@lowers("gpu.num_subgroups")
def num_subgroups(frame: Frame, op: Op) -> Scalar:
    return machine().position.geometry.subgroups


@lowers("gpu.subgroup_size")
def subgroup_size(frame: Frame, op: Op) -> Scalar:
    return integer(machine().position.geometry.launch.lanes)


@lowers("gpu.barrier", "nvvm.barrier0", writes=["memory"])
def barrier(frame: Frame, op: Op) -> None:
    machine().barrier()


def _with_token(op: Op, *results: Any) -> list[Any]:
    """Everything runs in order, so an async token says nothing."""
    return [*results, *[None] * (len(op.results) - len(results))]


@lowers("gpu.wait", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device")
def nothing(frame: Frame, op: Op, *_: Any) -> list[Any]:
    return _with_token(op)


@lowers("gpu.alloc")
def alloc(frame: Frame, op: Op, *_: Any) -> list[Any]:
    return _with_token(op, memref.allocate(op.results[0].type, frame.groups(op)[1]))


@lowers("gpu.dealloc", writes=["memory"])
def dealloc(frame: Frame, op: Op, *operands: Any) -> list[Any]:
    memref.dealloc(frame, op, operands[-1])
    return _with_token(op)


@lowers("gpu.memcpy", writes=["memory"])
def memcpy(frame: Frame, op: Op, *operands: Any) -> list[Any]:
    memref.copy_(frame, op, operands[-1], operands[-2])
    return _with_token(op)


@lowers("gpu.memset", writes=["memory"])
def memset(frame: Frame, op: Op, *operands: Any) -> list[Any]:
    copy(splat(operands[-1], operands[-2].shape), operands[-2])
    return _with_token(op)


def _launch(frame: Frame, op: Op, kernel: Op, body: Callable[[], Any]) -> list[Any]:
    groups = frame.groups(op)
    sizes = [convert(size, "i64") for (size,) in groups[1:7]]
    if any(groups[7:10]):
        raise Unlowerable("clusters are not supported")

    def start() -> None:
        machine().dynamic_shared = groups[10][0].known if groups[10] else 0
        body()

    request = frame.unit.request
    launch = launch_of(frame.unit.stage, kernel, level=request.level, lanes=request.lanes)
    machine().launch(geometry_of(launch, kernel, sizes[:3], sizes[3:]), start)
    return _with_token(op)


@lowers("gpu.launch_func", writes=["memory"])
def launch_func(frame: Frame, op: Op, *_: Any) -> list[Any]:
    kernel = callee_of(op)
    if kernel is None or not kernel.regions:
        raise Unlowerable("its kernel is already a binary")
    types = types_of(op.operand_groups()[11])
    arguments = passed(frame.groups(op)[11], types, own_signature(kernel).inputs)
    return _launch(frame, op, kernel, lambda: inline(frame.unit, kernel, arguments))


@lowers("gpu.launch", writes=["memory"])
def launch(frame: Frame, op: Op, *_: Any) -> list[Any]:
    def body() -> None:
        position, blocks = machine().position, op.regions[0]
        ids = [
            *position.block_id,
            *position.thread_id,
            *map(scalar, position.geometry.grid + position.geometry.block),
        ]
        run_region(frame, blocks, ids + attributions(op, types_of(blocks[0].arguments[12:])), [])

    return _launch(frame, op, op, body)


@lowers("gpu.dynamic_shared_memory")
def dynamic_shared_memory(frame: Frame, op: Op) -> StridedView:
    here = machine()
    if here.dynamic_shared is None:
        raise Unlowerable("the size of shared memory must be a constant")
    sizes = [here.dynamic_shared]
    return here.once(op.name, lambda: memref.allocate(op.results[0].type, sizes))


def of_lanes(value: Scalar | Tile) -> Tile:
    """The value as each lane of this subgroup has it, along a new first axis."""
    return _of_this_subgroup(machine().exchange(as_tile(value), machine().subgroup_barrier))


def _of_this_subgroup(every: Tile) -> Tile:
    position = machine().position
    if position.geometry.launch.level != "lane":
        raise Unlowerable(
            f"it needs lanes, and this is {position.geometry.launch.level}-level code"
        )
    first = position.instance - position.lane
    return every.moved([position.lanes_present, *every.shape[1:]], lambda p: [first + p[0], *p[1:]])


@contextmanager
def among(members: Scalar, value: Scalar | Tile) -> Iterator[Tile]:
    """As `of_lanes`, for the lanes that have a bit in `members`, and valid only inside."""
    here = machine()
    members &= here.position.every_lane
    every = _of_this_subgroup(here.offer(as_tile(value), among))
    here.subgroup_barrier(members)
    yield every
    here.subgroup_barrier(members)  # the next exchange may have other members


def from_lane(
    value: Scalar | Tile, lane: Scalar, valid: Scalar = TRUE, members: Index = -1
) -> Scalar | Tile:
    """`members` has a bit for each lane that takes part. The others keep their own value."""
    own, members = machine().position.lane, scalar(members)
    with among(members, value) as every:
        source = select(valid & compare("ult", lane, every.shape[0]), lane, own)
        source = select(has_bit(members, source) & has_bit(members, own), source, own)
        theirs = every.moved(every.shape[1:], lambda point: [source, *point])
        return stored(theirs) if isinstance(value, Tile) else element(theirs, ())


@lowers("gpu.shuffle")
def shuffle(frame: Frame, op: Op, value: Scalar | Tile, offset: Scalar, width: Scalar) -> list[Any]:
    lane, offset = machine().position.lane, convert(offset, "i64")
    mode = op.attributes["mode"].word
    source = (
        offset
        if mode == "idx"
        else binary({"xor": "xor", "up": "sub", "down": "add"}[mode], lane, offset)
    )
    width = convert(width, "i64")
    valid = inside([source, lane], [width, width])
    return [from_lane(value, source, valid, lowest_bits(width)), valid]


@lowers("gpu.rotate")
def rotate(frame: Frame, op: Op, value: Scalar | Tile) -> list[Any]:
    lane, width = machine().position.lane, op.attributes["width"]
    return [
        from_lane(value, (lane + op.attributes["offset"]) % width),
        compare("ult", lane, width),
    ]


@lowers("gpu.subgroup_broadcast")
def subgroup_broadcast(
    frame: Frame, op: Op, value: Scalar | Tile, lane: Scalar | None = None
) -> Any:
    return from_lane(value, integer(0) if lane is None else convert(lane, "i64"))


def _fold(
    value: Scalar | Tile,
    every: Tile,
    bounds: Sequence[Index],
    join: Callable[[Scalar, Scalar], Scalar],
) -> Scalar | Tile:
    first, stop, step = bounds

    def total(point: Sequence[Scalar]) -> Scalar:
        running = Variable.holding(every.at([first, *point]))
        with loop(first + step, stop, step) as member:
            running.set(join(running.get(), every.at([member, *point])))
        return running.get()

    totals = Tile(every.shape[1:], every.type, total, every.reads)
    return stored(totals) if isinstance(value, Tile) else element(totals, ())


@lowers("gpu.subgroup_reduce")
def subgroup_reduce(frame: Frame, op: Op, value: Scalar | Tile) -> Scalar | Tile:
    every, position = of_lanes(value), machine().position
    size = op.attributes.get("cluster_size") or position.geometry.launch.lanes
    stride = op.attributes.get("cluster_stride", 1)
    first = position.lane - position.lane // stride % size * stride
    stop = combine("minsi", first + size * stride, position.lanes_present)
    return _fold(
        value, every, (first, stop, stride), lambda a, b: combine(op.attributes["op"].word, a, b)
    )


@lowers("gpu.all_reduce", writes=["memory"])
def all_reduce(frame: Frame, op: Op, value: Scalar) -> Scalar | Tile:
    def join(left: Scalar, right: Scalar) -> Scalar:
        if "op" in op.attributes:
            return combine(op.attributes["op"].word, left, right)
        result: Scalar = run_region(frame, op.regions[0], [left, right], types_of(op.results))[0]
        return result

    here = machine()
    return _fold(
        value,
        here.exchange(as_tile(value), here.barrier),
        (0, here.position.geometry.instances, 1),
        join,
    )
