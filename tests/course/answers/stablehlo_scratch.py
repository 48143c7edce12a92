import numpy as np


def replacing_main_by(body):
    def replace_main(module):
        function = module.body.operations[0]
        text = (
            f"func.func @main(%a: tensor<4xf32>, %b: tensor<2xf32>) -> tensor<4xf32> {{ {body} }}"
        )
        from jaxlib.mlir import ir

        module.body.append(ir.Operation.parse(text))
        function.erase()

    return replace_main


SEEN = "%r = stablehlo.constant dense<[4., 20., 2., 0.]> : tensor<4xf32>"
MASK = "%m = stablehlo.constant dense<true> : tensor<4xi1>"
SELECT = "%s = stablehlo.select %m, %r, %a : tensor<4xi1>, tensor<4xf32>"
WITHOUT_SELECT = """%z = stablehlo.constant dense<0.> : tensor<1xf32>
%x = stablehlo.slice %a [3:4] : (tensor<4xf32>) -> tensor<1xf32>
%y = stablehlo.slice %b [1:2] : (tensor<2xf32>) -> tensor<1xf32>
%w = stablehlo.slice %a [1:2] : (tensor<4xf32>) -> tensor<1xf32>
%r = stablehlo.concatenate %x, %y, %w, %z, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<4xf32>"""

RIGHT = {
    "indices-outside": [np.array([1.0, 3, 0, 20]), (1, 3, 0, 20)],
    "remove-the-scatters": [
        "--fold-constant-indices --gather-scatter-constant-forward --cse",
        "gather-scatter-constant-forward,fold-constant-indices,gather-scatter-constant-forward",
    ],
}
WRONG = {
    "indices-outside": {"constant": [0, 0, 0, 0], "as NumPy wraps": [0, 3, 0, 20]},
    "remove-the-scatters": {
        "constant": replacing_main_by(f"{SEEN} {MASK} {SELECT} return %s : tensor<4xf32>"),
        "dead code": replacing_main_by(
            f"{WITHOUT_SELECT} {MASK} {SELECT} return %r : tensor<4xf32>"
        ),
        "the other order": "gather-scatter-constant-forward,fold-constant-indices",
    },
}
