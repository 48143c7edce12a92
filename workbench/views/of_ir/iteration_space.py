"""Indexing maps as grids: which element each point of an iteration space touches. Masks too."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.explain.iteration import IndexedOp, IterationSpace, OperandIndexing
from workbench.running.dispatch import run_stage, with_arguments
from workbench.runs.request import RunRequest
from workbench.runs.result import Run
from workbench.views.base import View
from workbench.views.blocks import Column, Heading, Row, Slider, Text, ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.views.kit.viewport import is_inside
from workbench.wording import times

_MOST_POINTS = 4096
_UNKNOWN_SIZE = 4


def nests_block(
    space: IterationSpace, run: Callable[[], Run], iteration: int, points: dict[str, Any]
) -> ViewBlock:
    """`run` is called only if there is a mask to draw. `points` holds the cells clicked."""
    masks, slider = _masks(space.nests, run, iteration)
    blocks = [
        _nest(nest, f"point{index}", points.get(f"point{index}"), masks.get(index))
        for index, nest in enumerate(space.nests)
    ]
    are_transfers = all(nest.accesses[0].is_transfer for nest in space.nests)
    more = f"And {space.left_out} more ops; ask for one by its line."
    return Column(
        slider,
        Row(*blocks) if are_transfers else Column(*blocks),
        Text(more, tone="muted") if space.left_out else None,
    )


def _masks(
    nests: Sequence[IndexedOp], run: Callable[[], Run], iteration: int
) -> tuple[dict[int, Any], ViewBlock | None]:
    """What each nest's mask held, from running the program; and a slider over the tiles."""
    names = {i: f"{nest.mask.name}@{nest.op.line}" for i, nest in enumerate(nests) if nest.mask}
    if not names:
        return {}, None
    try:
        done = run()
        counts = {index: done.executions(name) for index, name in names.items()}
        most = max(counts.values())
        shown = min(iteration, most - 1) if iteration >= 0 else max(most + iteration, 0)
        # A mask made in an outer loop lasts for several runs of the op.
        masks = {
            index: np.asarray(done.value(name, iteration=shown * counts[index] // most))
            for index, name in names.items()
            if counts[index]
        }
    except WorkbenchError as error:
        return {}, Text(f"The masks are not drawn, since this does not run: {error}", tone="warn")
    caption = f"{shown + 1} of {most}"
    return masks, Slider("iteration", "Iteration", most, shown, caption) if most > 1 else None


def _nest(nest: IndexedOp, control: str, point: Sequence[int] | None, mask: Any) -> ViewBlock:
    sizes = _drawn_sizes(nest)
    is_whole = sizes == tuple(loop.size for loop in nest.loops)
    if point is not None and not is_inside(point, sizes):
        point = None
    off = _masked_off(nest, mask, sizes)
    maps = [
        _map_grid(nest, access, sizes, control, off) for access in nest.accesses if access.shape
    ]
    touched = [_operand_grid(a, sizes, point) for a in nest.accesses if point and a.shape]
    space = ", ".join(map(str, nest.loops)) or "One point"
    corner = "" if is_whole else f". Drawn: the first {times(sizes)}"
    return Column(
        Heading(nest.title),
        Text("; ".join([space, *nest.remarks]) + corner, tone="muted"),
        Row(*maps),
        Row(*touched) if touched else None,
    )


def _drawn_sizes(nest: IndexedOp) -> tuple[int, ...]:
    sizes = [_UNKNOWN_SIZE if loop.size is None else loop.size for loop in nest.loops]
    while np.prod(sizes, dtype=float) > _MOST_POINTS:
        longest = int(np.argmax(sizes))
        sizes[longest] = min(sizes[longest] // 2, 16)
    return tuple(sizes)


def _masked_off(nest: IndexedOp, mask: Any, sizes: tuple[int, ...]) -> Any:
    """A transfer's mask runs along the source's axes, in their order, and skips broadcasts."""
    if mask is None:
        return None
    axes = list(range(len(sizes)))
    if nest.accesses[0].is_transfer:
        axes = [int(each[1:]) for each in nest.accesses[0].subscripts if each != "0"]
    points = np.indices(sizes)
    return ~np.broadcast_to(mask[tuple(points[axis] for axis in axes[-mask.ndim :])], sizes)


def _map_grid(
    nest: IndexedOp, access: OperandIndexing, sizes: tuple[int, ...], control: str, off: Any
) -> Grid:
    indices = np.stack(access.indices(sizes), axis=-1).reshape(-1, len(access.shape))
    elements, which = np.unique(indices, axis=0, return_inverse=True)
    names = [",".join(map(str, element)) for element in elements]
    origin = ", from where the transfer starts" if access.is_transfer else ""
    return Grid(
        np.where(False if off is None else off, -1, which.reshape(sizes)),
        title=f"{access}, line {nest.op.line}" if access.is_transfer else str(access),
        axes=[loop.name + loop.remark for loop in nest.loops],
        legend=f"element{origin}",
        scale="categories",
        names=names,
        details=[f"{access.operand.name}[{name}]" for name in names],
        marks=[Mark(off, "masked off", "cross")] if off is not None and off.any() else [],
        link=control,
        name=control,
        height=300,
    )


def _operand_grid(
    access: OperandIndexing, sizes: tuple[int, ...], point: Sequence[int]
) -> ViewBlock:
    """The operand itself: how often each element is touched, and which one at that point."""
    indices = [index - min(index.min(), 0) for index in access.indices(sizes)]
    shape = [int(index.max()) + 1 for index in indices]
    if np.prod(shape, dtype=float) > _MOST_POINTS**2:
        return Text(f"{access.operand.name} is too sparse to draw.", tone="muted")
    uses = np.zeros(shape, np.int32)
    np.add.at(uses, tuple(indices), 1)
    element = tuple(int(index[tuple(point)]) for index in indices)
    return Grid(
        uses,
        title=f"{access.operand.name} at point {tuple(point)}",
        axes=list(access.subscripts),
        legend="points that touch it",
        limits=(0, 2 * int(uses.max())),
        marks=[Mark([int(np.ravel_multi_index(element, shape))], f"element {list(element)}")],
        height=240,
    )


class IterationSpaceView(View[IterationSpace]):
    shows = ("IterationSpace",)

    @cached_property
    def _run(self) -> Run:
        stage = self.subject.stage
        return run_stage(stage, with_arguments(stage, RunRequest()))

    def draw(self, iteration: int = -1, **points: Any) -> ViewBlock:
        """Masks are those of the last iteration at first, where tiles overhang."""
        return nests_block(self.subject, lambda: self._run, iteration, points)
