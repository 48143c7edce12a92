"""Random loops over vectors, tiles of buffers and tensors, some of which are undefined or wrong."""

import random
from itertools import count

ROWS, COLUMNS = 6, 12
STEPS = """compute function choose rearrange reduce contract read read write write masked scratch
    slices branch"""
KINDS = {"f": ["add", "mul", "maximumf", "minnumf"], "i": ["add", "mul", "xor", "maxui", "minsi"]}
OPS = {
    "f": ["arith.addf", "arith.subf", "arith.mulf", "arith.maximumf", "arith.minnumf"],
    "i": ["arith.addi", "arith.muli", "arith.xori", "arith.maxsi", "arith.andi"],
}
CONTRACT = """vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
  affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}"""


class TileWriter:
    """@main(%a, %t) has a loop that carries a vector and a tensor, and uses a scratch buffer.

    With `risk`, that share of choices may go out of bounds, or use poison or unwritten memory.
    """

    def __init__(self, seed, element, risk=0.0):
        self.random, self.risk, self.element = random.Random(seed), risk, element
        self.kind = "i" if element[0] == "i" else "f"
        self.lines, self.numbers = [], count()
        self.buffer, self.tensor = (
            f"{c}<{ROWS}x{COLUMNS}x{element}>" for c in ("memref", "tensor")
        )
        self.tile, self.row = f"vector<4x4x{element}>", f"vector<4x{element}>"
        self.tiles, self.tensors = ["%v"], ["%u"]

    def program(self, ops=14):
        for _ in range(ops):
            getattr(self, self.random.choice(STEPS.split()))()
        constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(COLUMNS + 2))
        one, results = "1" if self.kind == "i" else "1.0", f"{self.tile}, {self.tensor}"
        fill = f"linalg.fill ins(%one : {self.element}) outs(%b : {self.buffer})"
        return f"""func.func @main(%a: {self.buffer}, %t: {self.tensor}) -> ({results}) {{
          {constants}
          %one = arith.constant {one} : {self.element}
          %poison = ub.poison : {self.element}
          %b = memref.alloc() : {self.buffer}
          {"" if self.dares(3) else fill}
          %first = vector.broadcast %one : {self.element} to {self.tile}
          %r:2 = scf.for %i = %c0 to %c9 step %c1 iter_args(%v = %first, %u = %t) -> ({results}) {{
            {chr(10).join(self.lines)}
            scf.yield {self.tiles[-1]}, {self.tensors[-1]} : {results} }}
          return %r#0, %r#1 : {results} }}"""

    def dares(self, times=1):
        return self.random.random() < times * self.risk

    def new(self, text):
        self.lines.append(f"{(name := f'%x{next(self.numbers)}')} = {text}")
        return name

    def pick(self):
        return self.random.choice(self.tiles[-4:])

    def keep(self, text):
        self.tiles.append(self.new(text))

    def below(self, end):
        sum_ = self.new(f"arith.addi %i, %c{self.random.randrange(5)} : index")
        return self.new(f"arith.remui {sum_}, %c{end + self.dares()} : index")

    def corner(self):
        return f"{self.below(ROWS - 3)}, {self.below(COLUMNS - 3)}"

    def line_of(self, tile=None):
        at = self.random.randrange(4)
        return self.new(f"vector.extract {tile or self.pick()}[{at}] : {self.row} from {self.tile}")

    def put_line(self, line):
        at = self.random.randrange(4)
        self.keep(f"vector.insert {line}, {self.pick()}[{at}] : {self.row} into {self.tile}")

    def mask(self, rank):
        sizes = ", ".join(self.below(6) for _ in range(rank))
        return self.new(f"vector.create_mask {sizes} : vector<{'4x' * rank}i1>")

    def compute(self):
        self.keep(
            f"{self.random.choice(OPS[self.kind])} {self.pick()}, {self.pick()} : {self.tile}"
        )

    def function(self):
        if self.kind == "i":
            flag = "overflow<nsw>" * self.dares(3)
            return self.keep(f"arith.muli {self.pick()}, {self.pick()} {flag} : {self.tile}")
        name = self.random.choice(["tanh", "sin", "fma"])
        given = ", ".join(self.pick() for _ in range(3 if name == "fma" else 1))
        return self.keep(f"math.{name} {given} : {self.tile}")

    def choose(self):
        compare = "arith.cmpi slt" if self.kind == "i" else "arith.cmpf olt"
        holds = self.new(f"{compare}, {self.pick()}, {self.pick()} : {self.tile}")
        self.keep(
            f"arith.select {holds}, {self.pick()}, {self.pick()} : vector<4x4xi1>, {self.tile}"
        )

    def rearrange(self):
        self.keep(f"vector.transpose {self.pick()}, [1, 0] : {self.tile} to {self.tile}")
        picks = [self.random.randrange(8) for _ in range(4)]
        element = self.new(
            f"vector.extract {self.line_of()}[{self.below(4)}] : {self.element} from {self.row}"
        )
        changed = self.new(
            f"vector.insert {element}, {self.line_of()}[{self.below(4)}] : {self.element} into {self.row}"
        )
        lines = f"{changed}, {self.line_of()}"
        self.put_line(self.new(f"vector.shuffle {lines} {picks} : {self.row}, {self.row}"))

    def reduce(self):
        kind, axis = self.random.choice(KINDS[self.kind]), self.random.randrange(2)
        given = f"<{kind}>, {self.pick()}, {self.line_of()} [{axis}]"
        self.put_line(self.new(f"vector.multi_reduction {given} : {self.tile} to {self.row}"))

    def contract(self):
        types = f"{self.tile}, {self.tile} into {self.tile}"
        self.keep(f"{CONTRACT} {self.pick()}, {self.pick()}, {self.pick()} : {types}")
        given = f"{self.line_of()}, {self.line_of()}, {self.pick()}"
        self.keep(f"vector.outerproduct {given} : {self.row}, {self.row}")

    def transfer(self):
        """Returns the indices, the mask and the attributes."""
        turned = "permutation_map = affine_map<(i, j) -> (j, i)>, " * (self.random.random() < 0.3)
        mask = f", {self.mask(2)}" if self.random.random() < 0.4 else ""
        if self.random.random() < 0.5:
            return self.corner(), mask, f"{{{turned}in_bounds = [true, true]}}"
        anywhere = f"{self.below(ROWS)}, {self.below(COLUMNS)}"
        return anywhere, mask, f"{{{turned}in_bounds = [false, false]}}"

    def read(self):
        sources = [("%a", self.buffer), ("%b", self.buffer), (self.tensors[-1], self.tensor)]
        (source, type_), (at, mask, attributes) = self.random.choice(sources), self.transfer()
        padding = "%poison" if self.dares(3) else "%one"
        given = f"{source}[{at}], {padding}{mask} {attributes}"
        self.keep(f"vector.transfer_read {given} : {type_}, {self.tile}")

    def write(self):
        at, mask, attributes = self.transfer()
        text = f"vector.transfer_write {self.pick()}, {{}}[{at}]{mask} {attributes} : {self.tile}, "
        if (target := self.random.choice(["%a", "%b", None])) is None:
            older = self.random.choice(self.tensors[-2:])
            self.tensors.append(self.new(text.replace("{}", older) + self.tensor))
        else:
            self.lines.append(text.replace("{}", target) + self.buffer)

    def masked(self):
        types = f"{self.buffer}, vector<4xi1>, {self.row}"
        given = f"%b[{self.corner()}], {self.mask(1)}, {self.line_of()}"
        self.put_line(line := self.new(f"vector.maskedload {given} : {types} into {self.row}"))
        self.lines.append(
            f"vector.maskedstore %a[{self.corner()}], {self.mask(1)}, {line} : {types}"
        )

    def view(self, buffer):
        type_ = f"memref<4x4x{self.element}, strided<[{COLUMNS}, 1], offset: ?>>"
        text = f"memref.subview {buffer}[{self.corner()}] [4, 4] [1, 1] : {self.buffer} to {type_}"
        return self.new(text), type_

    def scratch(self):
        small, how = f"memref<4x4x{self.element}>", self.random.choice(["alloc", "alloca"])
        own, (source, type_), (target, _) = (
            self.new(f"memref.{how}() : {small}"),
            *map(self.view, ["%a", "%b"]),
        )
        if not self.dares(2):
            self.lines.append(f"memref.copy {source}, {own} : {type_} to {small}")
        free = [f"memref.dealloc {own} : {small}"] * (how == "alloc")
        if self.dares():
            late = self.new("arith.cmpi eq, %i, %c7 : index")
            self.lines.append(f"scf.if {late} {{ {''.join(free)} }}")
        product = f"linalg.matmul ins({own}, {source} : {small}, {type_}) outs({target} : {type_})"
        self.lines += [product, *free]

    def slices(self):
        rows, columns = self.below(4), self.below(4)
        small, where = f"tensor<?x?x{self.element}>", f"[{rows}, {columns}] [1, 1]"
        first, second = (
            self.new(
                f"tensor.extract_slice {tensor}[{self.corner()}] {where} : {self.tensor} to {small}"
            )
            for tensor in (self.tensors[-1], self.random.choice(["%t", *self.tensors]))
        )
        start = self.new(f"tensor.empty({rows}, {columns}) : {small}") if self.dares(3) else first
        body = f"linalg.add ins({start}, {second} : {small}, {small}) outs({first} : {small})"
        total, whole = self.new(f"{body} -> {small}"), self.tensors[-1]
        types = f"{small} into {self.tensor}"
        self.tensors.append(
            self.new(f"tensor.insert_slice {total} into {whole}[{self.corner()}] {where} : {types}")
        )

    def branch(self):
        holds = self.new(f"arith.cmpi eq, {self.below(2)}, %c0 : index")
        ways = (f"{self.pick()}, {self.random.choice(['%t', *self.tensors[-2:]])}" for _ in "ab")
        types = f"{self.tile}, {self.tensor}"
        first, second = (f"{{ scf.yield {way} : {types} }}" for way in ways)
        name = f"%x{next(self.numbers)}"
        self.lines.append(f"{name}:2 = scf.if {holds} -> ({types}) {first} else {second}")
        self.tiles.append(f"{name}#0")
        self.tensors.append(f"{name}#1")
