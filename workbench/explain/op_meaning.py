"""An op's meaning in one line: ours where we have one, else the start of MLIR's description."""

import re
import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from workbench.wording import shortened

_DESCRIBED_OP = re.compile(r'OpView\):\n  r"""((?:(?!""").)*)"""\s*OPERATION_NAME = "(.*?)"', re.S)
_NOT_PROSE = re.compile(r"```.*?```|^\s*(?:#+ [^\n]*|Syntax:|Examples?:)\s*$", re.S | re.M)
_LINK = re.compile(r"\[([^\]]*)\]\([^)]*\)")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)\.(?:\s|$)|:?\n\s*\n")


def meaning_of(name: str) -> str | None:
    """`None` for an op that nothing here describes."""
    dialect, _, op = name.partition(".")
    ours: str | None = _ours().get(dialect, {}).get(op)
    if ours or not dialect.isidentifier():
        return ours
    prose = _NOT_PROSE.sub("", _LINK.sub(r"\1", _descriptions(dialect).get(name, ""))).strip()
    sentence = " ".join(_SENTENCE_END.split(prose, maxsplit=1)[0].replace("`", "").split())
    return shortened(f"{sentence.rstrip(':')}.", 220) if sentence else None


@cache
def _ours() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("op_meanings.toml").read_text(encoding="utf-8"))


@cache
def _descriptions(dialect: str) -> dict[str, str]:
    """Read from the source of the generated bindings, since importing them would load MLIR."""
    files = "_*transform*_ops_gen.py" if dialect == "transform" else f"_{dialect}_ops_gen.py"
    found: dict[str, str] = {}
    for package, folder in (("mlir", "dialects"), ("jaxlib", "mlir/dialects")):
        spec = find_spec(package)
        for root in (spec and spec.submodule_search_locations) or ():
            for path in Path(root, folder).glob(files):
                text = path.read_text(encoding="utf-8")
                found |= {name: description for description, name in _DESCRIBED_OP.findall(text)}
        if found:
            break
    return found
