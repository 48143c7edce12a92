"""The `__main__.py` of a packed proof: runs its bundles on this machine's GPU, then the benchmark."""

import json
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bandwidth import kernel_and_copy_seconds
from launcher.cuda import Device, NoDevice


def said_by(bundle):
    """Each has a process of its own, since a kernel that faults spoils its context."""
    try:
        return subprocess.run(
            [sys.executable, bundle], capture_output=True, text=True, timeout=180
        ).stderr[-2000:]
    except subprocess.TimeoutExpired as error:
        return str(error)


def main(proof, folder):
    device, written = Device(), proof.with_suffix(".results.zip")
    with zipfile.ZipFile(proof) as file:
        file.extractall(folder)
    bundles = sorted(folder.glob("bundles/*.zip"))
    with ThreadPoolExecutor(8) as pool:
        said = dict(zip((path.stem for path in bundles), pool.map(said_by, bundles), strict=True))
    seconds = {}
    try:
        for form, kernel in json.loads((folder / "kernels.json").read_text()).items():
            seconds[form] = kernel_and_copy_seconds(device, *kernel)
    finally:  # the bundles' results are worth having even if the benchmark fails
        with zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED) as file:
            summary = {"device": device.description, "said": said, "seconds": seconds}
            file.writestr("summary.json", json.dumps(summary))
            for path in folder.glob("bundles/*.result.zip"):
                file.write(path, path.name)
        print(f"Ran {len(bundles)} bundles on {device.description}, and wrote {written}.")


with tempfile.TemporaryDirectory() as scratch:
    try:
        main(Path(sys.argv[0]), Path(scratch))
    except NoDevice as reason:
        sys.exit(str(reason))
