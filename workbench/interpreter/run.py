"""Runs a stage on the interpreter."""

from workbench.interpreter.execution import Execution
from workbench.interpreter.inspection import Inspection
from workbench.interpreter.request import RunRequest
from workbench.interpreter.result import Run
from workbench.interpreter.rounding import rounding_of
from workbench.lowering.stage import Stage


def interpret(stage: Stage, request: RunRequest) -> Run:
    execution = Execution(stage, request)
    inspection = Inspection(execution)
    run = execution.run()
    inspection.finish(run, execution.kept_args)
    run.inspector = inspection
    for fault in run.faults:
        fault.run = run
    run.rounding = rounding_of(execution.convention, execution.machine.compiler.definitions)
    execution.machine.release()
    return run
