"""How alike two units are, for telling which of several a dump shows."""

from collections import Counter, defaultdict
from collections.abc import Set

from workbench.lowering.units import Route, Unit

_FEW = 4


def likeness(one: Set[object], other: Set[object]) -> float:
    """From 0 for sets with nothing in common to 1 for equal ones."""
    return len(one & other) / len(one | other) if one or other else 1.0


def resemblance(one: Unit, other: Unit) -> float:
    """How alike the ops are that the two hold, also if a pass has moved them deeper."""
    return likeness(one.outline, other.outline) + likeness(one.symbols, other.symbols)


def word_likenesses(shown: Unit, namesakes: dict[Route, Unit | None]) -> dict[Route, float]:
    """How like each of them it is, in what tells them apart."""
    words = {route: unit.words if unit else frozenset() for route, unit in namesakes.items()}
    common = frozenset.intersection(*words.values())
    holders = Counter(word for own in words.values() for word in own - common)
    telling = {word for word, count in holders.items() if count <= _FEW}
    told = shown.words & telling
    return {route: likeness(told, own & telling) if told else 0 for route, own in words.items()}


class RareWords:
    """Finds, among many units, those that have a word which few of the others have."""

    def __init__(self, units: dict[Route, Unit]) -> None:
        self._routes: defaultdict[str, list[Route]] = defaultdict(list)
        for route, unit in units.items():
            for word in unit.words:
                self._routes[word].append(route)

    def shared_with(self, shown: Unit) -> set[Route]:
        holders = (self._routes.get(word, ()) for word in shown.words)
        return {route for routes in holders if len(routes) <= _FEW for route in routes}
