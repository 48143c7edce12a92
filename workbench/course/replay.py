"""Runs the cells of a notebook with no kernel, as the process that grades a learner's work.

It reads the cells and their time limit as JSON, and prints a line of JSON for each that raises.
"""

import json
import os
import signal
import sys

from IPython.core.interactiveshell import InteractiveShell


def main() -> None:
    cells, seconds = json.load(sys.stdin)
    errors = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    shell = InteractiveShell.instance(ast_node_interactivity="none")  # drawing takes the most time
    shell.run_cell("import workbench as wb\n%load_ext workbench")
    signal.signal(signal.SIGALRM, signal.default_int_handler)  # as an interrupt of a kernel
    for number, cell in enumerate(cells, 1):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        result = shell.run_cell(cell)
        signal.setitimer(signal.ITIMER_REAL, 0)
        if error := result.error_before_exec or result.error_in_exec:
            is_late = isinstance(error, KeyboardInterrupt)
            said = f"ran for over {seconds:g} s" if is_late else f"raised {error!r:.200}"
            print(json.dumps(f"code cell {number} {said}"), file=errors, flush=True)


if __name__ == "__main__":
    main()
