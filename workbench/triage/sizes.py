"""The reducer's moves on numbers: shapes, trip counts, the launch and the witness's values.

A size recurs in types, bounds and attributes of any dialect, so it is changed in the text.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.ir.types import FloatType
from workbench.running.outputs import is_float
from workbench.runs.entry import own_signature
from workbench.runs.request import with_contents
from workbench.triage.case import Case
from workbench.triage.edit import Specimen
from workbench.triage.held_values import can_be_held, distinct_numbers

Proposal = Callable[[], Case]
_DIMENSION = r"(?:(?<=<)|(?<=[\d?]x))\d+(?=x)"
_BARE = r'(?<![\w%#^@.$<"+])(?<!e-)\d+(?![\w.])'
_COUNT = re.compile(r"constant (\d+) : index|\bto (\d+)")
_LISTED_ELEMENTS = re.compile(r'(?<=dense<)["[][^>]*')
_MOST_CHANGE = 20
_LARGEST_HALVED = 4096
_PLACES = (f"{_DIMENSION}|{_BARE}", _DIMENSION, _BARE)


def sum_of_sizes(case: Case) -> int:
    """Of the numbers in its text, and of its witness's integers, arrays and launch."""
    numbers = sum(map(int, re.findall(_PLACES[0], case.stage.snapshot.text)))
    if not (witness := case.witness):
        return numbers
    integers = sum(abs(int(arg)) for arg in witness.args if _is_integer(arg))
    return numbers + integers + sum(map(np.size, witness.args)) + sum(witness.grid or ())


def _is_integer(arg: Any) -> bool:
    return not np.ndim(arg) and np.asarray(arg).dtype.kind in "iu"


def shrink_integers(specimen: Specimen) -> Iterator[Proposal]:
    """Those of the witness: a large index or trip count keeps the shapes from shrinking."""
    case, witness = specimen.case, specimen.case.witness
    for index, arg in enumerate(witness.args if witness else ()):
        old = int(arg) if _is_integer(arg) else 0
        for new in (1, 2, old // 2, old - 1) if abs(old) <= _LARGEST_HALVED else (1, 2):
            if witness and 0 < abs(new) < abs(old) and (new != old - 1 or old <= 8):
                args = (*witness.args[:index], _like(arg, new), *witness.args[index + 1 :])
                yield partial(replace, case, witness=replace(witness, args=args))


def _like(arg: Any, number: int) -> Any:
    return np.asarray(arg).dtype.type(number)


def shrink_sizes(specimen: Specimen, above: int = 1) -> Iterator[Proposal]:
    case, text = specimen.case, specimen.case.stage.snapshot.text
    counts = ("".join(groups) for groups in _COUNT.findall(text))
    sizes = {*map(int, [*re.findall(_DIMENSION, text), *counts])}
    sizes.update(
        size for arg in (case.witness.args if case.witness else ()) for size in np.shape(arg)
    )
    for size in sorted((each for each in sizes if each > above), reverse=True):
        for places in _PLACES:
            for smaller in dict.fromkeys((1, 2, 3, size // 4, size // 2, size - 1)):
                if 0 < smaller < size and (smaller <= size // 2 or size <= 8):
                    yield partial(_renumbered, case, places, {size: smaller})
        # A stride, or the size of a reshaped buffer, is a multiple of a size.
        multiples = (n for n in map(int, re.findall(_PLACES[0], text)) if n % size == 0)
        if size % 2 == 0:
            yield partial(_renumbered, case, _PLACES[0], {n: n // 2 for n in multiples})


def _renumbered(case: Case, places: str, new: dict[int, int]) -> Case:
    text = re.sub(places, lambda n: str(new.get(int(n[0]), n[0])), case.stage.snapshot.text)
    case = case.with_text(text)
    if not case.witness:
        return case

    def fitted(arg: Any) -> Any:
        if not np.ndim(arg):
            if _BARE not in places or not _is_integer(arg):
                return arg
            last_indices = {size - 1: smaller - 1 for size, smaller in new.items()}
            return _like(arg, (last_indices | new).get(int(arg), int(arg)))
        shape = [new.get(size, size) if _DIMENSION in places else size for size in np.shape(arg)]
        return arg if tuple(shape) == np.shape(arg) else with_contents(arg, arg[*map(slice, shape)])

    fits = {id(arg): fitted(arg) for arg in case.witness.args}  # one array twice stays one
    return replace(
        case, witness=replace(case.witness, args=tuple(fits[id(a)] for a in case.witness.args))
    )


def shrink_grid(specimen: Specimen) -> Iterator[Proposal]:
    case, witness = specimen.case, specimen.case.witness
    if witness and witness.grid:
        for axis, size in enumerate(witness.grid):
            for smaller in (each for each in dict.fromkeys((1, 2, size // 2)) if 0 < each < size):
                grid: Any = (*witness.grid[:axis], smaller, *witness.grid[axis + 1 :])
                yield partial(replace, case, witness=replace(witness, grid=grid))


def simplify_argument(specimen: Specimen, index: int) -> Iterator[Proposal]:
    """Gives an argument small whole numbers that no other has, which a reader can follow."""
    case, witness = specimen.case, specimen.case.witness
    assert witness and specimen.entry
    old, type_ = witness.args[index], own_signature(specimen.entry).inputs[index]
    if not can_be_held(type_) or not (np.ndim(old) or isinstance(type_, FloatType)):
        return
    start = sum(
        np.size(arg) for arg in witness.args[:index] if np.ndim(arg) or is_float(np.asarray(arg))
    )
    for first in dict.fromkeys((start + 1, -start - 1)):
        new = with_contents(old, distinct_numbers(type_, np.shape(old), first))
        if np.array_equal(new, old):
            return
        shared = [
            at == index or (each is old and np.ndim(old)) for at, each in enumerate(witness.args)
        ]
        args = tuple(
            new if is_it else each for is_it, each in zip(shared, witness.args, strict=True)
        )
        yield partial(replace, case, witness=replace(witness, args=args))


def vary_numbers(specimen: Specimen) -> Iterator[Proposal]:
    """Moves each argument of the witness a little."""
    case, witness = specimen.case, specimen.case.witness
    assert witness
    for change in (sign * size for size in range(1, _MOST_CHANGE) for sign in (1, -1)):
        for index, arg in enumerate(witness.args):
            if (array := np.asarray(arg)).dtype.kind in "if":
                step = change if array.dtype.kind == "i" else 0.75 * change
                moved = with_contents(arg, array + array.dtype.type(step))
                args = (*witness.args[:index], moved, *witness.args[index + 1 :])
                yield partial(replace, case, witness=replace(witness, args=args))


def splat_constants(specimen: Specimen) -> Iterator[Proposal]:
    """Gives all of a constant's elements one value, so that its shape can shrink."""
    case, text = specimen.case, specimen.case.stage.snapshot.text
    for found in _LISTED_ELEMENTS.finditer(text):
        for number in ("1.0", "1"):  # only one of them fits its type
            yield partial(case.with_text, text[: found.start()] + number + text[found.end() :])
