"""Runs a stage on the interpreter."""

from contextlib import suppress

from workbench.interpreter.engine.calls import CallLog
from workbench.interpreter.engine.definitions import USER_DEFINITIONS
from workbench.interpreter.execution import Execution
from workbench.interpreter.fast.wasm.emitter import Conflicts
from workbench.interpreter.fast.wasm.runner import ConflictSuspected
from workbench.interpreter.inspect.globals import note_globals
from workbench.interpreter.inspect.inspection import Inspection
from workbench.interpreter.inspect.probing import Prober
from workbench.interpreter.inspect.rounding import float_origins
from workbench.lowering.stage import Stage
from workbench.runs.request import RunRequest
from workbench.runs.result import Run


def interpret(stage: Stage, request: RunRequest) -> Run:
    """Runs a stage. A run that calls the user's Python is never started twice."""
    if not (request.externals or USER_DEFINITIONS):
        with suppress(ConflictSuspected):
            return _interpret(stage, request, "notice")
    return _interpret(stage, request, "refuse")


def _interpret(stage: Stage, request: RunRequest, conflicts: Conflicts) -> Run:
    execution = Execution(stage, request)
    execution.hot_loops.conflicts = conflicts
    inspection = Inspection(execution)
    machine = execution.machine
    prober = Prober(machine, request.probe) if request.probe else None
    run = execution.run()
    inspection.finish(run, execution.args)
    run.inspector = inspection
    for fault in run.faults:
        fault.run = run
    note_globals(run, machine)
    run.rounding, run.fast_math = float_origins(execution.convention, machine.compiler.definitions)
    run.calls, run.integer_spans = list(machine.state(CallLog)), machine.integer_spans
    run.observed = prober.finish() if prober else None
    machine.release()
    return run
