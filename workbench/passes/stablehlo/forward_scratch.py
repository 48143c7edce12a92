"""Forwards each read of a scratch in its cheapest form, and only where that pays."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import ClassVar

from workbench.ir.model import Op, Value
from workbench.passes.stablehlo.accesses import ScratchAccess
from workbench.passes.stablehlo.constants import splat_of
from workbench.passes.stablehlo.editor import Editor
from workbench.passes.stablehlo.forms import Form, cheapest_form, reread_sources
from workbench.passes.stablehlo.gathers import table_entries
from workbench.passes.stablehlo.last_writer import SCATTER, LastWriters, Link, Scratch
from workbench.passes.stablehlo.reads import Read
from workbench.passes.stablehlo.rewrite import ScratchPass
from workbench.passes.stablehlo.tables import SMALL

_FEW_STREAMS = 4
# Costs are in elements copied.
_ONE_OP = 256
_SCATTER_FACTOR = 2
_STORE_FACTOR = 0.6


@dataclass(frozen=True, eq=False)
class _Reader:
    link: Link
    op: Op
    """The gather or slice; or the link's own scatter, whose result is read whole by `uses`."""
    uses: list[tuple[Op, int]]
    read: Read
    most_entries: int
    """The largest index table that may replace it."""

    @property
    def repeats(self) -> int:
        return math.prod(self.read.shape) - math.prod(self.read.without_repeats().shape)


@dataclass(frozen=True)
class ForwardScratch(ScratchPass):
    """Reads a scratch's updates directly, by slices or smaller gathers, where that is cheaper."""

    folded_only: ClassVar[bool] = False

    def rewrite(self, editor: Editor, writers: LastWriters) -> Iterator[tuple[Op, str]]:
        forms: dict[_Reader, Form] = {}
        outgoing = _outgoing(writers.ops)
        for scratch in writers.scratches:
            possible, staying = yield from _possible_forms(scratch, writers, outgoing)
            forms |= yield from _paying_forms(scratch, possible, staying)
        order = {op: place for place, op in enumerate(writers.ops)}
        for reader in sorted(forms, key=lambda each: order[each.op]):
            replaced = reader.link.value if reader.uses else reader.op.results[0]
            with editor.before(reader.op):
                editor.replace(replaced, forms[reader].emit(editor), reader.uses)


def _outgoing(ops: list[Op]) -> set[Value]:
    """Values that reach a return without passing a scatter. XLA reads those across their rows."""
    found: set[Value] = set()
    for op in reversed(ops):
        if op.name != SCATTER and (not op.results or not found.isdisjoint(op.results)):
            found.update(op.operands)
    return found


def _possible_forms(
    scratch: Scratch, writers: LastWriters, outgoing: set[Value]
) -> Generator[tuple[Op, str], None, tuple[dict[_Reader, Form], set[Link]]]:
    """Also gives the links that stay whatever is forwarded."""
    readers, forms, staying = [], {}, set()
    for link in scratch.links[1:]:
        outcomes = [(link.op, link.obstacle)] if link.obstacle else _reads_of(link, writers)
        for op, outcome in outcomes:
            if isinstance(outcome, str):
                staying.add(link)
                yield op, outcome
            else:
                readers.append(outcome)
    reread = reread_sources(reader.read for reader in readers)
    across = {reader for reader in readers if not reader.uses and reader.op.results[0] in outgoing}
    for reader in readers:
        form = cheapest_form(reader.read, reread, reader in across and len(across) > _FEW_STREAMS)
        if form and form.entries <= reader.most_entries:
            forms[reader] = form
            continue
        staying.add(reader.link)
        if form:
            yield reader.op, "forwarding would take a larger index table than there is now"
        else:
            yield reader.op, "its updates are read several times over, and would be recomputed"
    for link in reversed(scratch.links):
        if link in staying and link.parent:
            staying.add(link.parent)
    return forms, staying


def _paying_forms(
    scratch: Scratch, forms: dict[_Reader, Form], staying: set[Link]
) -> Generator[tuple[Op, str], None, dict[_Reader, Form]]:
    """A read pays together with the others that remove its scatters, or else by itself."""
    removing = {reader: form for reader, form in forms.items() if reader.link not in staying}
    gone = [link.writes.shape for link in scratch.links if link.writes and link not in staying]
    saved = sum(_SCATTER_FACTOR * (_ONE_OP + math.prod(shape)) for shape in gone)
    saved += sum(reader.repeats for reader in removing)
    if not staying:  # the scratch itself is never made
        saved += math.prod(scratch.shape)
    chain_pays = _copying(removing) <= saved
    paying = {}
    for reader, form in forms.items():
        with_others = reader in removing and (chain_pays or not form.pool)
        alone = not reader.uses and (reader.repeats > _copying({reader: form}) or not form.entries)
        if with_others or alone:
            paying[reader] = form
        elif reader in removing:
            yield reader.op, "reading the updates would copy more than the scatters do"
        else:
            yield reader.op, "its scratch is needed anyway, and reading the updates is no cheaper"
    return paying


def _copying(forms: dict[_Reader, Form]) -> int:
    pools = {
        form.pool.key: form.pool.size + _ONE_OP * len(reader.read.sources)
        for reader, form in forms.items()
        if form.pool
    }
    # XLA could have fused the old gather with its user, but stores what is gathered from a pool.
    stored = sum(math.prod(form.pool.shape) for form in forms.values() if form.pool)
    return sum(pools.values()) + int(_STORE_FACTOR * stored)


def _reads_of(link: Link, writers: LastWriters) -> Iterator[tuple[Op, _Reader | str]]:
    """Each read of the link, resolved; or why it stays."""
    others, is_top = [], True
    for op, index in writers.uses[link.value]:
        if writers.continues(op, index):
            is_top = False
        elif index == 0 and (access := writers.access_of(op)):
            yield op, _resolved(link, op, access, [])
        else:
            others.append((op, index))
    if not others:
        return
    whole = ScratchAccess.whole(link.scratch.shape)
    if not is_top:
        yield link.op, "its result is both read whole and written further"
    elif (
        splat_of(link.base.value) is None
        and link.scratch.writers(link, whole).min() <= link.base.number
    ):
        yield link.op, "it updates in place; anything else would copy its input"
    else:
        yield link.op, _resolved(link, link.op, whole, others)


def _resolved(
    link: Link, op: Op, access: ScratchAccess, uses: list[tuple[Op, int]]
) -> _Reader | str:
    read = link.scratch.resolve(link, access)
    if read is None:
        return "it draws on too many scatters to work out"
    return _Reader(link, op, uses, read, max(SMALL, table_entries(access.coordinates)))
