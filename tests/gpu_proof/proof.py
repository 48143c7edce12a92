"""Packs trials and the bandwidth benchmark into one file, and verifies what a GPU made of it."""

import json
import shutil
import tempfile
import zipapp
import zipfile
from pathlib import Path

import workbench as wb
from tests.gpu_proof.bandwidth import TARGET
from workbench.backends import launcher

HERE = Path(__file__).parent


def pack(path, trials, kernels):
    """`kernels` has the PTX and launch of each form of the benchmark's kernel."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(launcher.__file__).parent, folder / "launcher", ignore=skipped)
        shutil.copy(HERE / "bandwidth.py", folder)
        shutil.copy(HERE / "elsewhere.py", folder / "__main__.py")
        (folder / "kernels.json").write_text(json.dumps(kernels))
        (bundles := folder / "bundles").mkdir()
        for trial in trials:
            trial.program.save_bundle(bundles / f"{trial.name}.zip", *trial.args, **trial.options)
        zipapp.create_archive(folder, path, compressed=True)


def verify(path, trials, forms):
    """Prints a line for each trial and each form of the kernel. Gives the names that failed."""
    failed = []
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(path) as file:
        summary = json.loads(file.read("summary.json"))
        for trial in trials:
            try:
                result = file.extract(f"{trial.name}.result.zip", scratch)
                trial.check(trial.program.load_run(result, trial.options.get("externals")))
                print(f"ok      {trial.name}")
            except (KeyError, AssertionError, wb.WorkbenchError) as error:
                print(f"FAILED  {trial.name}: {error}\n{summary['said'].get(trial.name, '')}")
                failed.append(trial.name)
    for form in forms:
        kernel, copy = summary["seconds"].get(form, (float("nan"),) * 2)
        is_met = copy / kernel >= TARGET
        print(
            f"{'ok' if is_met else 'FAILED':<7} {form} form: {copy / kernel:.0%} of a copy's bandwidth"
        )
        failed += [] if is_met else [form]
    print(f"{len(failed)} failed, on {summary['device']}.")
    return failed
