"""Rewords the library's messages, which name Python keywords, for the command line."""

import re

_KEYWORDS = "timeout|entry|grid|block|level|lanes|on|opt|script|seed|effort"
_TOKEN = re.compile(
    rf"""
    (?P<externals>externals=(?:\{{[^{{}}\n]*\}})?)
    | \{{(?:[^{{}}\n]|\{{[^{{}}\n]*\}})*\}} | (?<=\w)<[^\n]*?>  # a pass's options, and IR
    | (?P<bundle>(?:\w+\.)?save_bundle(?:\([^()\n]*\))?)
    | (?<![^\s(`])(?P<keyword>{_KEYWORDS})=(?P<value>"\w+"|'\w+'|\d+|[(\[][^()\[\]\n]*[)\]])?
    """,
    re.VERBOSE,
)


def with_flags(message: str) -> str:
    """`timeout=` becomes `--timeout`, and `grid=(1, 8, 1)` becomes `--grid 1,8,1`."""
    return _TOKEN.sub(_as_flag, message)


def _as_flag(token: re.Match[str]) -> str:
    if token["externals"]:
        return "a function of your own in the Python interface"
    if token["bundle"]:
        return "`workbench run --bundle`"
    if not token["keyword"]:
        return token[0]
    value = ",".join(re.findall(r"\w+", token["value"] or ""))
    return f"--{token['keyword']} {value}".rstrip()
