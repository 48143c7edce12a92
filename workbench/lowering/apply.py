"""Runs steps on a native module, in the worker, and reports each stage as soon as it exists."""

import hashlib
import mmap
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.bindings import current_build, ir
from workbench.ir.diagnostics import Diagnostic, collected_diagnostics
from workbench.ir.native.modules import bytecode_of, keep, op_names_in, opened, portable_text
from workbench.ir.native.worker import usable_cores
from workbench.ir.native.worker_main import captured_output, tell, tell_meanwhile
from workbench.ir.parsing import build_for
from workbench.ir.snapshot import Snapshot
from workbench.lowering.sandbox import explain_denial, run_passes
from workbench.lowering.step import TRANSFORM_INTERPRETER, Step
from workbench.lowering.transform.audit import apply_audited
from workbench.lowering.transform.run import ScriptRun
from workbench.lowering.user.user_code import Raised, UserCodeFailed

_LARGE_BYTES = 2**17
"""Of bytecode. Past this, verifying and writing it take longer than a fork costs."""
_OUTPUT_CHARACTERS = 100_000
SAVING_UNVERIFIED = "saving"
"""Told before bytecode is written of IR that may be invalid, which can crash the writer."""


@dataclass(frozen=True)
class Outcome:
    result: Snapshot | str | None
    """`None` if the pass failed; text if the module now belongs in the other build."""
    diagnostics: tuple[Diagnostic, ...]
    seconds: float
    raised: Raised | None = None
    """What a user's Python pass raised."""
    worker_went_on: bool = False
    """It failed after the worker began the next pass, so the worker has to be ended."""


class _LastSaved:
    """A digest of the last stage's bytecode, in memory that the forks which save stages share."""

    def __init__(self, data: bytes) -> None:
        self._digest = mmap.mmap(-1, hashlib.sha256().digest_size)
        self.replace_by(data)

    def replace_by(self, data: bytes) -> bool:
        """Returns whether it was any different."""
        before, self._digest[:] = self._digest[:], hashlib.sha256(data).digest()
        return before != self._digest[:]


def run_steps(data: bytes, steps: Sequence[Step], verifies_first: bool, counts_ops: bool) -> None:
    """Tells an `Outcome` for each step, until one fails or needs another job."""
    last = _LastSaved(data)
    with opened(data) as module:
        for index, step in enumerate(steps):
            goes_on = index + 1 < len(steps) and _can_follow(step, steps[index + 1])
            is_upstream = current_build() == "upstream"
            verifies_last = is_upstream and not (verifies_first or step.python)
            # The next pass then starts on IR that may be invalid, which no user's code may see.
            saves_meanwhile = verifies_last and goes_on and not steps[index + 1].python
            start = time.perf_counter()
            succeeded, said, raised = apply_step(
                module, step, audits=True, verifies=not verifies_last
            )
            outcome = Outcome(None, tuple(said), time.perf_counter() - start, raised)
            if succeeded and saves_meanwhile and len(data) > _LARGE_BYTES and usable_cores() > 1:
                tell_meanwhile(partial(_saved_meanwhile, outcome, module, last))
                continue
            if succeeded and verifies_last:
                outcome = _saved_and_verified(outcome, module, last, counts_ops)
            elif succeeded:
                outcome = _saved(outcome, module, last)
            tell(outcome)
            if not isinstance(outcome.result, Snapshot):
                return
            data = outcome.result.data
            if not goes_on:
                if all(each.is_repeatable and not each.scripts for each in steps[: index + 1]):
                    keep(module, data)
                return


def module_after(data: bytes, step: Step) -> Any:
    with opened(data) as module:
        apply_step(module, step)
        return module


def _can_follow(step: Step, following: Step) -> bool:
    """A context never forgets a script, so a step with scripts has one to itself."""
    return current_build() in following.builds and not step.scripts and not following.scripts


def _saved_and_verified(
    outcome: Outcome, module: Any, last: _LastSaved, counts_ops: bool
) -> Outcome:
    """Many passes change nothing, and the bytecode shows that those need no verifying."""
    tell(SAVING_UNVERIFIED)
    data = bytecode_of(module)
    if not last.replace_by(data):
        return replace(outcome, result=Snapshot(data))
    if refusal := _refusal(outcome, module):
        return refusal
    counted = op_names_in(module) if counts_ops else None
    return replace(outcome, result=Snapshot(data, counted_ops=counted))


def _saved_meanwhile(outcome: Outcome, module: Any, last: _LastSaved) -> Outcome:
    outcome = _saved_and_verified(outcome, module, last, counts_ops=True)
    return replace(outcome, worker_went_on=outcome.result is None)


def _refusal(outcome: Outcome, module: Any) -> Outcome | None:
    """The outcome with what the verifier says, if the module is invalid."""
    with collected_diagnostics(module.context) as said, suppress(ir.MLIRError):
        if module.verify():
            return None
    return replace(outcome, diagnostics=(*outcome.diagnostics, *said))


def _saved(outcome: Outcome, module: Any, last: _LastSaved) -> Outcome:
    if current_build() == "jaxlib":
        text = portable_text(module)
        if build_for(text) == "upstream":
            return replace(outcome, result=text)
    last.replace_by(data := bytecode_of(module))
    return replace(outcome, result=Snapshot(data, current_build()))


def apply_step(
    module: Any, step: Step, *, audits: bool = False, verifies: bool = True
) -> tuple[bool, list[Diagnostic], Raised | None]:
    """Runs one step in place. Gives whether it succeeded, all that it said, and what it raised.

    With `audits`, what a transform script keeps quiet about is said too. Without `verifies`,
    what MLIR's own passes leave may be invalid.
    """
    raised = None
    with captured_output() as output, collected_diagnostics(module.context) as said:
        try:
            if step.python:
                for anchor in anchored_ops(module, step.anchors):
                    said.extend(step.python.run(anchor) or ())
                succeeded = module.verify()
            elif step.name == TRANSFORM_INTERPRETER:
                succeeded = (
                    apply_audited(module, step, said) if audits else ScriptRun(module, step).plain()
                )
            else:
                run_passes(module, step.nested, verifies=verifies, is_confined=step.is_confined)
                succeeded = True
        except ir.MLIRError:
            succeeded = False
        except WorkbenchError as error:
            said.append(Diagnostic("error", error.message, error.line))
            succeeded = False
            raised = error.raised if isinstance(error, UserCodeFailed) else None
    said += [
        Diagnostic("warning", f"there is no op named {anchor}, so this pass ran on nothing")
        for anchor in step.anchors
        if anchor != "any" and not step.python
        if not module.context.is_registered_operation(anchor)
    ]
    if printed := output.getvalue().strip():
        said.append(Diagnostic("output", printed[:_OUTPUT_CHARACTERS]))
    if step.is_confined and not (succeeded or step.python):
        said += explain_denial(said)
    return succeeded, said, raised


def anchored_ops(module: Any, anchors: Sequence[str]) -> list[Any]:
    """The ops that a pass nested under `anchors` runs on."""
    found = [module]
    for anchor in anchors:
        found = [
            op.operation
            for parent in found
            for region in parent.regions
            for block in region
            for op in block
            if op.operation.name == anchor or (anchor == "any" and len(op.regions))
        ]
    return found
