"""Undoes what CI services, test runners and terminals add to each line of a log."""

import re
from collections import Counter
from itertools import islice

_BEFORE_HEADER = re.compile(r"(?m)^(.{0,300}?)// (?:-----//|\*\*\*) IR Dump (?:Before|After) ")
_NUMBER = re.compile(r" *\d+")
_HEADERS_ASKED = 50


def as_printed(log: str) -> str:
    """The log without a prefix or spaces at the end of its lines, which keep their numbers.

    Whatever stands before the dumps' headers is the prefix: a timestamp, lit's `# | `, the name of
    a job, or several of those. Its numbers may change from line to line.
    """
    headers = islice(_BEFORE_HEADER.finditer(log), _HEADERS_ASKED)
    prefixes = Counter(tuple(_NUMBER.split(header[1])) for header in headers)
    lines = log.split("\n")
    if prefixes and (words := prefixes.most_common(1)[0][0]) != ("",):
        *first, last = map(re.escape, words)
        # Before an empty line, the prefix may have lost its own last spaces.
        ending = rf"(?:{last}|{re.escape(words[-1].rstrip())}$)"
        prefix = re.compile(_NUMBER.pattern.join([*first, ending]))
        lines = [line[found.end() :] if (found := prefix.match(line)) else line for line in lines]
    return "\n".join(map(str.rstrip, lines))
