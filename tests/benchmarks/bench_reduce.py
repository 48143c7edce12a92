"""The reducer on bugs buried in 300 ops, beside mlir-reduce and shrinkray.

shrinkray needs Python 3.12, so it has an environment of its own: `uv tool install shrinkray==26.7.6.1`.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import workbench as wb
from tests.benchmarks.figures import Figure
from tests.support import CASES
from tests.triage.buried import buried, count_ops, passes_of, wrong_cases
from workbench.ir.bindings import installed_file

RACED = CASES / "wrong/vectorized-loop-overruns.mlir"
PEER_SECONDS = 60

# What a user has to write for a peer. Unlike the workbench, it lets the input gain a fault.
# So glibc fills new memory: mlir-reduce aborts when a test's answer does not repeat.
IS_INTERESTING = """#!/bin/bash
set -o pipefail
export GLIBC_TUNABLES=glibc.malloc.perturb=1:glibc.malloc.tcache_count=0
run() {{
  {bin}/mlir-opt "$@" --convert-vector-to-scf --lower-affine --convert-scf-to-cf \\
      --convert-vector-to-llvm --convert-to-llvm --reconcile-unrealized-casts |
    timeout 5 {bin}/mlir-runner --entry-point-result=void --shared-libs={library}
}} 2>/dev/null
right=$(run "$1") && wrong=$(run "$1" {passes}) && [ "$right" != "$wrong" ] || exit {dull}
exit {interesting}
"""


def measure():
    ours = {path: reduced_by_us(path) for path in wrong_cases()}
    found = {path: each for path, each in ours.items() if each}
    largest = max(ops / count_ops(wb.load(path)) for path, (ops, _) in found.items())
    bugs = f"the {len(found)} of {len(ours)} buried bugs that `check` finds"
    yield Figure(
        f"Reduced size over the small case's, worst of {bugs}", largest, "limit", 1.5, unit="×"
    )
    slowest = max(seconds for _, seconds in found.values())
    yield Figure("Check and reduce 300 ops, at worst", slowest, "limit", 60)
    ops, seconds = found[RACED]
    for peer, reduce in (("mlir-reduce", by_mlir_reduce), ("shrinkray", by_shrinkray)):
        if peer == "shrinkray" and not shutil.which(peer):
            continue
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "case.mlir")).write_text(wb.load(buried(RACED)).text)
            their_seconds = reduce(file)
            their_ops = count_ops(wb.load(file))
        name = f"{peer}, stopped" if their_seconds >= PEER_SECONDS else peer
        yield Figure("Ops left of an overrunning loop in 300", ops, name, their_ops, unit="ops")
        yield Figure("Time to reduce it", seconds, name, their_seconds, most=0.5)


def reduced_by_us(path):
    text, start = buried(path), time.perf_counter()
    report = wb.load(text).lower(passes_of(path)).check()
    return report.witness and (count_ops(report.reduce()), time.perf_counter() - start)


def by_mlir_reduce(file):
    test, out = write_test(file.parent, interesting=1), file.with_name("out.mlir")
    tool = installed_file("mlir", "bin/mlir-reduce")
    seconds = run_peer([tool, file, f"--reduction-tree=traversal-mode=0 test={test}", "-o", out])
    if out.exists() and out.stat().st_size:
        out.replace(file)
    return seconds


def by_shrinkray(file):
    options = ["--ui=basic", "--no-history", "--input-type=arg"]
    return run_peer(["shrinkray", *options, write_test(file.parent, interesting=0), file])


def write_test(folder, interesting):
    script = folder / "interesting.sh"
    script.write_text(
        IS_INTERESTING.format(
            bin=installed_file("mlir", "bin"),
            library=next(installed_file("mlir", "lib").glob("libmlir_c_runner_utils.*")),
            passes=passes_of(RACED),
            interesting=interesting,
            dull=1 - interesting,
        )
    )
    script.chmod(0o755)
    return script


def run_peer(command):
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True) as peer:
        try:
            assert not peer.wait(PEER_SECONDS), command
        except subprocess.TimeoutExpired:
            os.killpg(peer.pid, signal.SIGKILL)
            return PEER_SECONDS
    return time.perf_counter() - start
