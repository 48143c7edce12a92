"""Works out which op of the module each dump shows.

A dump's header does not say so. A function is known by its name, but modules, initializers and
kernels often share a name or have none. Those are told apart by what they hold, and by the rule
that ops of one kind go through the same passes in the same order.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from typing import Literal

from workbench.ir.ir_text import MODULE, Head
from workbench.lowering.foreign.dumps import Dump
from workbench.lowering.foreign.likeness import RareWords, likeness, resemblance, word_likenesses
from workbench.lowering.foreign.turns import Turns
from workbench.lowering.units import Route, Unit

_THREADS = 8
Shown = tuple[Dump, Unit]
Assumption = Literal["one thread", "every pass is dumped", None]
"""What may be true of a log, and would then tell its namesakes apart."""
_Event = tuple[str, bool]
"""The name of a pass, and whether the dump comes after it."""


@dataclass(frozen=True)
class Placed:
    dump: Dump
    route: Route
    unit: Unit
    """What stands at `route`, as the dump shows it."""
    anchors: tuple[str, ...]
    """The ops that the pass is nested under."""
    within: str | None
    """The pass that runs this one, if the log has dumped its start."""


def _event(dump: Dump) -> _Event:
    return dump.name, dump.is_after


def _starts_with(route: Route, start: Route) -> bool:
    return route[: len(start)] == start


class Placer:
    """Follows the module from `start` through the dumps, which may run `backwards` in time."""

    def __init__(
        self, start: Unit, shown: Sequence[Shown], backwards: bool, assuming: Assumption
    ) -> None:
        self._dumps = [dump for dump, _ in shown]
        self._shown, self._backwards, self._assuming = shown, backwards, assuming
        self.had_to_guess = False
        self._units: dict[Route, Unit] = {}
        self._by_name: defaultdict[str, dict[Route, None]] = defaultdict(dict)
        self._first: dict[Route, Unit] = {}
        """Each unit as the last dump of the top module showed it, before any got ahead."""
        self._events: defaultdict[Route, list[_Event]] = defaultdict(list)
        """What each has gone through since the last dump of the top module."""
        self._past: dict[Route, int] = {}
        """A hash of each one's states and events, which its twins will repeat."""
        self._pasts_seen: set[int] = set()
        self._turns: dict[int, Route] = {}
        self._shares: dict[int, int] = {}
        self._rare_words: dict[Head, RareWords] = {}
        self._recent: deque[Route] = deque(maxlen=16 * _THREADS)
        self._top_at = 0
        self._planned: set[Route] = set()
        self._whole, self._last = start, Route()
        self._put((), start)

    def place_all(self) -> list[Placed | None]:
        """`None` for a dump that shows no part of this module."""
        return [self._place(index) for index in range(len(self._shown))]

    def _place(self, index: int) -> Placed | None:
        dump, shown = self._shown[index]
        if dump.is_whole:
            return self._place_in_whole(index, shown)
        routes = self._routes_like(dump.head, shown) if dump.line else [Route()]
        if not routes:
            return None
        routes = self._most_alike(routes, shown)
        self._plan_turns(index, routes)
        route = routes[0] if len(routes) == 1 else self._by_contents(routes, index)
        self._put(route, shown)
        return self._record(dump, route, route)

    def _record(self, dump: Dump, ran_on: Route, changed: Route) -> Placed:
        around = [self._events[ran_on[:depth]][-1:] for depth in range(len(ran_on) + 1)]
        running = [name for last in around for name, is_over in last if not is_over]
        anchors = self._anchors(ran_on)
        self._past[ran_on] = self._past_after(ran_on, dump, self._units[ran_on])
        self._pasts_seen.add(self._past[ran_on])
        self._events[ran_on].append(_event(dump))
        self._last = ran_on
        self._recent.append(ran_on)
        if not ran_on:
            self._events.clear()
            self._planned.clear()
            self._rare_words.clear()
            self._events[()].append(_event(dump))
        return Placed(
            dump, changed, self._units[changed], anchors, running[-1] if running else None
        )

    def _put(self, route: Route, unit: Unit) -> None:
        if not route:
            self._first.clear()
        if old := self._units.get(route):
            for inner, each in list(old.walk(route))[1:]:
                self._by_name[each.name].pop(inner, None)
        for inner, each in unit.walk(route):
            self._units[inner] = each
            if inner:
                self._by_name[each.name][inner] = None
            self._first.setdefault(inner, each)
            if inner != route or not old:
                self._past[inner] = hash(each.text)

    def _anchors(self, route: Route) -> tuple[str, ...]:
        return tuple(self._units[route[: depth + 1]].head.op for depth in range(len(route)))

    def _past_after(self, route: Route, dump: Dump, shown: Unit) -> int:
        return hash((self._past[route], _event(dump), shown.text))

    def _named(self, head: Head) -> list[Route]:
        routes = list(self._by_name[head.symbol or head.op])
        return routes[::-1] if self._backwards else routes

    def _routes_like(self, head: Head, shown: Unit) -> list[Route]:
        named = self._named(head)
        routes = [route for route in named if self._units[route].head == head]
        if head.op == MODULE:  # a pass may rename the top module
            return [(), *routes] if head == self._units[()].head or not routes else routes
        if routes or (named and shown.head.symbol):
            return routes or named
        # A pass that runs others has made this op, and has not yet been dumped itself.
        kin = [route for route, unit in self._units.items() if unit.head.op == head.op]
        parents = [route[:-1] for route in kin if _starts_with(self._last, route[:-1])]
        return [(*max(parents, key=len), (shown.name, 0))] if parents else []

    def _most_alike(self, routes: list[Route], shown: Unit) -> list[Route]:
        """Those whose units hold the most alike ops."""
        if len(routes) == 1 or not (shown.children or shown.head.op == MODULE):
            return routes
        scores = {
            route: (resemblance(shown, self._first[route]), resemblance(shown, self._units[route]))
            for route in routes
        }
        best = max(scores.values())
        return [route for route, score in scores.items() if score == best]

    def _expected(self, routes: list[Route], dump: Dump) -> dict[Route, int]:
        """1 where a peer had this pass next, 0 where none is ahead, -1 where it had another."""
        longest: dict[tuple[str, ...], list[_Event]] = {}
        for route in routes:
            peers = self._anchors(route)
            longest[peers] = max(longest.get(peers, []), self._events[route], key=len)
        ahead = {r: longest[self._anchors(r)][len(self._events[r]) :][:1] for r in routes}
        return {r: 0 if not ahead[r] else 1 if ahead[r] == [_event(dump)] else -1 for r in routes}

    def _by_contents(self, routes: list[Route], index: int) -> Route:
        self.had_to_guess = True
        dump, shown = self._shown[index]
        turn, share = self._turns.get(index), self._shares.get(index)
        if len(routes) > 2 * _THREADS and not dump.folder:
            routes = self._shortlist(routes, shown, turn)
        expected = self._expected(routes, dump)
        is_awaited = 1 in expected.values()
        folders = PurePath(dump.folder).parts
        were = word_likenesses(shown, {route: self._first[route] for route in routes})
        top = self._next_top(index)
        become = word_likenesses(shown, {route: top and top.at(route) for route in routes})

        def evidence(route: Route) -> tuple[float, ...]:
            now, events = self._units[route], self._events[route]
            return (
                sum(any(part.endswith(f"_{name}") for part in folders) for name, _ in route),
                turn is not None and _starts_with(route, turn),
                share is not None and events.count(_event(dump)) < share,
                dump.is_after and events[-1:] == [(dump.name, False)],
                self._past_after(route, dump, shown) in self._pasts_seen,
                shown is now and (expected[route] == 1 or not is_awaited or not dump.is_after),
                were[route] + become[route],
                expected[route],
                likeness(shown.words, now.words),
            )

        return max(routes, key=evidence)

    def _shortlist(self, routes: list[Route], shown: Unit, turn: Route | None) -> list[Route]:
        """Threads take ops in their order, so the likely ones are under way or next in line."""
        if shown.head not in self._rare_words:
            self._rare_words[shown.head] = RareWords({r: self._first[r] for r in routes})
        waiting = islice((route for route in routes if not self._events[route]), _THREADS)
        likely = {*self._recent, *waiting, *self._rare_words[shown.head].shared_with(shown)}
        return [r for r in routes if r in likely or (turn and _starts_with(r, turn))] or routes

    def _place_in_whole(self, index: int, whole: Unit) -> Placed:
        """With module scope there are no threads, so ops take their turns in the text's order."""
        dump, before = self._dumps[index], self._whole
        self._put((), whole)
        self._whole = whole
        if not dump.line:  # the tool's own input or output
            return self._record(dump, (), ())
        routes = [route for route in self._named(dump.head) if self._units[route].head == dump.head]
        routes = [(), *routes] if whole.head == dump.head or not routes else routes
        changed = None if whole is before else before.route_to_change(whole)
        holding = [route for route in routes if changed is None or _starts_with(changed, route)]
        self._plan_turns(index, routes)
        route = self._by_turn(routes, holding or routes, index)
        # What changed elsewhere is the work of a pass that runs this one, and shows in its dump.
        # But a new global or declaration may be this pass's own, and its op needs that.
        adds_to_top = not holding and whole.children.keys() > before.children.keys()
        return self._record(dump, route, () if adds_to_top else route)

    def _by_turn(self, routes: list[Route], possible: list[Route], index: int) -> Route:
        """For a pass that changed nothing, or only what several of its namesakes hold."""
        if len(routes) == 1:
            return routes[0]
        dump, nested = self._dumps[index], [route for route in routes if route]
        started = [route for route in nested if self._events[route]]
        if turn := self._turns.get(index):
            for route in possible:
                if _starts_with(route, turn):
                    return route
            self._turns = {}
        if possible == [()] or (() in possible and not self._is_among(index, nested, started)):
            return ()
        done = self._events[started[-1]] if started else []
        events = (_event(each) for each in self._dumps[index:] if each.head == dump.head)
        starts_over = bool(done) and list(islice(events, len(done))) == done

        def nearness(route: Route) -> tuple[bool, int]:
            shared = sum(_starts_with(self._last, route[: end + 1]) for end in range(len(route)))
            return starts_over and route not in started, shared

        return max(filter(None, possible), key=nearness)

    def _plan_turns(self, index: int, routes: list[Route]) -> None:
        """At the first dump from among siblings of one kind, looks ahead to the rest of theirs."""
        inside = next(filter(None, routes), ())
        ways = [inside[: depth + 1] for depth in range(len(inside))]
        if not self._assuming or not self._planned.isdisjoint(ways):
            return
        siblings = next((group for group in map(self._siblings, ways) if len(group) > 1), [])
        self._planned.update(siblings)
        kinds: dict[int, Hashable] = {}
        for at in range(index, len(self._dumps) if siblings else 0):
            dump, shown = self._shown[at]
            if self._is_near(dump.head, siblings) and not self._shows_top(dump, shown):
                kinds[at] = _event(dump), dump.head.op
            elif dump.head.op == MODULE or () in routes:
                break
        if siblings and self._assuming == "one thread":
            self._turns |= Turns(siblings, kinds).one_after_another()
        elif siblings:
            self._shares |= Turns(siblings, kinds).shares()

    def _siblings(self, route: Route) -> list[Route]:
        parent, own = self._units[route[:-1]], self._units.get(route)
        labels = [at for at, each in parent.children.items() if own and each.head.op == own.head.op]
        return [(*route[:-1], label) for label in (labels[::-1] if self._backwards else labels)]

    def _next_top(self, index: int) -> Unit | None:
        """The whole module, as it is next dumped."""
        if self._top_at <= index:
            later = range(index + 1, len(self._shown))
            tops = (at for at in later if self._shows_top(*self._shown[at]))
            self._top_at = next(tops, len(self._shown))
        return self._shown[self._top_at][1] if self._top_at < len(self._shown) else None

    def _shows_top(self, dump: Dump, shown: Unit) -> bool:
        if dump.is_whole or dump.head.op != MODULE:
            return False
        return self._most_alike(self._routes_like(dump.head, shown), shown) == [()]

    def _is_among(self, index: int, modules: list[Route], started: list[Route]) -> bool:
        """Whether the dumps before and after show that the pipeline is at these inner modules."""
        dump = self._dumps[index]
        if not any(route[:1] == self._last[:1] for route in modules):
            return False
        if 1 in self._expected(started, dump).values():
            return True
        following = next((d.head for d in self._dumps[index:] if d.head != dump.head), None)
        if following is None or not self._is_near(following, modules):
            return False
        around = (self._last, *self._named(following))
        return any(_starts_with(route, module) for route in around for module in modules)

    def _is_near(self, head: Head, namesakes: list[Route]) -> bool:
        """Whether such an op lies in one of the top module's children that hold these."""
        tops = {route[0] for route in namesakes}
        return any(route[0] in tops for route in self._named(head))
