"""Runs the GPU tests and the bandwidth benchmark on a machine that has no MLIR.

python -m tests.gpu_proof pack proof.zip
python proof.zip                                    # where the GPU is
python -m tests.gpu_proof verify proof.results.zip
"""

import argparse
from pathlib import Path

from tests.benchmarks.bench_backends import FORMS, scaled_first_example
from tests.gpu_proof.proof import pack, verify
from tests.gpu_proof.trials import trials

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("action", choices=["pack", "verify"])
parser.add_argument("file", type=Path)
options = parser.parse_args()
if options.action == "verify":
    raise SystemExit(1 if verify(options.file, trials(), FORMS) else 0)
pack(options.file, trials(), {form: scaled_first_example(form) for form in FORMS})
print(f"Wrote {options.file}: {options.file.stat().st_size / 2**20:.1f} MiB.")
