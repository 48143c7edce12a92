"""Looking at one workgroup of a 4k matmul."""

import numpy as np

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds
from tests.support import CORPUS
from workbench.views.kit.discovery import view_of
from workbench.views.kit.wire import encode


def measure():
    for level in ("WG", "SG", "SIMT"):
        for path in (CORPUS / "xegpu" / level).glob("gemm_4kx4kx4k_f16_*.mlir"):
            yield from _figures(level, path)


def _figures(level, path):
    last = np.float32 if path.stem.endswith("f32") else np.float16
    args = [np.zeros((4096, 4096), dtype) for dtype in (np.float16, np.float16, last)]
    run = wb.load(path).run(*args, entry="test_kernel", grid=1, block=512)
    opening = best_seconds(lambda: encode(view_of(run.memory()).draw()), repeats=1)
    yield Figure(f"open the memory view of a 4k matmul ({level})", opening, "limit", 5)
    view = view_of(run.memory())
    scrubbing = best_seconds(lambda: encode(view.draw(access=41)))
    yield Figure(f"scrub it by one access ({level})", scrubbing, "limit", 0.1)
