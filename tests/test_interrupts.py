import threading
import time

import pytest

import workbench as wb
from workbench.interrupts import Interruptible


def test_another_thread_ends_the_call():
    work, started = Interruptible(), threading.Event()

    def spin():
        started.set()
        while True:
            pass

    threading.Thread(target=lambda: started.wait() and work.interrupt()).start()
    with pytest.raises(KeyboardInterrupt):
        work.run(spin)


def test_an_interrupt_before_the_call_counts_and_one_after_it_does_not():
    early, late = Interruptible(), Interruptible()
    early.interrupt()
    with pytest.raises(KeyboardInterrupt):
        early.run(pytest.fail)
    assert late.run(lambda: 1) == 1
    late.interrupt()
    assert sum(range(1000)) == 499500


def test_cancel_ends_a_pass_that_hangs(tmp_path):
    def hang(module):
        (tmp_path / "started").touch()
        time.sleep(600)

    trace = wb.example("matmul").lower(["cse", hang], wait=False)
    while not (tmp_path / "started").exists():
        time.sleep(0.01)
    trace.cancel()
    assert (len(trace.wait()), trace.failure.kind) == (2, "interrupted")
