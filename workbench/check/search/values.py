"""Themes: ways to draw the elements of an argument that are likely to tell two programs apart."""

from collections.abc import Callable, Iterable
from itertools import combinations, zip_longest
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench.check.arithmetic import Arithmetic
from workbench.check.constants import constants_of
from workbench.ir.arrays import wrap
from workbench.ir.model import Op
from workbench.ir.types import IndexType, IntegerType, Type, dtype_of

FLOAT_THEMES = (
    "ties", "specials", "extremes", "positive", "constants", "large", "whole", "negative",
    "above one", "below one", "tens", "scattered", "zeros",
)  # fmt: skip
INTEGER_THEMES = ("small", "edges", "constants", "bits", "no zeros", "positive", "powers", "zeros")

_SPECIALS = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0)
_MOST_CONSTANTS = 48
_NARROW_DIGITS = (4, 8, 11, 24)
"""The binary digits of f8E4M3, bf16, f16 and f32."""
_LEAST_FOR_FUNCTIONS = 2.0**-6
"""Near 0 a right formula such as exp(x) - 1 loses its digits, so smaller sizes prove nothing."""


class Values:
    """Draws numbers for one function's arguments."""

    def __init__(
        self, chance: np.random.Generator, arithmetic: Arithmetic, index_bits: int
    ) -> None:
        """An `index` stays within `index_bits`."""
        self.chance, self._arithmetic, self.index_bits = chance, arithmetic, index_bits
        self.integers: list[int] = []
        self.floats: list[float] = []

    def learn(self, function: Op) -> None:
        """Adds the constants of one stage's version. The newest come first."""
        integers, floats = constants_of(function)
        fresh = [each for each in integers if each not in self.integers]
        self.integers = (fresh + self.integers)[:_MOST_CONSTANTS]
        self.floats = ([f for f in floats if f not in self.floats] + self.floats)[:_MOST_CONSTANTS]

    def draw(self, element: Type, shape: tuple[int, ...], number: int) -> NDArray[Any]:
        """Elements of the theme with that number, counted round the themes of the type."""
        dtype = dtype_of(element)
        if isinstance(element, IntegerType):
            theme = INTEGER_THEMES[number % len(INTEGER_THEMES)]
            return self.fit(element, self._integers(element, theme, shape))
        theme = FLOAT_THEMES[number % len(FLOAT_THEMES)]
        if dtype.kind != "c":
            return self.fit(element, self._floats(dtype, theme, shape))
        # Libraries disagree on complex infinities and on the side of a branch cut.
        is_tame, part = self._arithmetic.has_functions, np.finfo(dtype).dtype
        theme = "large" if is_tame and theme == "specials" else theme
        parts = self._floats(part, "scattered" if theme == "extremes" else theme, (*shape, 2))
        parts = np.where(np.abs(parts) < 1e30, parts + 0.0, 1) if is_tame else parts
        return np.ascontiguousarray(parts, part).view(dtype).reshape(shape)

    def ends(self, element: Type) -> NDArray[Any]:
        """The least and the greatest values, from which a minimum or a maximum starts."""
        if isinstance(element, IntegerType):
            top = 2 ** (self._width(element) - 1)
            return self.fit(element, np.array([-top, top - 1, -1, 0], object))
        if (dtype := dtype_of(element)).kind == "c":
            return np.zeros(1, dtype)
        most = self._extremes(dtype).max()
        return self.fit(element, [-np.inf, np.nan, -most, np.inf, most, -0.0])

    def peak(self, element: Type, is_high: bool) -> NDArray[Any]:
        """A value above or below those of the first input, which a sum can still hold."""
        if isinstance(element, IntegerType):
            return np.asarray(np.take(self.ends(element), int(is_high), mode="wrap"))
        return self.fit(element, 4.0 if is_high else -4.0)

    def telling(self, element: Type) -> NDArray[Any]:
        """The type's edges, and the constants with their neighbours; the plainest first."""
        if isinstance(element, IntegerType):
            numbers = _alternating(self._near_integers(), self._edges(element))
            found = self.fit(element, np.array([0, 1, -1, *numbers], object))
        elif (dtype := dtype_of(element)).kind == "c":
            found = np.concatenate([self.draw(element, (3,), n) for n in range(len(FLOAT_THEMES))])
        else:
            plain = [0.5, -0.5, 1e4, -1e4, 1.5, 2.5, -2.5, 1.75, 100.0, -100.0, *_near_ties(dtype)]
            numbers = _alternating(self._near_floats(dtype), plain, self._extremes(dtype))
            found = self.fit(element, np.array([*_SPECIALS[3:], *_SPECIALS[:3], *numbers]))
        _, first = np.unique(found.view(f"V{found.itemsize}"), return_index=True)
        return np.asarray(found[np.sort(first)])

    def fit(self, element: Type, numbers: Any) -> NDArray[Any]:
        """The numbers in that type. Integers wrap, and an index is kept within its bits."""
        numbers = np.asarray(numbers)
        if not isinstance(element, IntegerType):
            return np.asarray(numbers, dtype_of(element))
        if numbers.dtype == object:
            numbers = np.asarray(numbers % 2**64).astype(np.uint64)
        fitted = np.asarray(wrap(numbers, element))
        if isinstance(element, IndexType) and (spare := 64 - self.index_bits):
            return np.asarray(fitted << spare >> spare)
        return fitted

    def _width(self, element: IntegerType) -> int:
        return self.index_bits if isinstance(element, IndexType) else element.width

    def _edges(self, element: IntegerType) -> list[int]:
        width = self._width(element)
        top = 2 ** (width - 1)
        edges = [
            0,
            1,
            -1,
            -top,
            top - 1,
            2,
            -2,
            1 - top,
            top - 2,
            top // 2,
            width,
            width - 1,
            3,
            -3,
        ]
        for bits in (n for n in (5, 7, 8, 15, 16, 24, 31, 32, 53) if n < width - 1):
            edges += [2**bits, 2**bits - 1, 2**bits + 1, -(2**bits), -(2**bits) - 1]
        # Just past a tie of a narrow float, by less than a wider float can hold.
        for bits, digits in ((30, 8), (62, 24)):
            edges += [2**bits + 2 ** (bits - digits) + 1] * (bits < width - 1)
        return edges

    def _near_integers(self) -> list[int]:
        whole = [int(each) for each in self.floats if abs(each) < 2**63]
        near = [n + step for n in self.integers + whole for step in (0, 1, -1)]
        near += [m for n in self.integers for m in (-n, -n - 1, 1 - n, 2 * n)]
        # A narrower type takes these for the constant, and a mask turns one constant into another.
        near += [n + 2**bits for n in self.integers[:4] for bits in (8, 16, 32)]
        large = [n for n in self.integers if abs(n) > 2**8][:4]
        return near + [first ^ second for first, second in combinations(large, 2)]

    def _integers(self, element: IntegerType, theme: str, shape: tuple[int, ...]) -> Any:
        chance, width = self.chance, self._width(element)
        if width == 1:
            return chance.random(shape) < chance.choice((0, 0.1, 0.5, 0.5, 0.9, 1))
        edges = self._edges(element)
        match theme:
            case "small":
                return chance.integers(-3, 4, shape)
            case "positive":
                return chance.integers(1, chance.choice((4, width, 200)) + 1, shape)
            case "zeros":
                return chance.integers(0, 2, shape) * chance.integers(0, 2)
            case "bits":
                return chance.integers(-(2**63), 2**63, shape) >> (64 - width)
            case "powers":
                return chance.integers(-(2**63), 2**63, shape) >> chance.integers(
                    64 - width, 64, shape
                )
            case "no zeros":  # as divisors they make no fault
                edges = [each for each in edges if each not in (0, -1)]
            case "constants":
                edges = self._near_integers() or edges
        return chance.choice(np.array([each % 2**64 for each in edges], np.uint64), shape)

    def _near_floats(self, dtype: np.dtype[Any]) -> NDArray[np.float64]:
        exact = np.array(self.floats + self.integers[:8], float)
        unit = float(ml_dtypes.finfo(dtype).eps)
        near = [exact, exact * (1 + unit), exact * (1 - unit), -exact, exact + 1, exact - 1]
        return np.stack(near, -1).ravel()

    def _extremes(self, dtype: np.dtype[Any]) -> NDArray[np.float64]:
        """A sum of huge terms overflows in one order and not in another, and so tells nothing."""
        info = ml_dtypes.finfo(dtype)
        most, least, whole = float(info.max), float(info.smallest_normal), 1 / float(info.eps)
        sizes = [whole, whole + 1, whole / 2 + 0.5, 0.5 - 0.25 / whole, 2.0**31, 2.0**32, 2.0**63]
        sizes += [most, most / 1.5, 2 * most**0.5, least, least**0.5 / 2, least * 4, least / 4]
        fitting = self._within_reach(dtype, np.array(sizes))
        return np.concatenate([fitting, -fitting])

    def _within_reach(self, dtype: np.dtype[Any], sizes: NDArray[Any]) -> NDArray[np.float64]:
        most = float(ml_dtypes.finfo(dtype).max)
        most = most**0.25 if self._arithmetic.has_sums else most
        least = 1 / most if self._arithmetic.has_sums else 0
        least = _LEAST_FOR_FUNCTIONS if self._arithmetic.has_functions else least
        return np.asarray(np.clip(sizes, least, most))

    def _floats(self, dtype: np.dtype[Any], theme: str, shape: tuple[int, ...]) -> Any:
        chance = self.chance
        sizes, signs = chance.uniform(0.25, 2, shape), chance.choice((-1.0, 1.0), shape)
        large = max(float(ml_dtypes.finfo(dtype).max) ** 0.125, 8)

        def among_mild(rare: Any) -> Any:
            """One NaN spoils a whole sum, so a program with sums gets few."""
            share = min(0.5 / self._arithmetic.terms + 1 / max(sizes.size, 1), 0.5)
            is_few = self._arithmetic.has_sums and sizes.size > 1
            is_rare = chance.random(shape) < (share if is_few else 0.7 if shape else 1)
            return np.where(is_rare, chance.choice(rare, shape), sizes * signs)

        def scaled(exponents: Any) -> Any:
            return signs * self._within_reach(dtype, sizes * large**exponents)

        themes: dict[str, Callable[[], Any]] = {
            "ties": lambda: chance.integers(-7, 8, shape) / chance.choice((2, 2, 4)),
            "whole": lambda: chance.integers(-1, 3, shape) * 1.0,
            "zeros": lambda: chance.choice((0.0, -0.0, 0.0, 1.0)[: chance.integers(1, 5)], shape),
            "specials": lambda: among_mild(_SPECIALS),
            "extremes": lambda: among_mild(self._extremes(dtype)),
            "constants": lambda: chance.choice([*self._near_floats(dtype)] or [0.0, 1.0], shape),
            "positive": lambda: sizes,
            "negative": lambda: -sizes,
            "above one": lambda: 1 + sizes,
            "below one": lambda: sizes / 2.1,
            "tens": lambda: signs * sizes * chance.choice((8, 64)),
            "large": lambda: scaled(chance.integers(0, 2, shape)),
            "scattered": lambda: scaled(chance.uniform(-1, 1, shape)),
        }
        return themes[theme]()


def _near_ties(dtype: np.dtype[Any]) -> list[float]:
    """Halfway between two numbers of a narrower float, and just past that. A conversion that
    breaks ties wrongly fails on the former, and one that rounds twice on the latter."""
    info = ml_dtypes.finfo(dtype)
    halves = [2.0**-digits for digits in _NARROW_DIGITS if digits < info.nmant]
    steps = [(half, 3 * half, half + float(info.eps)) for half in halves]
    return [1 + step for each in steps for step in each]


def _alternating(*lists: Iterable[Any]) -> list[Any]:
    """One of each in turn, so that a program with many constants still gets the edges soon."""
    return [each for row in zip_longest(*lists) for each in row if each is not None]
