"""Short ways to write and run the engine's test programs."""

import workbench as wb
from workbench.interpreter.request import RunRequest
from workbench.interpreter.run import interpret

CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 3, 4, 8, 16, 32))


def run(program, *args, **options):
    program = wb.load(program) if isinstance(program, str) else program
    return interpret(program.stage, RunRequest(args, **options))


def host(parameters, body, results=""):
    """@main, in which %c0, %c1 and a few more are defined."""
    ending = "" if "return" in body.split()[-40:] else "return"
    return f"func.func @main({parameters}) -> ({results}) {{\n{CONSTANTS}\n{body}\n{ending}\n}}"


def kernel(parameters, body, attributes=""):
    """A kernel in which %t and %b are the thread's and the workgroup's x."""
    return f"""gpu.module @m {{
      gpu.func @kernel({parameters}) kernel {attributes} {{
        {CONSTANTS}
        %t = gpu.thread_id x
        %b = gpu.block_id x
        {body}
        gpu.return
      }}
    }}"""


def only_fault(text, *args, **options):
    """The run's one fault, and the line of IR that it names."""
    program = wb.load(text)
    (fault,) = run(program, *args, **options).faults
    assert f"line {fault.line}:" in fault.message
    return fault, program.text.splitlines()[fault.line - 1]
