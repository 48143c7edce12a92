"""Random loops over scalars, in which each iteration depends on the one before."""

import random
from itertools import count

INTEGERS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64, "i13": 13}
FLOATS = ("f32", "f64")
STORED = ("i8", "i32", "i64", "f32", "f64")
PLAIN = ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]
DIVIDING = ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
ORDERS = ["eq", "ne", "lt", "le", "gt", "ge"]
FLOAT_PREDICATES = ["ord", "uno", "true", "false", *(a + b for a in "ou" for b in ORDERS)]
SIZE = 7


class Writer:
    """With `risk`, that share of divisors, shifts, indices and flags may be undefined behaviour."""

    def __init__(self, seed, risk=0.0):
        self.random, self.risk = random.Random(seed), risk
        self.lines, self.numbers = [], count()
        self.values = {type_: [] for type_ in (*INTEGERS, *FLOATS, "i1")}

    def program(self, trips=300, ops=40):
        for type_ in STORED:
            self.lines.append(f"%{type_} = memref.alloc() : memref<{SIZE}x{type_}>")
            for at in range(SIZE - self.dares()):
                self.access("store", type_, self.constant("index", at))
        self.loop(self.constant("index", trips), ops, depth=0, types=[*INTEGERS, *FLOATS])
        for type_ in (*INTEGERS, *FLOATS):
            self.show(self.values[type_][-1], type_)
        for type_ in STORED:
            for at in range(SIZE):
                self.show(self.access("load", type_, self.constant("index", at)), type_)
        mix = """func.func @mix(%a: i32, %b: i32) -> (i32, i1) {
          %0 = arith.muli %a, %b : i32
          %1 = arith.xori %0, %a : i32
          %2 = arith.cmpi ult, %1, %b : i32
          return %1, %2 : i32, i1 }"""
        return "\n".join([mix, "func.func @main() {", *self.lines, "return }"])

    def dares(self):
        return self.random.random() < self.risk

    def show(self, value, type_):
        if type_ in FLOATS:  # the bits, except that NaNs may differ
            is_nan = self.new("i1", f"arith.cmpf uno, {value}, {value} : {type_}")
            value = self.new(
                type_, f"arith.select {is_nan}, {self.constant(type_, 0)}, {value} : {type_}"
            )
            whole = f"i{type_[1:]}"
            value, type_ = self.new(whole, f"arith.bitcast {value} : {type_} to {whole}"), whole
        self.lines.append(f"vector.print {value} : {type_}")

    def new(self, type_, text):
        self.lines.append(f"{(name := self.name(type_))} = {text}")
        return name

    def name(self, type_):
        self.values[type_].append(f"%v{next(self.numbers)}")
        return self.values[type_][-1]

    def constant(self, type_, number=None):
        if type_ in FLOATS:
            number = self.random.uniform(-3, 3) if number is None else number
            return self.new(type_, f"arith.constant {number:.3f} : {type_}")
        half = 2 ** (INTEGERS.get(type_, 1) - 1)
        edges = (0, 1, -1, 3, 31, half - 1, -half, self.random.randrange(-half, half))
        number = (
            self.random.choice(edges[: 2 if type_ == "i1" else None]) if number is None else number
        )
        return self.new(type_, f"arith.constant {number} : {type_}")

    def pick(self, type_):
        if not self.values[type_] or self.random.random() < 0.15:
            return self.constant(type_)
        return self.random.choice(self.values[type_][-6:])

    def below(self, type_, end):
        if self.dares():
            return self.new(
                type_, f"arith.remsi {self.pick(type_)}, {self.constant(type_, end + 1)} : {type_}"
            )
        return self.new(
            type_, f"arith.remui {self.pick(type_)}, {self.constant(type_, end)} : {type_}"
        )

    def access(self, verb, type_, index):
        place = f"%{type_}[{index}] : memref<{SIZE}x{type_}>"
        if verb == "load":
            return self.new(type_, f"memref.load {place}")
        self.lines.append(f"memref.store {self.pick(type_)}, {place}")

    def region(self, ops, depth, types, last="scf.yield"):
        for _ in range(ops):
            self.op(depth)
        given = ", ".join(
            [self.values[type_][-1] if self.values[type_] else self.pick(type_) for type_ in types]
        )
        self.lines.append(f"{last} {given} : {', '.join(types)} }}")

    def scoped(self, types, write):
        """`write` opens an op with regions, whose results are then defined."""
        outside = {type_: list(names) for type_, names in self.values.items()}
        first = write(outside)
        self.values = outside
        self.lines[first] = f"{', '.join(map(self.name, types))} = {self.lines[first]}"

    def loop(self, end, ops, depth, types):
        starts = [self.pick(type_) for type_ in types]
        lower, step = self.constant("index", self.random.choice((0, -2))), self.constant("index", 1)

        def write(_):
            carried = ", ".join(f"{self.name(t)} = {s}" for t, s in zip(types, starts, strict=True))
            head = f"scf.for {self.name('index')} = {lower} to {end} step {step}"
            self.lines.append(f"{head} iter_args({carried}) -> ({', '.join(types)}) {{")
            first = len(self.lines) - 1
            self.region(ops, depth + 1, types)
            return first

        self.scoped(types, write)

    def branch(self, depth, types):
        condition = self.pick("i1")

        def write(outside):
            self.lines.append(f"scf.if {condition} -> ({', '.join(types)}) {{")
            first = len(self.lines) - 1
            self.region(3, depth + 1, types)
            self.values = {type_: list(names) for type_, names in outside.items()}
            self.lines.append("else {")
            self.region(3, depth + 1, types)
            return first

        self.scoped(types, write)

    def halving(self, type_):
        start, zero, four = self.pick(type_), self.constant(type_, 0), self.constant(type_, 4)
        total, n = self.pick("i32"), next(self.numbers)
        self.lines.append(f"""%w{n}, {self.name("i32")} = scf.while (%a{n} = {start}, %s{n} = {total})
            : ({type_}, i32) -> ({type_}, i32) {{
          %c{n} = arith.cmpi ne, %a{n}, {zero} : {type_}
          scf.condition(%c{n}) %a{n}, %s{n} : {type_}, i32
        }} do {{ ^bb0(%b{n}: {type_}, %t{n}: i32):
          %h{n} = arith.shrui %b{n}, {four} : {type_}
          %u{n} = arith.addi %t{n}, {total} : i32
          scf.yield %h{n}, %u{n} : {type_}, i32 }}""")

    def op(self, depth):
        choose, pick = self.random.choice, self.pick
        whole, other = self.random.sample(list(INTEGERS), 2)
        real, stored = choose(FLOATS), choose(STORED)
        match self.random.randrange(24 if depth < 3 else 21):
            case 0 | 1 | 2:
                name = choose(PLAIN)
                flag = choose(("nsw", "nuw")) if name in PLAIN[:3] and self.dares() else "none"
                flags = f"overflow<{flag}>" * (flag != "none")
                self.new(whole, f"arith.{name} {pick(whole)}, {pick(whole)} {flags} : {whole}")
            case 3:
                by = self.new(
                    whole,
                    f"arith.addi {self.below(whole, 9)}, {self.constant(whole, choose((1, -11)))} : {whole}",
                )
                self.new(whole, f"arith.{choose(DIVIDING)} {pick(whole)}, {by} : {whole}")
            case 4:
                by = self.below(whole, INTEGERS[whole])
                self.new(
                    whole,
                    f"arith.{choose(('shli', 'shrsi', 'shrui'))} {pick(whole)}, {by} : {whole}",
                )
            case 5:
                widens = INTEGERS[whole] < INTEGERS[other]
                names = ("extsi", "extui") if widens else ("trunci",)
                names = ("index_cast", "index_castui") if "index" in (whole, other) else names
                self.new(other, f"arith.{choose(names)} {pick(whole)} : {whole} to {other}")
            case 6:
                self.new(
                    "i1", f"arith.cmpi {choose(PREDICATES)}, {pick(whole)}, {pick(whole)} : {whole}"
                )
            case 7:
                self.new(
                    "i1",
                    f"arith.cmpf {choose(FLOAT_PREDICATES)}, {pick(real)}, {pick(real)} : {real}",
                )
            case 8:
                type_ = choose((whole, real))
                self.new(
                    type_, f"arith.select {pick('i1')}, {pick(type_)}, {pick(type_)} : {type_}"
                )
            case 9:
                bit = self.new("i1", f"arith.{choose(PLAIN[3:6])} {pick('i1')}, {pick('i1')} : i1")
                self.new("i32", f"arith.{choose(('extsi', 'extui'))} {bit} : i1 to i32")
            case 10 | 11:
                name = choose(("addf", "subf", "mulf", "divf", "maximumf", "minimumf"))
                self.new(real, f"arith.{name} {pick(real)}, {pick(real)} : {real}")
            case 12:
                type_ = choose(("i8", "i32", "i64"))
                sign = choose("su")
                number = self.new(real, f"arith.{sign}itofp {pick(type_)} : {type_} to {real}")
                if type_ == "i8" or self.dares():
                    self.new("i16", f"arith.fpto{sign}i {number} : {real} to i16")
            case 13 | 14:
                self.access(choose(("load", "store")), stored, self.below("index", SIZE))
            case 15:
                small = [self.below("index", 1000), self.below("index", 50)]
                map_ = (
                    "(d0, d1) -> ((d0 - 500) floordiv 7, (d1 - d0) mod 9 * 3, (d1 - 20) ceildiv 3)"
                )
                self.new(
                    "index",
                    f"affine.{choose(('min', 'max'))} affine_map<{map_}>({', '.join(small)})",
                )
            case 16 if self.random.random() < 0.5:
                self.halving(whole)
            case 16:
                given = f"{pick('i32')}, {pick('i32')}"
                self.lines.append(
                    f"{self.name('i32')}, {self.name('i1')} = func.call @mix({given}) : (i32, i32) -> (i32, i1)"
                )
            case 17:
                self.new("f64", f"arith.extf {pick('f32')} : f32 to f64")
                self.new("f32", f"arith.truncf {pick('f64')} : f64 to f32")
                self.new("f32", f"math.fma {pick('f32')}, {pick('f32')}, {pick('f32')} : f32")
            case 18:
                bit = self.new("i1", f"arith.trunci {pick('i32')} : i32 to i1")
                self.new("i1", f"arith.cmpi {choose(PREDICATES)}, {bit}, {pick('i1')} : i1")
                self.new("i16", f"math.absi {pick('i16')} : i16")
            case 19:
                self.digits()
            case 20:
                self.pair(stored)
            case 21:
                self.branch(depth, [whole, real])
            case 22:
                self.loop(self.below("index", 4), 4, depth, [whole, real])
            case 23:
                self.parallel(depth, whole)

    def digits(self):
        linear = self.below("index", 60)
        digits = ", ".join(self.name("index") for _ in range(3))
        self.lines.append(
            f"{digits} = affine.delinearize_index {linear} into (3, 4, 5) : index, index, index"
        )
        self.new("index", f"affine.linearize_index [{digits}] by (7, 6) : index")

    def pair(self, type_):
        """Moves two neighbours in a buffer, with one of them replaced."""
        source, target = self.below("index", SIZE - 1), self.below("index", SIZE - 1)
        element, at, n = self.pick(type_), self.below("index", 2), next(self.numbers)
        vector = f"vector<2x{type_}>"
        types = f"memref<{SIZE}x{type_}>, {vector}"
        self.lines.append(f"""%p{n} = vector.load %{type_}[{source}] : {types}
          %q{n} = vector.insert {element}, %p{n}[{at}] : {type_} into {vector}
          vector.store %q{n}, %{type_}[{target}] : {types}""")
        self.new(type_, f"vector.extract %p{n}[1] : {type_} from {vector}")

    def parallel(self, depth, type_):
        start, ends = self.pick(type_), f"{self.below('index', 3)}, {self.below('index', 5)}"
        zero, two = self.constant("index", 0), self.constant("index", 2)

        def write(_):
            counters = f"{self.name('index')}, {self.name('index')}"
            self.lines.append(f"""scf.parallel ({counters}) = ({zero}, {zero}) to ({ends})
              step ({two}, {two}) init ({start}) -> {type_} {{""")
            first, n = len(self.lines) - 1, next(self.numbers)
            for _ in range(3):
                self.op(depth + 1)
            self.lines.append(f"""scf.reduce({self.pick(type_)} : {type_}) {{
              ^bb0(%l{n}: {type_}, %r{n}: {type_}):
                %d{n} = arith.xori %l{n}, %r{n} : {type_}
                scf.reduce.return %d{n} : {type_} }} }}""")
            return first

        self.scoped([type_], write)
