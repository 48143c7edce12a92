"""Plants faults that only some inputs show, in functions that take arguments.

Whether a fault changes anything is settled apart from `check`: by brute force on inputs drawn here,
compared bit for bit.
"""

import re
from dataclasses import replace

import numpy as np

import workbench as wb
from tests.support import CASES
from workbench.program import trace_of_stages

PIPELINE = """canonicalize, one-shot-bufferize{bufferize-function-boundaries}, convert-linalg-to-loops,
  lower-affine, cse, convert-scf-to-cf, expand-strided-metadata, convert-vector-to-llvm,
  convert-arith-to-llvm"""

SWAPS = [
    "slt sle", "sgt sge", "slt ult", "sgt ugt", "sge uge", "olt ole", "ogt oge", "olt ult", "ogt ugt",
    "oge uge", "divsi divui", "divsi floordivsi", "remsi remui", "shrsi shrui", "extsi extui",
    "minsi minui", "maxsi maxui", "maximumf maxnumf", "minimumf minnumf", "roundeven round",
    "index_castui index_cast", "sdiv udiv", "srem urem", "ashr lshr", "sext zext", "smin umin",
    "smax umax", "maximum maxnum", "minimum minnum", "fptosi fptoui",
]  # fmt: skip
INTEGER_OP = re.compile(r"(%\w+) = (arith\.(?:addi|subi|muli|minsi|maxsi|divsi|remsi) (%\w+), %\w+ : (i32|i64|i16|index))\n")  # fmt: skip


def traces(which=slice(None)):
    return [each.lower(PIPELINE) for each in wb.load(CASES / "functions" / "functions.mlir")[which]]


def mutants(text, chance):
    """Each kind of fault, with the text that has it."""
    for pair in SWAPS:
        for old, new in (pair.split(), pair.split()[::-1]):
            for found in re.finditer(rf"(?<=[. \"]){old}\b", text):
                yield "operator", text[: found.start()] + new + text[found.end() :]
    for found in re.finditer(r"arith\.(addi|subi|muli) %\w+, %\w+(?= : (?!index))", text):
        yield "flag", f"{text[: found.end()]} overflow<nsw>{text[found.end() :]}"
    for found in re.finditer(r"(?<=constant[ (<])-?\d{3,}(?= : i)", text):
        yield "limit", text[: found.start()] + str(int(found[0]) + 1) + text[found.end() :]
    for found in INTEGER_OP.finditer(text):
        name, op, operand, type_ = found.groups()
        rare = chance.choice([0, -1, 17, 64, 1000, -77])
        guarded = f"""%right = {op}
          %rare = arith.constant {rare} : {type_}
          %wrong = arith.constant 3 : {type_}
          %is_rare = arith.cmpi eq, {operand}, %rare : {type_}
          {name} = arith.select %is_rare, %wrong, %right : {type_}\n"""
        yield "guard", text[: found.start()] + guarded + text[found.end() :]


def planted(trace, chance):
    """A kind of fault, a stage's index, and the trace with that fault there."""
    index = chance.choice([n for n, stage in enumerate(trace) if stage.changed])
    kind, text = chance.choice(list(mutants(trace[index].text, chance)))
    faulty = wb.Program(replace(trace[index].stage, snapshot=wb.load(text).stage.snapshot))
    rest = faulty.lower(trace.steps[index:]) if trace.steps[index:] else wb.Trace.of(faulty)
    return kind, index, trace_of_stages(rest[-1].stage.lineage(), rest.failure)


def drawn_like(value, size, chance):
    dtype, shape = value.dtype, [size if n == 13 else n for n in value.shape]
    if dtype.kind == "f":
        pool = [0, -0.0, 0.5, 1, 2.5, 3, -3, 127.5, -128.5, np.nan, np.inf, -np.inf, 0.3, -7.1]
    else:
        edges = np.iinfo(dtype if dtype.itemsize < 8 else np.int16)
        pool = [*range(-3, 20), 64, 673, 257, 258, 400, 1000, 999, 1001, -77, edges.min, edges.max]
    pool = chance.choice(pool, chance.choice([2, 4, 30]))
    return np.asarray(chance.choice(pool, shape)).astype(dtype)[()]


def differ_on(before, after, args, **launch):
    old = before.run(*args, **launch)
    if old.faults or old.undefined:
        return False
    new = after.run(*args, timeout=2, **launch)
    pairs = zip(old.results + old.args, new.results + new.args, strict=False)
    is_equal = all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)
    return bool(new.faults or new.undefined) or not is_equal


def found_share(trace, chance, count, tries=300):
    """For each planted fault that the first input hides and another shows: its kind, and whether
    `check` blamed its stage."""
    launch = {"grid": 7, "block": 32} if "gpu.func" in trace[0].text else {}
    first, numbers = trace[0].run().args, np.random.default_rng(chance.randrange(2**32))
    for _ in range(count):
        try:
            kind, index, mutant = planted(trace, chance)
        except (wb.WorkbenchError, IndexError):  # the verifier caught it, or there is no place
            continue
        if differ_on(trace[0], mutant[index], ()):
            continue
        report = mutant.check()
        if report.witness:
            found = report.witness
            assert differ_on(
                trace[0], mutant[report.first_bad], found.args, grid=found.grid, block=found.block
            )
            yield kind, report.first_bad == index, mutant
            continue
        for _ in range(tries):
            size = numbers.choice([0, 1, 2, 8, 9, 18])
            if differ_on(
                trace[0], mutant[index], [drawn_like(a, size, numbers) for a in first], **launch
            ):
                yield kind, False, mutant
                break
