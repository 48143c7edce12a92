"""The file format of bundles and of their results: a zip of one JSON manifest and raw arrays."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module, resources
from pathlib import Path
from typing import Any

import numpy as np

VERSION = 1
_FORMAT = "mlir-workbench"
_MANIFEST = "manifest.json"
_MAIN = "from launcher.main import main\n\nraise SystemExit(main())\n"


class BadArchive(Exception):
    """The file is not a bundle or result that this version reads."""


@dataclass(frozen=True)
class Archive:
    role: str
    """`bundle` or `result`."""
    kind: str
    content: dict[str, Any]
    """JSON values, with NumPy arrays anywhere among them."""


@dataclass(frozen=True)
class _Raw:
    """An array as it is stored. Without ml_dtypes, one of its types is handed on in this form."""

    dtype: str
    shape: Sequence[int]
    data: bytes


def write_bundle(path: str | Path, kind: str, content: dict[str, Any]) -> None:
    """Writes a bundle with the launcher inside, so that `python BUNDLE` runs it."""
    write(path, Archive("bundle", kind, content))
    with zipfile.ZipFile(path, "a") as file:
        file.writestr(zipfile.ZipInfo("__main__.py"), _MAIN)
        for source in sorted(resources.files(__package__).iterdir(), key=lambda s: s.name):
            if source.name.endswith(".py"):
                file.writestr(zipfile.ZipInfo(f"launcher/{source.name}"), source.read_bytes())


def write(path: str | Path, archive: Archive) -> None:
    with zipfile.ZipFile(path, "w") as file:

        def store(value: Any) -> dict[str, Any]:
            if not isinstance(value, _Raw):
                array = np.asarray(value)
                dtype_named(array.dtype.name)
                value = _Raw(array.dtype.name, array.shape, array.tobytes())
            name = f"arrays/{len(file.namelist())}"
            file.writestr(zipfile.ZipInfo(name), value.data)
            return {"$array": name, "dtype": value.dtype, "shape": value.shape}

        manifest = {"format": _FORMAT, "version": VERSION} | vars(archive)
        file.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, default=store))


def read(path: str | Path, role: str) -> Archive:
    try:
        with zipfile.ZipFile(path) as file:
            archive = _read(file)
    except BadArchive as error:
        raise BadArchive(f"{path}: {error}") from None
    except Exception as error:  # zipfile and json have a dozen ways to refuse damaged input
        raise BadArchive(f"{path} cannot be read as a {role}: {error}") from None
    if archive.role != role:
        raise BadArchive(f"{path} is a {archive.role}, and a {role} is needed here.")
    return archive


def _read(file: zipfile.ZipFile) -> Archive:
    # Nothing is compressed and no member is read twice, so memory is bounded by the file's size.
    unread = {m.filename for m in file.infolist() if m.compress_type == zipfile.ZIP_STORED}

    def take(name: str) -> bytes:
        if name not in unread:
            raise BadArchive(f"its part {name} is missing, compressed or used twice.")
        unread.remove(name)
        return file.read(name)

    def load(entry: dict[str, Any]) -> Any:
        if "$array" not in entry:
            return entry
        data = take(entry["$array"])
        try:
            dtype = dtype_named(entry["dtype"])
        except ImportError:
            return _Raw(entry["dtype"], entry["shape"], data)
        return np.frombuffer(bytearray(data), dtype).reshape(entry["shape"])

    text = take(_MANIFEST)
    header = json.loads(text)
    if header["format"] != _FORMAT:
        raise BadArchive("it was not written by MLIR Workbench.")
    if header["version"] != VERSION:
        raise BadArchive(
            f"it has format version {header['version']}, and this workbench reads version "
            f"{VERSION}. Use the workbench that wrote it."
        )
    return Archive(
        header["role"], header["kind"], dict(json.loads(text, object_hook=load)["content"])
    )


def dtype_named(name: str) -> np.dtype[Any]:
    scalar = np.sctypeDict.get(name) or getattr(import_module("ml_dtypes"), name)
    dtype: np.dtype[Any] = np.dtype(scalar)
    if dtype.kind in "OSUMm" or not dtype.itemsize:
        raise BadArchive(f"arrays of {name} cannot be stored.")
    return dtype
