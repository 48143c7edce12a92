"""mlir-runner as the judge of what a program prints, and ways to write such programs."""

import re
import subprocess

import numpy as np

import workbench as wb
from tests.interpreter.kernels import run
from workbench.ir.bindings import installed_file
from workbench.ir.types import dtype_of, scalar_type

BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
TO_LLVM = (
    "--convert-linalg-to-loops --lower-vector-mask --lower-vector-multi-reduction "
    "--convert-vector-to-scf --convert-bufferization-to-memref --expand-strided-metadata "
    "--lower-affine --convert-scf-to-cf --convert-vector-to-llvm "
    "--convert-math-to-funcs --convert-scf-to-cf --convert-complex-to-standard "
    "--convert-math-to-llvm --convert-math-to-libm --convert-vector-to-llvm "
    "--convert-complex-to-llvm --finalize-memref-to-llvm --convert-index-to-llvm "
    "--convert-arith-to-llvm --convert-ub-to-llvm --convert-func-to-llvm --convert-cf-to-llvm "
    "--reconcile-unrealized-casts"
)


def tool(package, name, text, *arguments):
    command = [installed_file(package, f"bin/{name}"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[:3000]
    return done.stdout


def without_addresses(output):
    return re.sub(r"0x[0-9a-f]+", "0x", output).replace("-nan", "nan")


def runner_output(lowered):
    (suffix,) = {
        path.suffix for path in installed_file("mlir", "lib").glob("libmlir_runner_utils*")
    }
    libraries = [f"lib/libmlir_{name}_utils{suffix}" for name in ("runner", "c_runner")]
    libraries.append(f"lib/libmlir_apfloat_wrappers{suffix}")
    options = [f"--shared-libs={installed_file('mlir', library)}" for library in libraries]
    return tool("mlir", "mlir-runner", lowered, "--entry-point-result=void", *options)


def output_of(program):
    done = run(program)
    assert not done.faults, done.faults[0].message
    return done.output


def assert_same_lines(got, wanted, where=""):
    """Programs print a title, which starts with `#`, before each result."""
    got, wanted = (without_addresses(output).splitlines() for output in (got, wanted))
    title, wrong = "", []
    for ours, theirs in zip(got, wanted, strict=False):
        title = theirs if theirs.startswith("#") else title
        if ours != theirs:
            pairs = zip(ours.split(), theirs.split(), strict=False)
            first = next(((i, a, b) for i, (a, b) in enumerate(pairs) if a != b), "")
            wrong.append(f"{title} {first}\n  ours:   {ours[:300]}\n  runner: {theirs[:300]}")
    assert not wrong, f"{where}\n" + "\n".join(wrong[:12])
    assert len(got) == len(wanted) > 0, where


def transforming(name, steps):
    """A transform script, in which %f holds the ops of that name."""
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
        %f = transform.structured.match ops{{["{name}"]}} in %root : (!transform.any_op) -> !transform.any_op
        {steps}
        transform.yield
      }}
    }}"""


def assert_agrees(text, pipeline=TO_LLVM, script=None):
    """The program, and what it is lowered to, print in the interpreter what mlir-runner prints."""
    transformed = (
        wb.load(text).lower("transform-interpreter", script=script)[-1].text if script else text
    )
    lowered = tool("mlir", "mlir-opt", transformed, *pipeline.split())
    wanted = runner_output(lowered)
    assert_same_lines(output_of(text), wanted, "the input")
    assert_same_lines(output_of(lowered), wanted, "the llvm dialect")


def assert_all_stages_agree(text, pipeline=TO_LLVM, script=None):
    trace = wb.load(text).lower(pipeline, script=script)
    assert not trace.failure, trace.failure
    wanted = runner_output(trace[-1].text)
    for number, stage in enumerate(trace):
        if stage.changed or not number:
            assert_same_lines(output_of(stage), wanted, f"stage {number}: {stage.step}")
    return trace


def literal(array, element):
    """A dense constant with exactly these bits."""
    array = np.asarray(array)
    if element == "i1":
        return f"dense<{array.astype(bool).tolist()}>".lower()
    if element.startswith("i"):
        return f"dense<{array.astype(np.int64).tolist()}>"
    return f'dense<"0x{array.astype(dtype_of(scalar_type(element))).tobytes().hex()}">'


class Script:
    """Builds a @main out of cases. Each is a function, so that nothing folds its operands."""

    def __init__(self, declarations=""):
        self.functions, self.calls = [declarations], []

    def case(self, body, title=None, **operands):
        """`name=(values, "vector<i8>")`: the shape comes from the values. `memref<..>` is a copy."""
        number, types = len(self.functions), []
        title = re.sub(r'["\\\n]', " ", title or body.strip())[:100]
        self.calls.append(f'vector.print str "# {title}\\n"')
        for name, (values, kind) in operands.items():
            types.append(self._constant(f"%{name}_{number}", np.asarray(values), kind))
        parameters = ", ".join(f"%{n}: {t}" for n, t in zip(operands, types, strict=True))
        self.functions.append(f"func.func @case{number}({parameters}) {{\n{body}\nreturn\n}}")
        arguments = ", ".join(f"%{name}_{number}" for name in operands)
        self.calls.append(f"call @case{number}({arguments}) : ({', '.join(types)}) -> ()")

    def _constant(self, name, values, kind):
        container, _, element = kind.removesuffix(">").partition("<")
        if not element:
            text = literal(values, kind)
            self.calls += [
                f"{name}_v = arith.constant {text} : vector<{kind}>",
                f"{name} = vector.extract {name}_v[] : {kind} from vector<{kind}>",
            ]
            return kind
        type_ = f"{container}<{shaped(values.shape, element)}>"
        if container == "memref":
            symbol = f"@{name[1:]}"
            text = literal(values, element)
            self.functions[0] += f'\nmemref.global "private" {symbol} : {type_} = {text}'
            self.calls.append(f"{name} = memref.get_global {symbol} : {type_}")
        else:
            self.calls.append(f"{name} = arith.constant {literal(values, element)} : {type_}")
        return type_

    @property
    def text(self):
        return "\n".join([*self.functions, "func.func @main() {", *self.calls, "return\n}"])


def shaped(shape, element):
    return "x".join([*map(str, shape), element])
