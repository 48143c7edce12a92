"""A run's own copies of its arguments. The caller may edit the originals, and the run may be
repeated to look inside it.

For a cheap op the copying is most of the work. So large arrays of zeros, as outputs mostly are,
share pages that hold no memory, and a brief run copies the others piece by piece as it reads them.
"""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, SupportsIndex
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from workbench.contexts import holding
from workbench.interpreter import recycling
from workbench.interpreter.pieces import LARGE_ELEMENTS, Piece, Pieces

_GLANCE_BYTES = 2**12


@dataclass
class _Loan:
    original: NDArray[Any]
    copy: NDArray[Any] | None = None


_loans: ContextVar[Sequence[_Loan]] = ContextVar("loans", default=())
_owners_of_frozen: WeakValueDictionary[int, NDArray[Any]] = WeakValueDictionary()


class Copies:
    """With `lend`, the run reads the caller's large arrays, which nothing may edit meanwhile."""

    def __init__(self, given: Sequence[Any], lend: bool) -> None:
        self._loans = {
            at: _Loan(_read_only(each.view()))
            for at, each in enumerate(given)
            if lend and _is_large_and_dense(each) and not _is_frozen(each)
        }
        self.for_the_run = [
            self._loans[at].original if at in self._loans else frozen_copy(each)
            for at, each in enumerate(given)
        ]

    def lent(self) -> AbstractContextManager[None]:
        return holding(_loans, list(self._loans.values()))

    def to_keep(self) -> list[Any]:
        kept = list(self.for_the_run)
        for at, loan in self._loans.items():
            kept[at] = frozen_copy(loan.original) if loan.copy is None else loan.copy
        return kept


class CopiedWhenRead(list[Any]):
    """`run.args`. An argument that was not written is the very array that the run keeps to repeat
    itself, so it gives way to a writable copy when it is first asked for."""

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[index] for index in range(len(self))[at]]
        value = super().__getitem__(at)
        if isinstance(value, np.ndarray) and not value.flags.writeable:
            value = self[at] = copy_of(value)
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


@contextmanager
def copying_along(arrays: Sequence[Any]) -> Iterator[list[tuple[Any, Any]]]:
    """Each of `arrays` that shows all of an argument which has no copy yet, with the like view of
    that copy. The block has to fill these, or raise."""
    pairs, begun = [], []
    for loan in _loans.get():
        original = loan.original
        view = next((each for each in arrays if _shows_all(each, original)), None)
        if view is not None and loan.copy is None and not _starts_with_zeros(original):
            copy = recycling.empty(original.shape, original.dtype)
            target = np.ndarray(view.shape, view.dtype, _bytes(copy), 0, view.strides)
            pairs.append((view, target))
            begun.append((loan, copy))
    yield pairs
    for loan, copy in begun:
        loan.copy = _frozen(copy)


def frozen_copy(given: Any) -> Any:
    if not isinstance(given, np.ndarray) or _is_frozen(given):
        return given
    if _is_large_and_dense(given) and _starts_with_zeros(given) and _is_all_zero_bits(given):
        return _zeros(given.nbytes).view(given.dtype).reshape(given.shape)
    return _frozen(copy_of(given))


def copy_of(array: NDArray[Any]) -> NDArray[Any]:
    """In row-major order."""
    copy = recycling.empty(array.shape, array.dtype)

    def fill(piece: Piece) -> None:
        copy[piece] = array[piece]

    if array.size < LARGE_ELEMENTS:
        fill(())
    else:
        Pieces(array.shape, array.itemsize).map(fill)
    return copy


def _shows_all(view: Any, array: NDArray[Any]) -> bool:
    """Each byte once, in any order of the axes."""
    if not isinstance(view, np.ndarray) or view.nbytes != array.nbytes:
        return False
    order = sorted(range(view.ndim), key=lambda axis: -view.strides[axis])
    return view.transpose(order).flags.c_contiguous and byte_bounds(view) == byte_bounds(array)


def _is_large_and_dense(given: Any) -> bool:
    is_large = isinstance(given, np.ndarray) and given.size >= LARGE_ELEMENTS
    return is_large and given.flags.c_contiguous and given.flags.aligned


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def _frozen(copy: NDArray[Any]) -> NDArray[Any]:
    owner = copy if copy.base is None else copy.base
    _owners_of_frozen[id(owner)] = owner
    return _read_only(copy)


def _is_frozen(array: NDArray[Any]) -> bool:
    """A check gives the same copies to every stage, and a repeated run gets its own."""
    return id(array if array.base is None else array.base) in _owners_of_frozen


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


def _starts_with_zeros(array: NDArray[Any]) -> bool:
    return not _bytes(array)[:_GLANCE_BYTES].any()


def _is_all_zero_bits(array: NDArray[Any]) -> bool:
    words = array.reshape(-1).view(f"u{min(array.itemsize, 8)}")
    pieces = Pieces(words.shape, words.itemsize)
    return not any(pieces.map(lambda piece: words[piece].max()))


@lru_cache(maxsize=4)
def _zeros(size: int) -> NDArray[np.uint8]:
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    return np.frombuffer(memoryview(pages).toreadonly(), np.uint8)
