import ctypes
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil
import pytest

import workbench as wb
from workbench.ir.bindings import mlir_module
from workbench.ir.native import worker
from workbench.ir.native.worker import Job, WorkerDied, WorkerTimeout
from workbench.ir.native.worker_main import ask, tell


def adds(number):
    return f"""func.func @f() -> i32 {{
      %a = arith.constant {number} : i32
      %b = arith.addi %a, %a : i32
      return %b : i32
    }}"""


def test_an_abort_gives_its_last_words_and_the_next_call_works():
    def dies():
        print("about to go", flush=True)
        os.abort()

    with pytest.raises(WorkerDied, match=r"Aborted.*about to go"):
        Job(dies)()
    assert Job(divmod)(7, 2) == (3, 1)


def test_a_hang_that_holds_the_gil_times_out_and_keeps_what_it_told():
    def hangs():
        tell(os.getpid())
        ctypes.PyDLL(None).sleep(1000)

    told = []
    Job(int)()
    with pytest.raises(WorkerTimeout):
        Job(hangs, timeout=2, on_message=told.append)()
    assert not psutil.pid_exists(told[0])


def test_a_job_can_ask_its_caller():
    assert Job(lambda: ask(20) + 2, on_message=lambda number: 2 * number)() == 42


def test_a_warm_worker_follows_the_callers_limits_and_folder(monkeypatch, tmp_path):
    Job(int)()
    monkeypatch.setattr(wb.limits, "REWRITES", 7)
    monkeypatch.chdir(tmp_path)
    seen = Job(lambda: (import_module("workbench.limits").REWRITES, Path.cwd()))()
    assert seen == (7, tmp_path.resolve())


def test_a_worker_keeps_no_more_than_one_module():
    worker.end_workers()
    for number in range(5):
        trace = wb.load(adds(number)).lower("canonicalize")
        assert trace[1].module and trace[0].op_counts
    assert Job(lambda: mlir_module("ir").Context._get_live_count())() <= 1


def test_a_crash_while_saving_unverified_ir_has_the_pass_run_again():
    def break_the_writer():
        import_module("workbench.lowering.apply").bytecode_of = lambda module: os.abort()

    worker.end_workers()
    program, broken = wb.load(adds(4)), Job(os.getpid)()
    Job(break_the_writer)()
    assert "arith.constant 8 " in program.lower("canonicalize")[1].text
    assert not psutil.pid_exists(broken)


def test_a_worker_that_has_grown_is_replaced(monkeypatch):
    monkeypatch.setattr(worker, "_IDLE_BYTES", 2**20)
    assert not psutil.pid_exists(Job(os.getpid)())


def test_a_greedy_job_is_stopped(monkeypatch):
    Job(int)()
    monkeypatch.setattr(wb.limits, "WORKER_MEMORY_SHARE", 2**29 / psutil.virtual_memory().total)
    with pytest.raises(WorkerDied, match="GiB of memory"):
        Job(lambda: (b"x" * 2**30, time.sleep(60)))()


def test_a_busy_worker_dies_with_its_caller():
    script = (
        "import ctypes, os\n"
        "from workbench.ir.native.worker import Job\n"
        "from workbench.ir.native.worker_main import tell\n"
        "Job(lambda: (tell(os.getpid()), ctypes.PyDLL(None).sleep(100)),"
        " on_message=lambda pid: print(pid, flush=True))()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        orphan = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
    for _ in range(200):
        try:
            if orphan.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail("the worker outlived its caller")


def test_native_mlir_stays_out_of_the_callers_process():
    script = (
        "import sys, workbench as wb\n"
        "wb.example('scattered-load').lower('convert-vector-to-xegpu')[-1].module\n"
        "print([name for name in sys.modules if name.startswith(('mlir.', 'jax'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_worker_killed_while_idle_is_replaced():
    os.kill(Job(os.getpid)(), signal.SIGKILL)
    assert "arith.constant 6 " in wb.load(adds(3)).lower("canonicalize")[-1].text


def test_a_death_after_the_last_stage_loses_nothing(monkeypatch):
    class DyingLate(Job):
        def __call__(self, *args):
            super().__call__(*args)
            raise WorkerDied("crashed (Killed)")

    monkeypatch.setattr("workbench.lowering.runner.Job", DyingLate)
    trace = wb.load(adds(4)).lower("cse,canonicalize")
    assert trace.failure is None and "arith.constant 8 " in trace[2].text


def test_two_threads_and_random_kills_never_give_a_wrong_result():
    finished = threading.Event()

    def kill_now_and_then():
        chance = random.Random(0)
        for _ in range(4):
            if finished.wait(chance.uniform(0.05, 0.6)):
                return
            for child in psutil.Process().children():
                with suppress(psutil.NoSuchProcess):
                    if "workbench.ir.native.worker_main" in child.cmdline():
                        child.kill()
                        break

    def folded(number):
        try:
            trace = wb.load(adds(number)).lower("cse,canonicalize")
            return trace.failure.message if trace.failure else trace[-1].text
        except wb.WorkbenchError as error:
            return error.message

    killer = threading.Thread(target=kill_now_and_then)
    killer.start()
    try:
        with ThreadPoolExecutor(2) as pool:
            texts = list(pool.map(folded, range(60)))
    finally:
        finished.set()
        killer.join()
    wrong = [text for n, text in enumerate(texts) if f"arith.constant {2 * n} " not in text]
    assert len(wrong) <= 4
    assert all("Killed" in text for text in wrong)
    assert "arith.constant 10 " in folded(5)
    assert len(worker.idle_process_ids()) <= 4
