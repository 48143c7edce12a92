"""The loops that put tiles into memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from workbench.backends.codegen.emit import POINTER, TRUE, Index, Root, Scalar, size_of
from workbench.backends.codegen.flow import Point, choose, when
from workbench.backends.codegen.pointers import load, store
from workbench.backends.codegen.target import machine, team
from workbench.backends.codegen.tiles import HEAVY, StridedView, Tile, derived

_WIDEST_ACCESS = 16


def addresses(
    view: StridedView,
    shape: Sequence[Index],
    index: Callable[[Point], Sequence[Index]],
    *inputs: Tile,
) -> Tile:
    """The address of `view[index(point)]` for each point. `index` may use `inputs`."""
    return derived(shape, POINTER, lambda point: view.address(index(point)), *inputs)


def masked(tile: Tile, mask: Tile | None, otherwise: Tile) -> Tile:
    """The tile's elements are computed only where the mask is set."""
    if mask is None:
        return tile

    def compute(point: Point) -> Scalar:
        return choose(mask.at(point), lambda: tile.at(point), lambda: otherwise.at(point))

    return derived(tile.shape, tile.type, compute, tile, mask, otherwise)


def gather(places: Tile, root: Root, type_: str) -> Tile:
    return Tile(
        places.shape,
        type_,
        lambda p: load(places.at(p), type_),
        places.reads | {root},
        places.cost + 1,
    )


def scatter(tile: Tile, places: Tile, root: Root, mask: Tile | None = None) -> None:
    """Stores each element whose mask is set, at its address under `root`."""
    tile, places, mask = (
        apart_from(tile, root),
        apart_from(places, root),
        mask and apart_from(mask, root),
    )
    team().access(tile.reads | places.reads | (mask.reads if mask else set()), [root])
    longest = 1 if root.holds_value else _WIDEST_ACCESS // size_of(tile.type)
    with team().spread_runs(tile.shape, longest) as run:
        conditions = [mask.at(point) if mask else TRUE for point in run]
        if all(condition.known for condition in conditions):
            # With all loads ahead of all stores, LLVM merges each group into one wide access.
            for value, target in [(tile.at(point), places.at(point)) for point in run]:
                store(value, target)
        else:
            for point, condition in zip(run, conditions, strict=True):
                with when(condition):
                    store(tile.at(point), places.at(point))


def scatter_in_order(tile: Tile, places: Tile, root: Root, mask: Tile) -> None:
    """As `scatter`, but of two elements with one address the later wins, as in LLVM."""
    tile, places, mask = (apart_from(given, root) for given in (tile, places, mask))
    team().access(tile.reads | places.reads | mask.reads, [root])
    with team().leader():
        scatter(tile, places, root, mask)


def copy(tile: Tile, view: StridedView) -> None:
    scatter(tile, addresses(view, tile.shape, tuple), view.root)


def stored(tile: Tile) -> Tile:
    """The tile in a new buffer."""
    view = machine().buffer(tile.shape, tile.type)
    copy(tile, view)
    return owning(view)


def owning(view: StridedView) -> Tile:
    return replace(view.tile(), fresh=True)


def apart_from(tile: Tile, *roots: Root) -> Tile:
    """The tile in a form that stays valid while those are written."""
    return stored(tile) if any(a.overlaps(b) for a in tile.reads for b in roots) else tile


def cheap(tile: Tile, most: int = HEAVY - 1) -> Tile:
    """The tile in a form whose elements may be asked for many times."""
    return stored(tile) if tile.cost > most else tile


def lasting(tile: Tile) -> Tile:
    """The tile in a form that stays valid inside another value, which no frame watches over."""
    return replace(stored(tile), fresh=False) if tile.reads or tile.cost > 2 * HEAVY else tile


def element(tile: Tile, point: Sequence[Index]) -> Scalar:
    """One element, for the whole team."""
    team().access(reads=tile.reads)
    return tile.at(point)


def put(value: Scalar, view: StridedView, point: Sequence[Index]) -> None:
    team().access(writes=[view.root])
    with team().leader():
        store(value, view.address(point))


def updated(
    view: StridedView, point: Sequence[Index], update: Callable[[Scalar], Scalar]
) -> Scalar:
    """Updates one element atomically, once for the whole team, and gives what it was."""
    here = machine()
    here.team.access(writes=[view.root])
    return here.from_leader(
        view.type, lambda: here.atomically(view.address(point), view.type, update)
    )


def written(target: StridedView | Tile, view: StridedView) -> Tile | None:
    """The result of an op that wrote to `view`, which stands for its operand `target`."""
    return owning(view) if isinstance(target, Tile) else None


def readable(source: StridedView | Tile) -> Tile:
    return source.of_scalars().tile() if isinstance(source, StridedView) else source
