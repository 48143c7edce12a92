"""Finds the data flow of a function, or of one value's slice."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.explain.finding import defined_by, find_ops, find_values, owner_of
from workbench.explain.graph import Edge, Graph, Node, line_of, name_of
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
    has_body = any(is_printed(child) for child in op.children())
    arguments = defined_by(op)[len(op.results) :] if has_body else []
    is_bare_end = not op.operands and not op.results and not op.regions
    return [*([] if op is scope or is_bare_end else [op]), *arguments]


def _producer(value: Value) -> Node:
    return value.owner if isinstance(value.owner, Op) else value


def _edges(scope: Op) -> Iterator[Edge]:
    """Into a region or another block, flow is paired up where the op's form is known."""
    for op in scope.walk():
        if op is scope or not is_printed(op):
            continue
        yield from (Edge(_producer(each), op, each) for each in op.operands)
        for block in op.successors:
            yield from (Edge(op, argument, argument) for argument in block.arguments)
        arguments = [node for node in _nodes_of(op, scope) if isinstance(node, Value)]
        if op.name == "scf.for":
            yield from (
                Edge(_producer(each), arguments[0], each) for each in op.operands[:3] if arguments
            )
            for start, carried in zip(op.operands[3:], arguments[1:], strict=False):
                yield Edge(_producer(start), carried, start)
            for block in op.regions[0]:
                yield from (Edge(block.ops[-1], each, each) for each in arguments[1:])
        else:
            yield from (Edge(op, argument, argument) for argument in arguments)
        for block in (block for region in op.regions for block in region if block.ops):
            end = block.ops[-1]
            if is_printed(end) and not end.successors:
                yield from (Edge(end, op, each) for each in end.operands)
            elif not is_printed(end) and is_printed(block.ops[0]):
                yield from (Edge(_producer(each), op, each) for each in end.operands)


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
