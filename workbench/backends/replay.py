"""Host code does not travel in a bundle, so its launches are recorded and replayed.

To save a program that has some, it is run with its kernels on the CPU, and each launch is recorded
with its inputs. To load the result, it is run again with the GPU's outputs.
"""

from ast import literal_eval
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from workbench.backends.buffers import Bytes
from workbench.backends.callouts import Callouts
from workbench.backends.compiled import take_launch
from workbench.runs.request import Unsupported


class LaunchRecorder:
    def __init__(self) -> None:
        self.launches: list[dict[str, Any]] = []
        self.left: dict[str, Bytes] = {}
        """Each buffer as a kernel left it. Unless the host changes it, the GPU's copy stays."""

    def launch(self, launch: dict[str, Any], buffers: dict[str, Bytes]) -> dict[str, Bytes]:
        self.launches.append(launch | {"inputs": _written_since(self.left, buffers)})
        return {}


class Replayer:
    def __init__(self, path: Path | str, result: Mapping[str, Any], callouts: Callouts) -> None:
        self._path, self._result, self._callouts = path, result, callouts
        self._recorded = enumerate(result["about"]["recorded"])
        self._left: dict[str, Bytes] = {}

    def launch(self, launch: dict[str, Any], buffers: dict[str, Bytes]) -> dict[str, Bytes] | None:
        index, recorded = next(self._recorded, (0, None))
        if recorded is None or not self._is_as_recorded(launch, buffers, recorded):
            raise Unsupported(
                f"line {launch['line']}: this launch is not the one in {self._path}. The host code "
                "now gives it other inputs, perhaps because an earlier kernel's result differs "
                'between the CPU and the GPU. Run it with on="gpu" where the GPU is.',
                launch["line"],
            )
        outputs = take_launch(self._callouts, self._result["about"]["sites"], self._result, index)
        self._left.update(outputs or {})
        return outputs

    def _is_as_recorded(
        self, launch: dict[str, Any], buffers: dict[str, Bytes], recorded: Mapping[str, Any]
    ) -> bool:
        inputs = _written_since(self._left, buffers)
        inputs |= {name: data for name, data in buffers.items() if name in recorded["inputs"]}
        now = summary(launch | {"inputs": inputs})
        # A kernel's name and its threads are the lowering's choice, which may vary by release.
        _, blocks, _, parameters = literal_eval(recorded["launch"])
        return (blocks, parameters) == (launch["blocks"], launch["parameters"]) and all(
            now[key] == recorded[key] for key in recorded.keys() - {"launch"}
        )


def summary(launch: Mapping[str, Any]) -> dict[str, Any]:
    """What a result keeps of a recorded launch."""
    return {
        "launch": repr([launch[key] for key in ("kernel", "blocks", "threads", "parameters")]),
        "workgroup": [launch["line"], launch["threads"] // launch["team"]],
        "inputs": {name: sha256(data).hexdigest() for name, data in launch["inputs"].items()},
    }


def _written_since(left: Mapping[str, Bytes], buffers: Mapping[str, Bytes]) -> dict[str, Bytes]:
    return {
        name: data
        for name, data in buffers.items()
        if name not in left or not np.array_equal(data, left[name])
    }
