"""What a parser's complaint usually means, in words for the person who pasted the IR."""

import re

_RENAMED_OPS = {
    "addf": "arith.addf",
    "addi": "arith.addi",
    "alloc": "memref.alloc",
    "arith.add": "arith.addi or arith.addf",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "arith.mul": "arith.muli or arith.mulf",
    "bufferization.to_memref": "bufferization.to_buffer",
    "func": "func.func",
    "linalg.elemwise_binary": "linalg.elementwise",
    "linalg.elemwise_unary": "linalg.elementwise",
    "linalg.init_tensor": "tensor.empty",
    "linalg.matmul_transpose_a": "linalg.matmul with indexing_maps",
    "linalg.matmul_transpose_b": "linalg.matmul with indexing_maps",
    "math.abs": "math.absf",
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "vector.extractelement": "vector.extract",
    "vector.insertelement": "vector.insert",
    "vector.splat": "vector.broadcast",
    "xegpu.load_gather": "xegpu.load",
    "xegpu.store_scatter": "xegpu.store",
}
OTHER_RELEASE = (
    "If it is from a newer MLIR than 22 or from another compiler, give opt= the path of that "
    "*-opt tool. Printed with --mlir-print-op-generic, it runs without the tool."
)
_PSEUDO_CODE = "If this is pseudo-code or a sketch, MLIR needs every op and type written in full."
_BY_MESSAGE = {
    r"undeclared SSA value": (
        "Nothing defines this value. If this is a fragment, put it in a func.func that takes "
        "the missing values as arguments."
    ),
    r"undefined symbol alias": "Paste the line that defines this alias too, above its first use.",
    r"'xegpu\.\w+' op Expects a 1D or 2D TensorDesc": (
        f"Descriptors of a higher rank are newer than MLIR 22. {OTHER_RELEASE}"
    ),
    r"Result shape \[\d+, \d+\] is not consistent with .*array_length": (
        f"A result that stacks the blocks of an array is newer than MLIR 22. {OTHER_RELEASE}"
    ),
    r"Dialect .* not found": (
        "This dialect is not in upstream MLIR. Give opt= the path of your own *-opt tool, or print "
        "the IR with --mlir-print-op-generic."
    ),
}
_NOT_IR = {
    r"^\S+:\d+:\d+: ": "This is a compiler's message. Paste the IR alone.",
    r"^\s*\$ ": "This is a shell command. Paste the IR alone.",
    r"^(\s*\d+[\s:|]|[-+](?!>)|> |`)": (
        "A line number or the mark of a diff or a quotation stands before the IR. Remove those."
    ),
    r"^(; ModuleID|source_filename|target (triple|datalayout)|define |declare )": (
        "This is LLVM IR. `mlir-translate --import-llvm` turns it into MLIR."
    ),
    r"^HloModule": "This is XLA's HLO. Load the StableHLO, as jax.jit(f).lower(...) gives it.",
}
_BY_LINE = {
    r"&(lt|gt|quot|amp);": "This line has HTML escapes, such as &lt; for <.",
    r"[{}]\\n": "The line ends are written as \\n. Paste the string as print() shows it.",
    r"opaque<": "This constant's data was elided, by a release older than MLIR 22.",
    r"[“”‘’]": "This line has typographic quotes; MLIR needs plain ones.",
    r"\.\.\.|…": "Part of this line was left out. " + _PSEUDO_CODE,
    r"tensor_desc<[\dx]+index": "A tensor_desc cannot hold index elements; use i64 or i32.",
    r'^[^"/]*[^\x00-\x7f]': "Outside strings and comments, MLIR takes only ASCII.",
}


def hint_for(message: str, line: str, is_cut_short: bool) -> str:
    for hints, subject in ((_NOT_IR, line), (_BY_MESSAGE, message), (_BY_LINE, line)):
        for pattern, hint in hints.items():
            if re.search(pattern, subject):
                return hint
    if unknown := re.search(
        r"custom op '(\S+)' is unknown|unregistered operation '(\S+)'", message
    ):
        name = unknown[1] or unknown[2]
        if name in _RENAMED_OPS:
            return f"In MLIR 22 this op is written {_RENAMED_OPS[name]}."
        if "." in name:
            return f"MLIR 22 has no op {name}: it is misspelt, or from another release. " + (
                OTHER_RELEASE
            )
        return "This does not start an op. A comment starts with //. " + _PSEUDO_CODE
    if "without giving a reason" in message and "tensor_desc" in line:
        return "A tensor_desc takes a #xegpu.layout that fits its shape, and never a #xegpu.slice."
    if "expected" in message and is_cut_short:
        return "The text ends with a { still open. Part of it may be missing."
    if re.search(
        r"(?i)^(?!'\S+' op ).*(expected|unknown (attribute|type)|failed to parse)", message
    ):
        return f"The syntax may be that of another release. {OTHER_RELEASE} {_PSEUDO_CODE}"
    if re.match(r"'xegpu\.\w+' op ", message):
        return f"XeGPU's rules change from release to release. {OTHER_RELEASE}"
    return ""
