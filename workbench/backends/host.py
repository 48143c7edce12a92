"""Runs a lowered stage's host code in a worker, and serves it from here."""

from collections.abc import Callable, Sequence
from typing import Any

import psutil

from workbench import limits
from workbench.backends import jit
from workbench.backends.buffers import Bytes
from workbench.backends.callouts import Callouts
from workbench.backends.codegen.entry import Lowered
from workbench.ir.native.worker import Job, WorkerDied, WorkerTimeout
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Run, Trap

Launcher = Callable[[dict[str, Any], dict[str, Bytes]], dict[str, Bytes] | None]
"""Given a launch and its buffers, gives those that changed; or `None` to end the run."""

_ADVICE = "Run it on the interpreter, which names the op that goes wrong."


def seconds_allowed(request: RunRequest) -> float:
    return limits.RUN_SECONDS if request.timeout is None else request.timeout


def run_host(
    lowered: Lowered,
    request: RunRequest,
    arguments: Sequence[Any],
    callouts: Callouts,
    launch: Launcher | None = None,
    launched: Callable[[dict[str, Bytes]], None] | None = None,
) -> Run:
    run, timeout, started = callouts.run, seconds_allowed(request), False

    def on_message(message: tuple[int | None, Any]) -> Any:
        nonlocal started
        started, (number, payload) = True, message
        if number is None:
            run.run_seconds = payload
        elif launch and lowered.sites[number]["do"] == "launch":
            return launch(*payload)
        elif launched and lowered.sites[number]["do"] == "launched":
            launched(payload)
        else:
            return callouts.answer(lowered.sites[number], payload)
        return None

    memory = int(limits.WORKER_MEMORY_SHARE * psutil.virtual_memory().total)
    task = jit.Task(
        lowered.host,
        lowered.sites,
        lowered.stack_bytes,
        lowered.inputs,
        lowered.buffers,
        timeout,
        memory,
    )
    try:
        ending = Job(
            jit.run, timeout=min(timeout, 1e9) + limits.PASS_SECONDS, on_message=on_message
        )(task)
    except Trap as trap:
        run.faults.append(trap.fault)
        return callouts.finish(arguments, {}, {})
    except WorkerDied as death:
        if not started:
            raise Unsupported(f"LLVM could not compile this stage: it {death.message}") from None
        callouts.fault(
            "timeout" if isinstance(death, WorkerTimeout) else "crash",
            f"The compiled code {death.message}",
            None,
        )
        return callouts.finish(arguments, {}, {})
    run.compile_seconds += ending.compile_seconds
    if ending.timed_out:
        advice = "If the program does end, pass a larger timeout=."
        callouts.fault(
            "timeout", f"The compiled code was still running after {timeout:g} s. {advice}", None
        )
    elif ending.crash:
        callouts.fault("crash", f"The compiled code crashed ({ending.crash}). {_ADVICE}", None)
    return callouts.finish(arguments, lowered.placements, ending.buffers)
