"""Runs a stage on the interpreter."""

from workbench.interpreter.execution import Execution
from workbench.interpreter.inspect.inspection import Inspection
from workbench.interpreter.inspect.rounding import rounding_of
from workbench.lowering.stage import Stage
from workbench.runs.request import RunRequest
from workbench.runs.result import Run


def interpret(stage: Stage, request: RunRequest) -> Run:
    execution = Execution(stage, request)
    inspection = Inspection(execution)
    run = execution.run()
    inspection.finish(run, execution.args)
    run.inspector = inspection
    for fault in run.faults:
        fault.run = run
    run.rounding = rounding_of(execution.convention, execution.machine.compiler.definitions)
    execution.machine.release()
    return run
