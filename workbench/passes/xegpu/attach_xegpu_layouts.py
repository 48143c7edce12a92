"""The pass `attach-xegpu-layouts`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import Diagnostic
from workbench.layouts import LayoutAttribute
from workbench.layouts.xegpu import derived
from workbench.passes import building as build
from workbench.passes.base import Pass, remark
from workbench.passes.calls import KERNELS, Calls
from workbench.passes.xegpu import kernels
from workbench.passes.xegpu.distribution.attaching import Attachment, accesses_in
from workbench.passes.xegpu.distribution.preparing import fold_ahead
from workbench.passes.xegpu.distribution.workgroups import Workgroup


def _option(help_: str) -> Any:
    return field(default=(), metadata={"help": help_})


@dataclass(frozen=True)
class AttachXegpuLayouts(Pass):
    """Puts a layout on XeGPU loads and stores, and derives the layout of every other vector."""

    sg_layout: tuple[int, ...] = _option("The grid of subgroups")
    sg_data: tuple[int, ...] = _option("One subgroup's tile; by default, an even split")
    inst_data: tuple[int, ...] = _option("One instruction's tile")
    lane_layout: tuple[int, ...] = _option("The grid of lanes")
    lane_data: tuple[int, ...] = _option("One lane's piece")
    order: tuple[int, ...] = _option("The axes, fastest first, along which owners are numbered")

    def run(self, module: Any) -> Iterator[Diagnostic]:
        given = {name: tuple(numbers) for name, numbers in asdict(self).items() if numbers}
        if not given:
            raise WorkbenchError(
                "It needs a layout, as in attach-xegpu-layouts{sg-layout=4,2 sg-data=8,16}."
            )
        attribute = LayoutAttribute(**given)
        if not _kernels_in(module):
            yield remark(module, "has no XeGPU load or store; run transfer-to-scatter first")
            return
        if derived.distributable(attribute) != attribute:
            yield remark(module, "gets no inst-data: with order, wg-to-sg needs lane-layout too")
        for function in filter(lambda op: op.name != "gpu.launch", _functions_in(module)):
            if any(map(accesses_in, _functions_in(function))):
                fold_ahead(function)
        calls = Calls(module)
        attachments = [Attachment(kernel, attribute, calls) for kernel in _kernels_in(module)]
        if attribute.subgroups > 1:
            yield from _drop_obstructed(attachments, calls)
        yield from _drop_misfits(attachments)
        if attribute.subgroups > 1:  # a call to one that was dropped may be an obstacle too
            yield from _drop_obstructed(attachments, calls)
        for each in attachments:
            yield from each.attach()
        if attribute.subgroups > 1:
            lanes = attribute.lanes if attribute.lane_layout else kernels.SUBGROUP_SIZE
            yield from _workgroup_of(attachments, calls).prepare(attribute.subgroups * lanes)


def _drop_obstructed(attachments: list[Attachment], calls: Calls) -> Iterator[Diagnostic]:
    workgroup = Workgroup([each.kernel for each in attachments], calls)
    for each in attachments:
        if obstacle := workgroup.obstacle(each.kernel):
            attachments.remove(each)
            yield remark(each.kernel, f"left as it is, because {obstacle}")
            yield from _drop_obstructed(attachments, calls)
            return


def _drop_misfits(attachments: list[Attachment]) -> Iterator[Diagnostic]:
    misfits = [(each, misfit) for each in attachments if (misfit := each.misfit())]
    if misfits and len(misfits) == len(attachments):
        raise misfits[0][1]
    for each, misfit in misfits:
        attachments.remove(each)
        yield remark(each.kernel, f"left as it is, because {misfit.message}")


def _workgroup_of(attachments: list[Attachment], calls: Calls) -> Workgroup:
    """A kernel in which nothing took a layout belongs to it only if the others' callers call it."""
    callers = calls.with_callers(*(each.kernel for each in attachments if each.has_layouts))
    attached = [each.kernel for each in attachments]
    joined = [k for k in attached if any(caller in callers for caller in calls.with_callers(k))]
    return Workgroup(joined, calls)


def _functions_in(scope: Any) -> list[Any]:
    return [op for op in (scope.operation, *build.nested_ops(scope)) if op.name in KERNELS]


def _kernels_in(scope: Any) -> list[Any]:
    return list(filter(accesses_in, _functions_in(scope)))
