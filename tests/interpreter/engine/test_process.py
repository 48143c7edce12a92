import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from tests.interpreter.kernels import run

LAUNCH_THAT_CALLS = """func.func private @say()
func.func @main() attributes {gpu.kernel} { call @say() : () -> ()
  return }"""


def settings():
    return sys.stdout, sys.getrecursionlimit(), [pool["num_threads"] for pool in threadpool_info()]


def test_runs_that_overlap_keep_their_output_and_leave_the_process_as_it_was(capsys):
    before = settings()
    first_is_in, second_is_in, first_is_out = (threading.Event() for _ in range(3))

    def first():
        first_is_in.set()
        second_is_in.wait(30)
        print("first")

    def second():
        second_is_in.set()
        first_is_out.wait(30)
        print("second", sys.getrecursionlimit() >= 8000)

    with ThreadPoolExecutor() as pool:
        one = pool.submit(run, LAUNCH_THAT_CALLS, externals={"say": first})
        first_is_in.wait(30)
        print("the notebook's own")
        two = pool.submit(run, LAUNCH_THAT_CALLS, externals={"say": second})
        assert one.result().output == "first\n"
        first_is_out.set()
        assert two.result().output == "second True\n"
    assert capsys.readouterr().out == "the notebook's own\n"
    assert settings() == before
