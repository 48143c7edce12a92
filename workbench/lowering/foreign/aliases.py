"""An op that is dumped alone has no aliases. This takes them out of modules, and puts them back."""

import re
from collections import Counter
from collections.abc import Iterable

from workbench.ir.ir_text import alias_values, without_aliases

_HEADER = re.compile(r"\A(?:[#!].*\n)+")
_MAP_OR_SET = r"affine_(map|set)<(?:->|>=|[^<>])*+>"


class Aliases:
    """Knows `#map` and `#set`, and learns the others from whole modules of the same run."""

    def __init__(self, modules: Iterable[str]) -> None:
        self._stems: dict[str, str] = {}
        for header in {"".join(_HEADER.findall(text)) for text in modules}:
            try:
                values = alias_values(header)
            except OverflowError:
                continue
            for name, value in values.items():
                stem = name.rstrip("0123456789")
                if value.startswith(("#", "!")) and value.endswith(">"):
                    is_counted = stem in values or stem.removesuffix("_") in values
                    self._stems.setdefault(value, stem if is_counted else name)
        known = map(re.escape, sorted(self._stems, key=len, reverse=True))
        self._value = re.compile("|".join([r'"(?:[^"\\\n]++|\\.)*+"', _MAP_OR_SET, *known]))
        self._by_body = {value[value.index("<") :]: value for value in self._stems if "<" in value}
        bodies = "|".join(re.escape(body[1:]) for body in self._by_body) or "(?!)"
        self._body = re.compile(rf"<(?<=[( \[]<)(?:{bodies})")

    def spell_out(self, text: str) -> str:
        """Where an op's syntax implies an attribute's kind, MLIR prints its alias or else its bare
        `<...>`. Both become the attribute in full."""
        text = without_aliases(text)
        return self._body.sub(lambda body: self._by_body[body[0]], text) if self._by_body else text

    def restore(self, text: str) -> str:
        counts: Counter[str] = Counter()
        names: dict[str, str] = {}
        definitions: dict[str, tuple[int, bool, str, str]] = {}

        def name_of(found: re.Match[str]) -> str:
            value = found[0]
            if value not in names and not value.startswith('"'):
                stem = f"#{found[1]}" if found[1] else self._stems[value]
                number = counts[stem] or ""
                counts[stem] += 1
                names[value] = name = f"{stem}{'_' * bool(number and stem[-1].isdigit())}{number}"
                body = value[0] + self._value.sub(name_of, value[1:])
                inner = [definitions.get(each) for each in re.findall(r"[#!][\w$-]+", body)]
                depth = max((each[0] + 1 for each in inner if each), default=0)
                definitions[name] = depth, name[0] == "#", stem, f"{name} = {body}\n"
            return names.get(value, value)

        body = self._value.sub(name_of, text)
        lines = sorted(definitions.values(), key=lambda each: each[:3])
        return "".join(each[3] for each in lines) + body
