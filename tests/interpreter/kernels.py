"""Short ways to write and run the engine's test programs."""

import workbench as wb
from workbench.interpreter.run import interpret
from workbench.runs.request import RunRequest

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


def type_of(array, container="tensor"):
    element = f"{array.dtype.kind}{8 * array.itemsize}".replace("b8", "i1")
    return f"{container}<{''.join(f'{size}x' for size in array.shape)}{element}>"


def generic(loops, body, *arrays):
    """@main with one linalg.generic, whose body takes %x0, %x1, ... and makes %y.

    `loops` names the axes of each array, as in "ik,kj,ij". The last array is the output.
    """
    names, types = loops.split(","), list(map(type_of, arrays))
    dims = sorted(set("".join(names)))
    maps = ", ".join(f"affine_map<({','.join(dims)}) -> ({','.join(each)})>" for each in names)
    kinds = ", ".join('"parallel"' if dim in names[-1] else '"reduction"' for dim in dims)
    elements = [type_[7:-1].split("x")[-1] for type_ in types]
    *inputs, output = (f"%a{at}" for at in range(len(arrays)))
    op = f"""%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
        ins({", ".join(inputs)} : {", ".join(types[:-1])}) outs({output} : {types[-1]}) {{
      ^bb0({", ".join(f"%x{at}: {element}" for at, element in enumerate(elements))}):
        {body}
        linalg.yield %y : {elements[-1]}
      }} -> {types[-1]}
      return %r : {types[-1]}"""
    return host(", ".join(f"%a{at}: {type_}" for at, type_ in enumerate(types)), op, types[-1])
