"""Undoes what CI services, test runners and terminals add to each line of a log."""

import re
from collections import Counter
from itertools import islice

_BEFORE_HEADER = re.compile(r"(?m)^(.{0,300}?)// (?:-----//|\*\*\*) IR Dump (?:Before|After) ")
_PART = re.compile(r"( *\d+)|([A-Za-z]+)|.")
_HEADERS_ASKED = 50


def as_printed(log: str) -> str:
    """The log without a prefix or spaces at the end of its lines, which keep their numbers.

    Whatever stands before the dumps' headers is the prefix: a timestamp, lit's `# | `, the name of
    a job, or several of those.
    """
    headers = islice(_BEFORE_HEADER.finditer(log), _HEADERS_ASKED)
    patterns = Counter(_pattern_of(header[1]) for header in headers)
    lines = log.split("\n")
    if patterns and (pattern := patterns.most_common(1)[0][0]):
        prefix = re.compile(pattern)
        lines = [line[found.end() :] if (found := prefix.match(line)) else line for line in lines]
    return "\n".join(map(str.rstrip, lines))


def _pattern_of(prefix: str) -> str:
    """A prefix with a number in it changes from line to line, and its words may change too."""
    start = prefix.rstrip()
    word = "[A-Za-z]+" if re.search(r"\d", start) else None
    pattern = _PART.sub(lambda p: r" *\d+" if p[1] else (p[2] and word) or re.escape(p[0]), start)
    # Before an empty line, the prefix may have lost its own last spaces.
    return pattern + (f"(?:{re.escape(end)}|$)" if (end := prefix[len(start) :]) else "")
