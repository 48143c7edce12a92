"""Prints the benchmark table: `python -m tests.benchmarks [topic ...]`."""

import sys
from importlib import import_module
from pathlib import Path


def row(figure):
    ratio = figure.ours / figure.theirs
    if figure.reference == "limit":
        measured, target = "", "under the limit"
    elif figure.most < 1:
        measured, target = f"1/{1 / ratio:.1f}", f"1/{1 / figure.most:g}"
    else:
        measured, target = f"{ratio:.2f}×", f"{figure.most:.3g}×"
    ours, theirs = (f"{value:.3g} {figure.unit}" for value in (figure.ours, figure.theirs))
    verdict = "met" if figure.met else "**missed**"
    return f"| {figure.work} | {ours} | {figure.reference}: {theirs} | {measured} | {target} | {verdict} |"


files = sorted(Path(__file__).parent.glob("bench_*.py"))
print("| Work | Workbench | Peer or limit | Ratio | Target | |\n|---|---|---|---|---|---|")
for topic in sys.argv[1:] or [file.stem.removeprefix("bench_") for file in files]:
    for figure in import_module(f"tests.benchmarks.bench_{topic}").measure():
        print(row(figure), flush=True)
