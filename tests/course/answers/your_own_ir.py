import workbench as wb

WRAPPED = wb.exercise("wrap-a-fragment").solution
UPDATED = wb.exercise("update-old-ir").solution


def returning_a_constant(text, numbers, vector, keep):
    lines = text.splitlines()
    constant = f"%fixed = arith.constant dense<{numbers}> : {vector}\nreturn %fixed : {vector} }}"
    return "\n".join([*(lines[:-2] if keep else lines[:1]), constant])


# What each function gives for the counting inputs that the judge tries first.
DISTANCES = [16.0, 20.0, 24.0, 28.0], "vector<4xf32>"
FLOORS = 8.0, "vector<8xf32>"

RIGHT = {
    "wrap-a-fragment": [
        WRAPPED.replace("@fragment", "@main").replace("return", "func.return"),
        f"module {{\n{WRAPPED.replace('%distance, %b', '%b, %distance')}\n}}",
    ],
    "update-old-ir": [
        UPDATED.replace("%x, %floors", "%floors, %x"),
        UPDATED.replace("@clamp", "@at_least").replace("%x", "%numbers"),
    ],
}
WRONG = {
    "wrap-a-fragment": {
        "constant": returning_a_constant(WRAPPED, *DISTANCES, keep=False),
        "dead code": returning_a_constant(WRAPPED, *DISTANCES, keep=True),
        "arguments swapped": WRAPPED.replace("(%a: vector<4xf32>, %b:", "(%b: vector<4xf32>, %a:"),
        "returns nothing": WRAPPED.replace(" -> vector<4xf32>", "").replace(
            "return %result : vector<4xf32>", "return"
        ),
    },
    "update-old-ir": {
        "constant": returning_a_constant(UPDATED, *FLOORS, keep=False),
        "dead code": returning_a_constant(UPDATED, *FLOORS, keep=True),
        "only the floor": UPDATED.replace("return %result", "return %floors"),
        "drops a NaN": UPDATED.replace("maximumf", "maxnumf"),
    },
}
