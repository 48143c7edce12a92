"""Lowers a stage step by step. Whatever stops it, the stages so far remain."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import takewhile
from weakref import WeakValueDictionary

from workbench import limits
from workbench.contexts import holding
from workbench.errors import WorkbenchError
from workbench.interrupts import Interruptible
from workbench.ir.diagnostics import Diagnostic, excerpt
from workbench.ir.native.worker import Job, WorkerDied, WorkerTimeout
from workbench.ir.parsing import snapshot_of_text
from workbench.ir.snapshot import Snapshot
from workbench.ir.unreadable import Remade, has_sliced_descriptor
from workbench.lowering.apply import SAVING_UNVERIFIED, Outcome, module_after, run_steps
from workbench.lowering.foreign.named_pipeline import record_in_tool
from workbench.lowering.foreign.triton.passes import run_passes as run_triton_passes
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step

# While some trace holds a stage, a pipeline that starts the same way reuses it.
_made: WeakValueDictionary[tuple[int, Step], Stage] = WeakValueDictionary()
_counts_ops = ContextVar("counts_ops", default=False)


def counting_ops() -> AbstractContextManager[None]:
    """Has each stage's ops counted as it is made, which is far cheaper than doing so later."""
    return holding(_counts_ops, True)


class _Abandoned(Exception):
    """Ends a job whose further messages mean nothing."""


class Lowering:
    """Hands each new stage to `on_stage`. `timeout` is for each pass.

    Once a named pipeline has run in the user's tool, its passes take its place in `steps`.
    """

    def __init__(
        self,
        start: Stage,
        steps: list[Step],
        on_stage: Callable[[Stage], None],
        timeout: float | None = None,
    ) -> None:
        self._last = start
        self._steps, self._pending = steps, list(steps)
        self._on_stage = on_stage
        self._timeout = timeout or limits.PASS_SECONDS
        self._failure: Failure | None = None
        self._work = Interruptible()
        self._verifies_first = False

    def cancel(self) -> None:
        """From another thread: stops it, in the middle of a pass if need be."""
        self._work.interrupt()

    def run(self) -> Failure | None:
        try:
            self._work.run(self._run_steps)
        except KeyboardInterrupt:
            return self._stop("interrupted", "was interrupted") if self._pending else None
        except WorkerTimeout as death:
            return self._stop("timeout", f"was {death.message}; raise timeout= to wait longer")
        except WorkerDied as death:
            return self._stop("crash", death.message)
        except WorkbenchError as error:
            return self._stop("error", f"could not run: {error.message}", error.line)
        return self._failure

    def _run_in_tool(self) -> None:
        recorded = record_in_tool(self._last.snapshot, self._pending[0], self._timeout)
        at = len(self._steps) - len(self._pending)
        self._steps[at : at + 1] = self._pending[:1] = recorded.steps
        for outcome in recorded:
            self._receive(outcome)

    def _run_steps(self) -> None:
        while self._pending and not self._failure:
            step = self._pending[0]
            known = _made.get((id(self._last), step)) if step.is_repeatable else None
            if known:
                self._advance(known)
            elif step.opt:
                self._run_in_tool()
            elif step.triton:
                steps = list(takewhile(lambda each: each.triton, self._pending))
                run_triton_passes(self._last, steps, self._timeout, self._advance)
            else:
                self._run_in_worker()

    def _run_in_worker(self) -> None:
        given = self._last.snapshot.for_one_of(self._pending[0].builds)
        if _counts_ops.get() and given.is_bytecode:
            _ = given.op_names  # now, while a worker still holds the module
        is_saving = False

        def hear(message: Outcome | str) -> None:
            nonlocal is_saving
            is_saving = message == SAVING_UNVERIFIED
            if isinstance(message, Outcome):
                self._receive(message)
                if message.worker_went_on:
                    raise _Abandoned

        job = Job(run_steps, build=given.build, timeout=self._timeout, on_message=hear)
        try:
            job(given.data, list(self._pending), self._verifies_first, _counts_ops.get())
        except _Abandoned:
            pass
        except WorkerDied as death:
            if self._failure or not self._pending:
                return  # it had said all that there was to say
            if not is_saving or isinstance(death, WorkerTimeout):
                raise
            self._verifies_first = True  # the pass runs again, and the verifier says what is wrong

    def _receive(self, outcome: Outcome) -> None:
        step, result = self._pending[0], outcome.result
        if result is None:
            self._failure = self._failed(outcome.diagnostics)
            if outcome.raised:
                message = f"{self._failure.message}\n{outcome.raised.traceback()}"
                self._failure = replace(self._failure, message=message)
            return
        snapshot = result if isinstance(result, Snapshot) else snapshot_of_text(result, "upstream")
        last = self._last
        if snapshot == last.snapshot:
            snapshot = last.snapshot  # shares its text and plain data too
        elif step.is_repeatable and has_sliced_descriptor(snapshot.data):
            data = Remade(snapshot.data)
            data.remake = partial(module_after, last.snapshot.data, step)
            snapshot = Snapshot(data)
        said, seconds = outcome.diagnostics, outcome.seconds
        stage = Stage(
            snapshot, last.name, last.source, step, last, said, seconds, step.opt or last.opt
        )
        if step.is_repeatable:
            _made[id(last), step] = stage
        self._advance(stage)

    def _advance(self, stage: Stage) -> None:
        self._last = stage
        del self._pending[0]
        self._on_stage(stage)

    def _failed(self, said: Sequence[Diagnostic]) -> Failure:
        errors = [each for each in said if each.severity == "error"]
        if not errors:
            return self._stop("error", "failed, and MLIR gives no reason", others=said)
        first = errors[0]
        others = [each for each in said if each is not first]
        return self._stop("error", f"failed: {first.message}", first.line, first.column, others)

    def _stop(
        self,
        kind: str,
        happened: str,
        line: int | None = None,
        column: int | None = None,
        others: Sequence[Diagnostic] = (),
    ) -> Failure:
        step, last = self._pending[0], self._last
        where = f"{last.name}:{line}" if line else last.name
        parts = [f"{where}: {step} {happened}", excerpt(last.source, line, column)]
        message = "\n".join(filter(None, [*parts, *dict.fromkeys(str(o).strip() for o in others)]))
        return Failure(str(step), kind, message, line, last, step)
