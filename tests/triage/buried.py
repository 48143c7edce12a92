"""Hides a small wrong program among hundreds of ops that have nothing to do with its bug."""

import random
import re

import workbench as wb
from tests.support import CASES

BUFFER = "memref<16xi32>"
_KINDS = ("addi", "subi", "muli", "xori", "andi", "ori", "maxsi", "minui")


def passes_of(path):
    return re.search(r"PASSES: (.*)", path.read_text())[1]


def wrong_cases():
    """Those that the interpreter can show."""
    paths = [*sorted(CASES.glob("wrong/*")), *sorted(CASES.glob("missed/*"))]
    return [path for path in paths if not path.stem.startswith(("spirv", "xla"))]


def count_ops(program):
    return sum(1 for _ in program.module.walk())


class Filler:
    """Statements that compute on a buffer of their own, in loops and branches too."""

    def __init__(self, seed):
        self.chance, self.names, self.ops = random.Random(seed), 0, 0

    def name(self):
        self.names += 1
        return f"%n{self.names}"

    def chain(self, values, length):
        lines = []
        for _ in range(length):
            left, right, made = values[-1], self.chance.choice(values), self.name()
            lines.append(f"{made} = arith.{self.chance.choice(_KINDS)} {left}, {right} : i32")
            values.append(made)
        self.ops += length
        return lines

    def statement(self, is_stored):
        at, first, second, result, inner = (self.name() for _ in range(5))
        lines = [
            f"{at} = arith.constant {self.chance.randrange(1, 16)} : index",
            f"{first} = memref.load %noise[{at}] : {BUFFER}",
            f"{second} = arith.constant {self.chance.randrange(3, 99)} : i32",
        ]
        values = [second, first]
        lines += self.chain(values, self.chance.randrange(2, 7))
        shape, body = self.chance.choice(["plain", "loop", "branch"]), [*values, inner]
        if shape == "loop":
            head = f"affine.for {self.name()} = 0 to 4 iter_args({inner} = {values[-1]}) -> i32"
            lines += [f"{result} = {head} {{", *self.chain(body, 3)]
            lines += [f"affine.yield {body[-1]} : i32 }}"]
        elif shape == "branch":
            lines += [f"{inner} = arith.cmpi slt, {values[-1]}, {first} : i32"]
            lines += [f"{result} = scf.if {inner} -> i32 {{", *self.chain(body := values[:], 3)]
            lines += [f"scf.yield {body[-1]} : i32 }} else {{ scf.yield {first} : i32 }}"]
        self.ops += 3 + is_stored + {"plain": 0, "loop": 2, "branch": 4}[shape]
        last = values[-1] if shape == "plain" else result
        return lines + [f"memref.store {last}, %noise[{at}] : {BUFFER}"] * is_stored


def buried(path, ops=300, seed=0):
    """The text of the case, with filler between the statements of each of its functions."""
    program, filler = wb.load(path), Filler(seed)
    lines = [[line] for line in program.text.split("\n")]
    functions = [op for op in program.module.walk() if "function_type" in op.attributes]
    functions = [op for op in functions if op.regions[0]]
    # In a kernel every subgroup would run the stores, and they would race.
    is_kernel = functions[0].name == "gpu.func"
    for head in (lines[function.line - 1] for function in functions):
        if is_kernel:
            head[0] = re.sub(r"\)( ->| kernel)", rf", %noise: {BUFFER})\1", head[0], count=1)
        else:
            head.append(f"%noise = memref.get_global @noise : {BUFFER}")
    if not is_kernel:
        values = list(range(3, 19))
        lines[program.module.line - 1].append(f"memref.global @noise : {BUFFER} = dense<{values}>")
    places = [op.line for function in functions for op in function.children()]
    while filler.ops < ops - count_ops(program):
        lines[filler.chance.choice(places) - 1][:0] = filler.statement(not is_kernel)
    return "\n".join(line for group in lines for line in group)
