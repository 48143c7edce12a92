"""A run's own copies of its arguments.

The caller may edit the originals, and a run is repeated to look inside it. So each array is copied
once, and that copy is read-only: whatever wants to write to it makes a copy of its own.
"""

from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from workbench.runs.request import StridedArray, with_contents

_frozen: WeakValueDictionary[int, NDArray[Any]] = WeakValueDictionary()


def frozen_copies(given: Sequence[Any], converted: Sequence[Any]) -> list[Any]:
    """Copies the converted arguments. An array keeps its layout, and if given twice stays one."""
    copies: list[Any] = []
    for at, (original, value) in enumerate(zip(given, converted, strict=True)):
        is_array = isinstance(original, np.ndarray)
        twins = (c for o, c in zip(given[:at], copies, strict=True) if is_array and o is original)
        twin = next((each for each in twins if each.dtype == value.dtype), None)
        if is_array and sum(each is original for each in given) > 1:
            value = np.asarray(value)
        if isinstance(original, StridedArray):
            value = with_contents(original, value)
        copies.append(frozen_copy(value) if twin is None else twin)
    return copies


def frozen_copy(given: Any) -> Any:
    """Returns a read-only copy of an array, in row-major order. Other values stay as they are.

    So does an array that this function made: a check gives the same copies to every stage.
    """
    if not isinstance(given, np.ndarray):
        return given
    if id(given if given.base is None else given.base) in _frozen:
        return given
    copy = np.array(given, order="C")
    copy.flags.writeable = False
    _frozen[id(copy)] = copy
    return with_contents(given, copy) if isinstance(given, StridedArray) else copy


class CopiedWhenRead(list[Any]):
    """`run.args`. An argument that was not written is the very array that the run keeps to repeat
    itself, so it gives way to a writable copy when it is first asked for."""

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[index] for index in range(len(self))[at]]
        value = super().__getitem__(at)
        if isinstance(value, np.ndarray) and not value.flags.writeable:
            value = self[at] = value.copy()
        return value

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self))[::-1])

    def __add__(self, other: list[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: list[Any]) -> list[Any]:
        return [*other, *self]

    def copy(self) -> list[Any]:
        return list(self)

    def pop(self, at: SupportsIndex = -1) -> Any:
        self[at] = self[at]
        return super().pop(at)
