"""Compiles a Triton kernel in a worker, and keeps the IR after each pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.native.worker import Job, WorkerDied, WorkerTimeout
from workbench.lowering.foreign.triton import native
from workbench.lowering.foreign.triton.passes import read_target, step_of
from workbench.lowering.foreign.triton.shipping import ship
from workbench.lowering.foreign.triton.stages import make_stage
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step


@dataclass
class Compilation:
    name: str
    stages: list[Stage] = field(default_factory=list)
    failure: Failure | None = None
    kept: list[tuple[int, ...]] = field(default_factory=list)
    """The path among the parameters to each argument that Triton did not make a constant."""
    _running: Step | None = None

    def run(
        self,
        kernel: object,
        arguments: Mapping[str, object],
        options: Mapping[str, object],
        target: str,
    ) -> None:
        """A pass that fails or crashes ends the stages, and becomes `failure`."""
        job = Job(native.compile_kernel, timeout=limits.PASS_SECONDS, on_message=self._hear)
        try:
            job(ship((kernel, arguments)), options, read_target(target))
        except WorkbenchError as error:
            if not self._running:
                raise WorkbenchError(
                    f"Triton cannot compile {self.name}: {error.message}"
                ) from None
            died = "timeout" if isinstance(error, WorkerTimeout) else "crash"
            kind, step = died if isinstance(error, WorkerDied) else "error", self._running
            message = f"{self.name}: {step} {'failed: ' * (kind == 'error')}{error.message}"
            self.failure = Failure(str(step), kind, message, None, self.stages[-1], step)

    def _hear(self, message: native.TritonPass | native.Printed | list[tuple[int, ...]]) -> None:
        if isinstance(message, native.TritonPass):
            self._running = step_of(message)
        elif isinstance(message, native.Printed):
            previous = self.stages[-1] if self.stages else None
            self.stages.append(make_stage(message.text, self.name, self._running, previous))
            self._running = None
        else:
            self.kept = message
