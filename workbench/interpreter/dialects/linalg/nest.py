"""Runs the loop nest of a structured op: its parallel loops at once, and the others in order.

Here a value's own axes come first and those of the batch last, as the body's ops need them.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.linalg.maps import Shape, dims_of, over_loops, padded, span_of
from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.definitions import Region
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.linalg_reductions import Reduction
from workbench.interpreter.fast.linalg_steps import Points, is_plain, set_indices
from workbench.interpreter.fast.linalg_sums import Sums
from workbench.interpreter.memory.place import count_along
from workbench.interpreter.numeric.values import mark_undefined, split
from workbench.ir.affine import AffineMap
from workbench.ir.model import Op
from workbench.ir.types import dtype_of
from workbench.wording import times

Point = tuple[int, ...]


class Nest:
    def __init__(self, op: Site, maps: Sequence[AffineMap]) -> None:
        body = op.ir.regions[0][0]
        inside = list(op.ir.walk())[1:]
        used = {value for each in inside for value in each.operands}
        self.op, self.maps, self.rank = op, maps, maps[0].dims
        self.inputs = len(maps) - len(body.ops[-1].operands)
        self.reads = [argument in used for argument in body.arguments]
        self.dims = [dims_of(map_) for map_ in maps]
        self.permutes = [
            len(set(dims)) == len(map_.results) for dims, map_ in zip(self.dims, maps, strict=True)
        ]
        self.has_indices = any(each.name == "linalg.index" for each in inside)
        outputs = [set(dims) for dims in self.dims[self.inputs :]]
        self.in_order = not outputs or any(map(partial(_changes_state, op), inside))
        self.parallel = [] if self.in_order else sorted(set.intersection(*outputs))
        self.is_plain = not self.in_order and is_plain(op)

    @cached_property
    def _reductions(self) -> tuple[Reduction | None, Reduction | None]:
        """With the terms as they are written, and regrouped if that is another way."""
        sums = Sums(self.op.ir.regions[0][0], self.inputs)
        exact, loose = (sums.as_written(), sums.regrouped()) if self.is_plain else (None, None)
        return (
            Reduction(self.op, exact) if exact else None,
            Reduction(self.op, loose) if loose and loose != exact else None,
        )

    def loop_sizes(self, shapes: Sequence[Shape]) -> list[int]:
        """Each comes from the first operand that has it."""
        known: dict[int, int] = {}
        for map_, shape in zip(self.maps, shapes, strict=True):
            for result, size in zip(map_.results, shape, strict=True):
                if result.kind == "dim":
                    known.setdefault(result.value, size)
        sizes = [known[dim] for dim in range(self.rank)]
        for position, shape in enumerate(shapes if all(sizes) else ()):
            spans = [span_of(result, sizes) for result in self.maps[position].results]
            if any(low < 0 or high >= n for (low, high), n in zip(spans, shape, strict=True)):
                element = tuple(low if low < 0 else high for low, high in spans)
                name = self.op.ir.operands[position].name
                verb = "reads" if position < self.inputs else "writes"
                text = f"{verb} element {list(element)} of {name}, which has {times(shape)}"
                self.op.fault("out-of-bounds", text, element=element)
            self._note_excess(position, shape, sizes)
        return sizes

    def _note_excess(self, position: int, shape: Shape, sizes: Shape) -> None:
        """A lowering may take a loop's size from any operand, and would then overrun the others."""
        for result, size in zip(self.maps[position].results, shape, strict=True):
            if result.kind == "dim" and size > (trips := sizes[result.value]):
                name = self.op.ir.operands[position].name
                text = f"has a loop of {trips} trips, along which {name} has {size} elements"
                self.op.machine.report(self.op.describe("out-of-bounds", text))

    def run(
        self, body: Region, values: list[Any], shapes: Sequence[Shape], sizes: Shape
    ) -> list[tuple[Any, Any]]:
        """For each output its new value, and the mask of what was written if not all was.

        `values` has `None` for what is never read, unless it is a tensor to start a result from.
        """
        machine, outputs = self.op.machine, range(self.inputs, len(values))
        outer, axes = len(machine.shape), self.rank + len(machine.shape)
        values = [
            value
            if value is None
            else move_elements(partial(_rotated, own=len(shape), outer=outer), value)
            for value, shape in zip(values, shapes, strict=True)
        ]
        is_whole = all(
            self.permutes[at]
            and sorted(self.dims[at]) == self.parallel
            and tuple(shapes[at]) == tuple(sizes[dim] for dim in self.dims[at])
            for at in outputs
        )
        views = [
            move_elements(partial(over_loops, self.maps[at], sizes), value)
            if self.reads[at] and (is_whole or at < self.inputs)
            else None
            for at, value in enumerate(values)
        ]
        indices = [
            padded(count_along(n, dim, axes), axes)
            for dim, n in enumerate(sizes)
            if self.has_indices
        ]
        if is_whole:
            finals = self._whole(body, views, indices, sizes)
            results = [
                (move_elements(partial(self._as_output, at, sizes, outer), final), None)
                for at, final in zip(outputs, finals, strict=True)
            ]
        else:
            results = self._scattered(body, views, indices, sizes, values, shapes)
        return [
            (
                move_elements(partial(_unrotated, own=len(shapes[at])), value) if outer else value,
                mask,
            )
            for at, (value, mask) in zip(outputs, results, strict=True)
        ]

    def _whole(self, body: Region, views: list[Any], indices: list[Any], sizes: Shape) -> Any:
        """Each output has one element for each point of the parallel loops."""
        machine, inputs, totals = self.op.machine, views[: self.inputs], views[self.inputs :]
        ordered = [dim for dim, n in enumerate(sizes) if dim not in self.parallel and n > 1]
        if not ordered:
            set_indices(self.op, indices)
            with machine.widen_batch(sizes):
                return body(*views)
        exact, loose = self._reductions
        points = Points(body, inputs, indices, sizes, ordered)
        if (exact or loose) and machine.request.fast_paths:
            if loose and (done := loose.regrouped(points, totals)):
                return done
            if exact:
                return exact.run(points, totals)
        ordered = [dim for dim, n in enumerate(sizes) if dim in ordered or n == 1]
        first = tuple(0 if dim in ordered else slice(None) for dim in range(self.rank))
        totals = [
            total if total is None else move_elements(lambda x: x[first], total) for total in totals
        ]
        for _, arguments in self._steps(inputs, indices, sizes, ordered):
            totals = list(body(*arguments, *totals))
        axes = self.rank - len(ordered) + len(machine.shape)
        return [
            move_elements(lambda x: np.expand_dims(padded(x, axes), ordered), t) for t in totals
        ]

    def _scattered(
        self,
        body: Region,
        views: list[Any],
        indices: list[Any],
        sizes: Shape,
        values: list[Any],
        shapes: Sequence[Shape],
    ) -> list[tuple[Any, Any]]:
        ordered = [dim for dim in range(self.rank) if dim not in self.parallel]
        batch, outputs, places = self.op.machine.shape, [], []
        for at in range(self.inputs, len(values)):
            outputs.append(_Output(self.op, at, values[at], shapes[at], batch))
            numbers = np.arange(math.prod(shapes[at])).reshape(shapes[at])
            offsets = np.broadcast_to(over_loops(self.maps[at], sizes, numbers), sizes)
            places.append(np.moveaxis(offsets, ordered, range(len(ordered))))
        for point, arguments in self._steps(views[: self.inputs], indices, sizes, ordered):
            pairs = [(output, place[point]) for output, place in zip(outputs, places, strict=True)]
            results = body(*arguments, *(output.read(where) for output, where in pairs))
            for (output, where), result in zip(pairs, results, strict=True):
                output.write(where, result)
        return [output.result() for output in outputs]

    def _steps(
        self, inputs: list[Any], indices: list[Any], sizes: Shape, ordered: list[int]
    ) -> Iterator[tuple[Point, list[Any]]]:
        """Each point of the ordered loops and the inputs there, with the others in the batch."""
        machine, counts = self.op.machine, [sizes[dim] for dim in ordered]

        def fronted(view: Any) -> Any:
            view = np.moveaxis(view, ordered, range(len(ordered)))
            return np.broadcast_to(view, (*counts, *view.shape[len(ordered) :]))

        arrays = [
            view if view is None else move_elements(fronted, view) for view in inputs + indices
        ]
        with machine.widen_batch([n for dim, n in enumerate(sizes) if dim not in ordered]):
            for point in np.ndindex(*counts):
                here = [_at(array, point) for array in arrays]
                set_indices(self.op, here[len(inputs) :])
                yield point, here[: len(inputs)]
                machine.tick(self.op.ir)

    def _as_output(self, position: int, sizes: Shape, outer: int, value: Any) -> Any:
        dims, value = self.dims[position], padded(value, self.rank + outer)
        order = [*dims, *range(self.rank, value.ndim), *(set(range(self.rank)) - set(dims))]
        kept = value.transpose(order)[(..., *[0] * (self.rank - len(dims)))]
        shape = (*(sizes[dim] for dim in dims), *value.shape[self.rank :])
        return kept if kept.shape == shape else np.broadcast_to(kept, shape)


class _Output:
    """An output that is written some elements at a time, which it knows by their flat numbers."""

    def __init__(self, op: Site, position: int, value: Any, shape: Shape, batch: Shape) -> None:
        self._shape, self._batch, self._cause = shape, batch, getattr(value, "cause", None)
        dtype = dtype_of(op.operand_types[position])
        data, where = split(np.zeros((), dtype) if value is None else value)
        self._data, self._where = (
            np.array(np.broadcast_to(array, (*shape, *batch))).reshape(math.prod(shape), *batch)
            for array in (data, False if where is None else where)
        )
        self._written = np.zeros(math.prod(shape), bool)

    def read(self, numbers: Any) -> Any:
        data = self._data[numbers]
        return mark_undefined(data, self._where[numbers], self._cause) if self._cause else data

    def write(self, numbers: Any, value: Any) -> None:
        data, where = split(value)
        self._data[numbers], self._written[numbers] = data, True
        self._where[numbers] = False if where is None else where
        self._cause = getattr(value, "cause", self._cause)

    def result(self) -> tuple[Any, Any]:
        value = move_elements(lambda x: x.reshape((*self._shape, *self._batch)), self.read(...))
        return value, self._written.reshape(self._shape)


def _changes_state(op: Site, inner: Op) -> bool:
    """Such an op has to run once for each point, and in their order."""
    definition = op.machine.compiler.definitions.get(inner)
    if definition is None or definition.terminator or inner.regions:
        return False
    return not inner.results or (definition.effects and not inner.name.endswith(".load"))


def _at(array: Any, point: Point) -> Any:
    if type(array) is np.ndarray:
        return array[point]
    return array if array is None else move_elements(lambda x: x[point], array)


def _rotated(array: Any, own: int, outer: int) -> Any:
    if not outer:
        return array
    return padded(array, own + outer).transpose(*range(outer, outer + own), *range(outer))


def _unrotated(array: Any, own: int) -> Any:
    return array.transpose(*range(own, array.ndim), *range(own))
