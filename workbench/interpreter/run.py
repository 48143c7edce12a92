"""Runs a stage on the interpreter."""

from workbench.interpreter.execution import Execution
from workbench.interpreter.request import RunRequest
from workbench.interpreter.result import Run
from workbench.lowering.stage import Stage


def interpret(stage: Stage, request: RunRequest) -> Run:
    return Execution(stage, request).run()
