import numpy as np

RIGHT = {
    "bands-of-c": [
        "#xegpu.layout<sg_layout = [4, 1], sg_data = [8, 16]>",
        "#xegpu.layout<sg_layout = [4, 1], sg_data = [8, 32], inst_data = [8, 16]>",
    ],
    "one-lanes-share": [
        [16 * row + 3 for row in range(16, 24)],
        np.arange(512, dtype=np.float16).reshape(32, 16)[16:24, 3],
    ],
}
WRONG = {
    "bands-of-c": {
        "constant": "#xegpu.layout<sg_layout = [1, 1], sg_data = [32, 32]>",
        "shared": "#xegpu.layout<sg_layout = [4, 2], sg_data = [8, 32], order = [0, 1]>",
    },
    "one-lanes-share": {"constant": [259] * 8, "a row": list(range(304, 312))},
}
