import numpy as np
import pytest

from tests.interpreter.dialects.upstream.oracle import Script, assert_agrees

ABOVE, BELOW = 1 + 2.0**-23, 1 - 2.0**-23
HARD = {
    "f32": [
        (ABOVE * 2.0**-12, BELOW * 2.0**-12, ABOVE),  # a tie in f64
        (ABOVE * 2.0**-75, BELOW * 2.0**-75, 2.0**-130 + 2.0**-149),  # the same, subnormal
    ],
    "f64": [
        (1e308, 2.0, -1.5e308),
        (1e308, 2.0, -np.inf),
        (1e308, -3.0, 1e308),
        (1.1e305, 1.3e-300, -143000.0),
        (1.1e-155, 1.3e-155, -1.43e-310),
        (1e-200, -1e-200, 0.0),
        (2.0**-600, 2.0**-475, 2.0**-1074),
    ],
}


@pytest.mark.parametrize("element", HARD)
@pytest.mark.parametrize("count", [1, 1025])
def test_fma_rounds_once_at_the_ends_of_the_range(element, count):
    script, whole, vector = Script(), f"i{element[1:]}", f"vector<{count}x{element}>"
    body = "".join(f"%v{n} = vector.broadcast %{n} : {element} to {vector}\n" for n in "abc")
    body += f"""%all = math.fma %va, %vb, %vc : {vector}
      %r = vector.extract %all[{count - 1}] : {element} from {vector}
      %bits = arith.bitcast %r : {element} to {whole}
      vector.print %bits : {whole}"""
    for a, b, c in HARD[element]:
        script.case(body, f"{a} {b} {c}", a=(a, element), b=(b, element), c=(c, element))
    assert_agrees(script.text)
