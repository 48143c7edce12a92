"""Runs a stage on the interpreter."""

from workbench.interpreter.engine.calls import CallLog
from workbench.interpreter.execution import Execution
from workbench.interpreter.inspect.globals import note_globals
from workbench.interpreter.inspect.inspection import Inspection
from workbench.interpreter.inspect.probing import Prober
from workbench.interpreter.inspect.rounding import float_origins
from workbench.lowering.stage import Stage
from workbench.runs.request import RunRequest
from workbench.runs.result import Run


def interpret(stage: Stage, request: RunRequest) -> Run:
    execution = Execution(stage, request)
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
