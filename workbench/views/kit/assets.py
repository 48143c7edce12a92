"""The front end, as the wheel's build left it."""

from pathlib import Path

from workbench.errors import WorkbenchError


def script(name: str) -> str:
    try:
        return (Path(__file__).parents[1] / "static" / f"{name}.js").read_text(encoding="utf-8")
    except FileNotFoundError:
        raise WorkbenchError(
            "The front end is not built. Install the package with pip, which builds it."
        ) from None
