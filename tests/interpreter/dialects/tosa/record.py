"""Records what Arm's TOSA reference model gives for each case, in reference.npz.

Run it after changing a case. `tosa-tools` pins an older NumPy, so install it apart:

    pip install --target /tmp/tosa --no-deps tosa-tools==2026.8.0
    PYTHONPATH=/tmp/tosa python -m tests.interpreter.dialects.tosa.record
"""

from pathlib import Path

import numpy as np

from tests.interpreter.dialects.tosa.cases import CASES
from workbench.ir.types import dtype_of, scalar_type

RECORDED = Path(__file__).with_name("reference.npz")
_DTYPES = {"i1": "BOOL", "f16": "FP16", "f32": "FP32", "bf16": "BF16", "shape": "SHAPE"}
_CONVOLUTION = "pad stride dilation local_bound acc_type"
_ATTRIBUTES = {
    **dict.fromkeys(("conv2d", "conv3d", "depthwise_conv2d"), _CONVOLUTION),
    **dict.fromkeys(("argmax", "reduce_max", "reduce_min"), "axis nan_mode"),
    **dict.fromkeys(("maximum", "minimum"), "nan_mode"),
    "transpose_conv2d": "out_pad stride local_bound acc_type",
    "clamp": "min_val max_val nan_mode",
    "fft2d": "inverse local_bound",
    "rfft2d": "local_bound",
}
"""In the serializer's order, where that is not the case's own."""


def reference_results(case):
    import tosa_reference_model as model
    import tosa_serializer as ts

    def dtype(element):
        return getattr(ts.DType, _DTYPES.get(element) or f"INT{element[1:]}")

    def attribute(name):
        value = ({"local_bound": False, "nan_mode": "PROPAGATE"} | case.attributes)[name]
        enums = {"nan_mode": ts.NanPropagationMode, "rounding_mode": ts.RoundingMode}
        if enum := (enums | {"mode": ts.ResizeMode}).get(name):
            return getattr(enum, value.removesuffix("_NEIGHBOR"))
        if name.endswith("_val"):
            return list(np.array(value, case.operands[0].data.dtype).tobytes().ljust(8, b"\0"))
        return dtype(value) if name == "acc_type" else value

    graph, attributes = ts.TosaSerializer(), ts.TosaSerializerAttribute()
    inputs = [graph.addConst(list(x.data.shape), dtype(x.element), x.data) for x in case.operands]
    shape, element = case.results[0]
    make = graph.addIntermediate if element == "i48" else graph.addOutput
    outputs = [make(list(shape), dtype(element)) for _ in case.results]
    op, names = getattr(ts.Op, case.op.upper()), _ATTRIBUTES.get(case.op, "").split()
    attributes.setAttribute(op, *map(attribute, names or case.attributes))
    graph.addOperator(op, [x.name for x in inputs], [x.name for x in outputs], attributes)
    if element == "i48":  # which the model cannot hand back, so it is rescaled by 1 to an i32
        element, numbers = "i32", {"i16": 4, "i8": 2, "i48": 0, "i32": 0}
        parts = [graph.addConst([1], dtype(t), np.array([n])) for t, n in numbers.items()]
        by_one, narrow = ts.TosaSerializerAttribute(), graph.addOutput(list(shape), dtype(element))
        by_one.RescaleAttribute(False, ts.RoundingMode.SINGLE_ROUND, False, False, False)
        graph.addOperator(ts.Op.RESCALE, [x.name for x in outputs + parts], [narrow.name], by_one)
    results, status = model.run(graph.serialize(), [])
    assert status == model.GraphStatus.TOSA_VALID, (case.op, status)
    for found in results:
        yield found.view(dtype_of(scalar_type(element))).astype(float).reshape(shape)


if __name__ == "__main__":
    np.savez_compressed(RECORDED, **{k: list(reference_results(c)) for k, c in CASES.items()})
