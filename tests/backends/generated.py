"""Random programs that mix lazy values with the writes that could spoil them.

They hold integers only, so that every back end must agree exactly.
"""

import random

import numpy as np

import workbench as wb

ROWS, COLUMNS = 12, 20
MEMREF = f"memref<{ROWS}x{COLUMNS}xi32>"
TENSOR = f"tensor<{ROWS}x{COLUMNS}xi32>"
_SIZES = (1, 2, 3, 4, 8, 12)


def vector(shape, element="i32"):
    return f"vector<{'x'.join(map(str, shape))}x{element}>"


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.count = [], 0
        self.vectors, self.tensors, self.indices = [], ["%t"], []

    def program(self, steps=14):
        for _ in range(steps):
            self.step(depth=0)
        (name, shape), tensors = self.pick(), self.random.choices(self.tensors, k=2)
        types = f"{vector(shape)}, {TENSOR}, {TENSOR}"
        body = "\n  ".join([*self.lines, f"return {name}, {', '.join(tensors)} : {types}"])
        return f"func.func @main(%a: {MEMREF}, %b: {MEMREF}, %t: {TENSOR}) -> ({types}) {{\n  {body}\n}}"

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def define(self, text, shape):
        self.vectors.append((self.emit(text), tuple(shape)))
        return self.vectors[-1]

    def index(self, most=10):
        if self.indices and most >= 3 and self.random.random() < 0.4:
            return self.random.choice(self.indices)
        return self.emit(f"arith.constant {self.random.randint(0, most)} : index")

    def at(self):
        return f"[{self.index()}, {self.index()}]"

    def place(self):
        if self.random.random() < 0.35:
            return self.random.choice(self.tensors[-2:]), TENSOR
        return self.random.choice(["%a", "%b"]), MEMREF

    def pick(self, shape=None):
        fitting = [value for value in self.vectors if shape in (None, value[1])]
        return self.random.choice(fitting[-4:]) if fitting else self.read(shape)

    def transfer(self, shape):
        """The optional mask and permutation of a read or write."""
        flipped, mask = self.random.random() < 0.3, ""
        if self.random.random() < 0.3:
            type_ = vector(shape[::-1] if flipped else shape, "i1")
            mask = ", " + self.emit(f"vector.create_mask {self.index()}, {self.index()} : {type_}")
        return mask + " {permutation_map = affine_map<(i, j) -> (j, i)>}" * flipped

    def read(self, shape=None):
        shape = shape or self.random.choices(_SIZES, k=2)
        (base, type_), padding = self.place(), self.emit("arith.constant -7 : i32")
        text = f"{base}{self.at()}, {padding}{self.transfer(shape)} : {type_}, {vector(shape)}"
        return self.define(f"vector.transfer_read {text}", shape)

    def write(self):
        (name, shape), (base, type_) = self.pick(), self.place()
        text = f"vector.transfer_write {name}, {base}{self.at()}{self.transfer(shape)} : {vector(shape)}, {type_}"
        self.tensors.append(self.emit(text)) if type_ == TENSOR else self.lines.append(text)

    def elementwise(self):
        name, shape = self.pick()
        op = self.random.choice(["addi", "subi", "muli", "xori", "maxsi"])
        self.define(f"arith.{op} {name}, {self.pick(shape)[0]} : {vector(shape)}", shape)

    def rearrange(self):
        name, shape = self.pick()
        op = self.random.choice([f"transpose {name}, [1, 0]", f"shape_cast {name}"])
        self.define(f"vector.{op} : {vector(shape)} to {vector(shape[::-1])}", shape[::-1])

    def insert(self):
        name, shape = self.pick()
        part = [self.random.randint(1, size) for size in shape]
        start, end = (
            [self.random.randint(0, n - m) for n, m in zip(shape, part, strict=True)] for _ in "ab"
        )
        options = f"{{offsets = {start}, sizes = {part}, strides = [1, 1]}}"
        piece, _ = self.define(
            f"vector.extract_strided_slice {self.pick(shape)[0]} {options} : {vector(shape)} to {vector(part)}",
            part,
        )
        self.define(
            f"vector.insert_strided_slice {piece}, {name} {{offsets = {end}, strides = [1, 1]}} : {vector(part)} into {vector(shape)}",
            shape,
        )

    def contract(self):
        (left, (m, k)), n = self.pick(), self.random.choice(_SIZES)
        maps = ", ".join(f"affine_map<(m, n, k) -> ({axes})>" for axes in ("m, k", "k, n", "m, n"))
        options = (
            f'{{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}}'
        )
        operands = f"{left}, {self.pick((k, n))[0]}, {self.pick((m, n))[0]}"
        self.define(
            f"vector.contract {options} {operands} : {vector((m, k))}, {vector((k, n))} into {vector((m, n))}",
            (m, n),
        )

    def scalar(self):
        name, shape = self.pick()
        base = self.random.choice(["%a", "%b"])
        start = self.emit(f"memref.load {base}{self.at()} : {MEMREF}")
        total = self.emit(
            f"vector.multi_reduction <add>, {name}, {start} [0, 1] : {vector(shape)} to i32"
        )
        self.lines.append(f"memref.store {total}, {base}{self.at()} : {MEMREF}")
        self.define(f"vector.broadcast {total} : i32 to {vector(shape)}", shape)

    def slices(self):
        source, target = self.random.choices(self.tensors[-2:], k=2)
        small = "tensor<4x4xi32>"
        part = self.emit(
            f"tensor.extract_slice {source}[{self.index(3)}, {self.index(3)}] [4, 4] [2, 1] : {TENSOR} to {small}"
        )
        if self.random.random() < 0.5:
            part = self.emit(
                f"linalg.matmul ins({part}, {part} : {small}, {small}) outs({part} : {small}) -> {small}"
            )
        self.tensors.append(
            self.emit(
                f"tensor.insert_slice {part} into {target}[{self.index(3)}, {self.index(3)}] [4, 4] [1, 3] : {small} into {TENSOR}"
            )
        )

    def body(self, depth, shape, vectors=(), tensors=(), indices=()):
        before = self.vectors, self.tensors, self.indices
        self.vectors = self.vectors + [(name, shape) for name in vectors]
        self.tensors, self.indices = [*self.tensors, *tensors], [*self.indices, *indices]
        for _ in range(self.random.randint(0, 4)):
            self.step(depth + 1)
        yielded = [self.pick(shape)[0], self.pick(shape)[0], self.random.choice(self.tensors[-2:])]
        self.lines.append(
            f"scf.yield {', '.join(yielded)} : {vector(shape)}, {vector(shape)}, {TENSOR}"
        )
        self.vectors, self.tensors, self.indices = before

    def control(self, depth):
        first, shape = self.pick()
        result, types = self.name(), f"({vector(shape)}, {vector(shape)}, {TENSOR})"
        if self.random.random() < 0.6:
            i, x, y, t = (self.name() for _ in range(4))
            carried = f"{x} = {first}, {y} = {self.pick(shape)[0]}, {t} = {self.tensors[-1]}"
            low, high, step = (
                self.emit(f"arith.constant {n} : index") for n in (0, self.random.randint(0, 3), 1)
            )
            self.lines.append(
                f"{result}:3 = scf.for {i} = {low} to {high} step {step} iter_args({carried}) -> {types} {{"
            )
            self.body(depth, shape, [x, y], [t], [i])
        else:
            number = self.emit(f"vector.extract {first}[0, 0] : i32 from {vector(shape)}")
            self.lines.append(
                f"{result}:3 = scf.if {self.emit(f'arith.trunci {number} : i32 to i1')} -> {types} {{"
            )
            self.body(depth, shape)
            self.lines.append("} else {")
            self.body(depth, shape)
        self.lines.append("}")
        self.vectors += [(f"{result}#0", shape), (f"{result}#1", shape)]
        self.tensors.append(f"{result}#2")

    def step(self, depth):
        steps = [self.read, self.write, self.write, self.elementwise, self.rearrange, self.insert]
        steps += [
            self.contract,
            self.scalar,
            self.slices,
            *[lambda: self.control(depth)] * (2 - depth),
        ]
        self.random.choice(steps)()


def generated(seed):
    """A program and its arguments."""
    args = np.random.default_rng(seed).integers(-99, 99, (3, ROWS, COLUMNS), dtype=np.int32)
    return wb.load(Generator(seed).program()), list(args)
