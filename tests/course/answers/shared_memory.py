import workbench as wb
from workbench.loading import example_text

SWAP = wb.exercise("place-the-barrier").solution
HEAD, END = SWAP.partition("%mine = ")[0], "gpu.terminator }\nreturn }"
WITH_SUBVIEWS = example_text("slm-missing-barrier").replace("// gpu.barrier", "gpu.barrier")
BARRIER = "gpu.barrier\n"
SWAPPED = [[32 * ((row + 4) % 8) + column + 0.0 for column in range(32)] for row in range(8)]


def type_of(buffer):
    return "memref<8x32xf16, 3>" if buffer == "slm" else "memref<8x32xf16>"


def read(name, buffer, whose):
    place = f"%{buffer}[%{whose}_row, %c0]"
    return (
        f"%{name} = vector.transfer_read {place}, %padding : {type_of(buffer)}, vector<4x32xf16>\n"
    )


def write(name, buffer, whose):
    place = f"%{buffer}[%{whose}_row, %c0]"
    return f"vector.transfer_write %{name}, {place} : vector<4x32xf16>, {type_of(buffer)}\n"


def kernel(*lines):
    return HEAD + "".join(lines) + END


PUT = read("mine", "in", "my") + write("mine", "slm", "my")
TAKE = read("theirs", "slm", "their") + write("theirs", "out", "my")
DIRECT = read("direct", "in", "their") + write("direct", "out", "my")

RIGHT = {
    "count-the-lanes": [(32, 32, 8), [min(32, 72 - at) for at in range(0, 72, 32)]],
    "place-the-barrier": [
        WITH_SUBVIEWS,
        kernel(PUT, BARRIER, read("unused", "in", "their"), TAKE),
        wb.load(WITH_SUBVIEWS).lower()[-1].text,
        kernel(BARRIER, PUT, BARRIER, TAKE, BARRIER).replace("\n", " ") + "\n",
        kernel(
            read("mine", "in", "my"),
            write("mine", "slm", "their"),
            BARRIER,
            read("theirs", "slm", "my"),
            write("theirs", "out", "my"),
        ),
    ],
}
WRONG = {
    "count-the-lanes": {"constant": [32] * 3},
    "place-the-barrier": {
        "constant": kernel(
            PUT,
            BARRIER,
            f"%all = arith.constant dense<{SWAPPED}> : vector<8x32xf16>\n",
            "%first = arith.cmpi eq, %tx, %c0 : index\n",
            "scf.if %first { vector.transfer_write %all, %out[%c0, %c0]"
            " : vector<8x32xf16>, memref<8x32xf16> }\n",
        ),
        "dead code": kernel(PUT, BARRIER, read("unused", "slm", "their"), DIRECT),
        "no barrier and no shared memory": kernel(DIRECT),
        "a barrier and no shared memory": kernel(BARRIER, DIRECT),
        "too early": kernel(BARRIER, PUT, TAKE),
        "a barrier that is never reached": kernel(
            PUT, "%no = arith.constant false\nscf.if %no { gpu.barrier }\n", TAKE
        ),
        "overwritten": kernel(PUT, BARRIER, TAKE, DIRECT),
        "each thread keeps its own": kernel(
            PUT, BARRIER, read("own", "slm", "my"), write("own", "out", "their")
        ),
        "through global memory": kernel(
            read("mine", "in", "my"),
            write("mine", "slm", "my"),
            write("mine", "out", "my"),
            BARRIER,
            read("theirs", "out", "their"),
            BARRIER,
            write("theirs", "out", "my"),
        ),
    },
}
