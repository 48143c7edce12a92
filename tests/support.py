"""Where the tests find their inputs."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
# Other projects' programs, which are not ours to ship. Tests that need them skip without them.
CORPUS = Path(os.environ.get("WORKBENCH_CORPUS", ROOT.parent / "shared" / "corpus"))
