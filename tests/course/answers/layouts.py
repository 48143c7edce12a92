import workbench as wb


def layout(fields):
    return f"#xegpu.layout<{fields}>"


PARENT = layout("sg_layout = [2, 4], sg_data = [4, 2]")
ONE_OWNER = layout("sg_layout = [1, 1], sg_data = [8, 8]")

RIGHT = {
    "deal-the-rows": [
        layout("sg_layout = [4, 1], sg_data = [1, 2]"),
        wb.layout(layout("sg_layout = [4, 1], sg_data = [1, 8]"), shape=(8, 8)),
        layout("sg_layout=[4,1],sg_data=[1,8],order=[0,1]"),
    ],
    "number-downwards": [
        layout("sg_layout = [2, 4], sg_data = [4, 2], inst_data = [2, 2], order = [0, 1]"),
        f"#mine = {wb.exercise('number-downwards').solution}\n#mine",
    ],
    "pairs-for-lanes": [
        layout("lane_layout = [1, 16], lane_data = [2, 2]"),
        layout("inst_data = [2, 32], lane_layout = [1, 16], lane_data = [1, 2]"),
    ],
    "slice-for-columns": [
        f"#parent = {PARENT}\n#xegpu.slice<#parent, dims = [0]>",
        layout("sg_layout = [8], sg_data = [2]"),
    ],
}
WRONG = {
    "deal-the-rows": {
        "constant": ONE_OWNER,
        "the right lowest owners, shared": layout(
            "sg_layout = [4, 2], sg_data = [1, 8], order = [0, 1]"
        ),
    },
    "number-downwards": {"constant": ONE_OWNER, "transposed": PARENT.replace("2, 4", "4, 2")},
    "pairs-for-lanes": {
        "constant": layout("lane_layout = [1, 1], lane_data = [1, 1]"),
        "subgroups in place of lanes": layout("sg_layout = [1, 16], sg_data = [1, 2]"),
    },
    "slice-for-columns": {
        "constant": layout("sg_layout = [1], sg_data = [8]"),
        "the right lowest owners, unshared": layout("sg_layout = [4], sg_data = [2]"),
    },
}
