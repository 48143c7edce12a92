"""Finds the data flow of a function, or of one value's slice."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.explain.finding import defined_by, find_ops, find_values, owner_of
from workbench.explain.graph import Edge, Graph, Node, line_of, name_of
from workbench.explain.value_flow import Handover, handovers, region_ends
from workbench.ir.model import Op, Value
from workbench.lowering.op_paths import is_printed
from workbench.lowering.stage import Stage
from workbench.wording import listed

DIRECTIONS = ("backward", "forward", "both")


def graph(
    stage: Stage,
    value: str | Value | Op | int | None = None,
    *,
    function: str | None = None,
    direction: str = "backward",
    around: int | None = None,
) -> Graph:
    """Of a function; or, given a `%value` or a line, of its slice in that direction.

    A function too large to draw is drawn around the line `around`, or else its end.
    """
    if direction not in DIRECTIONS:
        raise WorkbenchError(
            f"direction must be one of {', '.join(DIRECTIONS)}, not {direction!r}."
        )
    scope, focus = _scope_and_focus(stage.snapshot.module, value, function, around)
    edges = list(dict.fromkeys(_edges(scope)))
    everything = [node for op in scope.walk() if is_printed(op) for node in _nodes_of(op, scope)]
    neighbours: dict[str, defaultdict[Node, list[Node]]] = {
        d: defaultdict(list) for d in DIRECTIONS
    }
    for edge in edges:
        for way in ("backward", "both"):
            neighbours[way][edge.target].append(edge.source)
        for way in ("forward", "both"):
            neighbours[way][edge.source].append(edge.target)
    title = f"@{scope.symbol}" if scope.symbol else "The module"
    if focus is not None:
        ways = ("backward", "forward") if direction == "both" else (direction,)
        reached = {node for way in ways for node in _nearest_first(focus, neighbours[way])}
        everything = [node for node in everything if node in reached]
        kind = "Slices" if direction == "both" else f"{direction.capitalize()} slice"
        title = f"{kind} of {name_of(focus).partition(' = ')[0]} in {title}"
    drawn = _neighbourhood(everything, focus, around, neighbours["both"])
    left_out = set(everything) - drawn
    undrawn = {
        n: count for n in drawn if (count := len(left_out.intersection(neighbours["both"][n])))
    }
    return Graph(
        title,
        stage,
        tuple(node for node in everything if node in drawn),
        tuple(edge for edge in edges if edge.source in drawn and edge.target in drawn),
        focus,
        len(everything),
        undrawn,
    )


def functions_in(module: Op) -> list[Op]:
    return [op for op in module.walk() if "function_type" in op.attributes and any(op.regions)]


def _scope_and_focus(
    module: Op, value: Any, function: str | None, around: int | None
) -> tuple[Op, Node | None]:
    functions = functions_in(module)
    if function is not None:
        named = [op for op in functions if op.symbol == function.lstrip("@")]
        if not named:
            names = listed([f"@{op.symbol}" for op in functions]) or "none"
            raise WorkbenchError(
                f"There is no function {function} with a body. There are: {names}."
            )
        functions = named
    if value is None:
        earlier = [op for op in functions if around and op.line <= around][-1:]
        return next(iter(earlier or functions), module), None
    if isinstance(value, str) and value.startswith("%"):
        value = find_values(functions[0] if function else module, value)[0]
    elif not isinstance(value, Value | Op):
        value = find_ops(functions[0] if function else module, value)[0]
    op = value if isinstance(value, Op) else owner_of(value)
    scope = next((each for each in (op, *op.ancestors()) if each in functions), module)
    focus = _producer(value) if isinstance(value, Value) else value
    return scope, None if focus is scope else focus


def _nodes_of(op: Op, scope: Op) -> list[Node]:
    arguments = defined_by(op)[len(op.results) :] if _has_body(op) else []
    is_bare_end = not op.operands and not op.results and not op.regions
    results = op.results if _has_separate_results(op) else []
    return [*([] if op is scope or is_bare_end else [op]), *arguments, *results]


def _has_body(op: Op) -> bool:
    return any(map(is_printed, op.children()))


def _has_separate_results(op: Op) -> bool:
    """Whether each result is a node, because each is made from values of its own."""
    if len(op.results) < 2 or not _has_body(op):
        return False
    return {each.receiver for each in handovers(op)}.issuperset(op.results)


def _producer(value: Value) -> Node:
    is_node = not isinstance(value.owner, Op) or _has_separate_results(value.owner)
    return value if is_node else owner_of(value)


def _edges(scope: Op) -> Iterator[Edge]:
    producer = cache(_producer)
    for op in scope.walk():
        if op is scope or not is_printed(op):
            continue
        handed = handovers(op) if op.successors or _has_body(op) else []
        for each in handed:
            # A terminator of several operands would mix them, so their arrows go around it.
            is_alone = len(each.giver.operands) == 1 and is_printed(each.giver)
            source = each.giver if is_alone and each.giver is not op else producer(each.value)
            yield Edge(source, producer(each.receiver), each.value)
        yield from _edges_of_control(op, handed, producer)


def _edges_of_control(
    op: Op, handed: list[Handover], producer: Callable[[Value], Node]
) -> Iterator[Edge]:
    """Into the op itself, and from there to whatever is not handed a value of its own."""
    given = {(each.giver, each.position) for each in handed}
    is_separate = _has_separate_results(op)
    ends = [end for region in op.regions for end in region_ends(region)] * _has_body(op)
    for user in (op, *ends):
        for position, operand in enumerate(user.operands):
            is_handed = (user, position) in given or (user is not op and user.regions)
            if not (is_separate and is_handed):
                goes_through = user is not op and is_printed(user) and not is_separate
                yield Edge(user if goes_through else producer(operand), op, operand)
    if is_separate:
        yield from (Edge(op, result, result) for result in op.results)
    receivers = {each.receiver for each in handed}
    bounds = [each for at, each in enumerate(op.operands) if (op, at) not in given]
    entered = [region[0] for region in op.regions if region and _has_body(op)] + op.successors
    for argument in (each for block in entered for each in block.arguments):
        if argument in receivers:
            continue
        if op.name == "scf.parallel":
            own = [group[argument.index] for group in op.operand_groups()[:3]]
            yield from (Edge(producer(each), argument, each) for each in own)
        elif handed or op.name.endswith(".for"):
            yield from (Edge(producer(each), argument, each) for each in bounds)
        else:
            yield Edge(op, argument, argument)


def _nearest_first(start: Node, neighbours: dict[Node, list[Node]]) -> Iterator[Node]:
    seen, pending = {start}, deque([start])
    while pending:
        node = pending.popleft()
        yield node
        fresh = [each for each in dict.fromkeys(neighbours[node]) if each not in seen]
        seen.update(fresh)
        pending += fresh


def _neighbourhood(
    nodes: list[Node], focus: Node | None, around: int | None, neighbours: dict[Node, list[Node]]
) -> set[Node]:
    if len(nodes) <= limits.GRAPH_NODES:
        return set(nodes)
    centre = focus or min(nodes, key=lambda n: abs(line_of(n) - (around or line_of(nodes[-1]))))
    allowed = set(nodes)
    # A constant or argument that everything uses would pull in far-off, unrelated ops.
    within: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        if node is centre or len(neighbours[node]) <= limits.GRAPH_NODES // 4:
            within[node] = [each for each in neighbours[node] if each in allowed]
    nearest = [*_nearest_first(centre, within)]
    by_line = sorted(nodes, key=lambda node: abs(line_of(node) - line_of(centre)))
    return set(list(dict.fromkeys([*nearest, *by_line]))[: limits.GRAPH_NODES])
