"""A view's answers, worked out ahead and packed, for a front end that cannot ask yet or ever."""

import json
import zlib
from base64 import b64encode
from typing import Any

_VERSION = 1


class PrecomputedReplies:
    def __init__(self) -> None:
        self._questions: dict[str, int] = {}
        self._answers: dict[str, int] = {}
        """The index of each distinct answer, by its JSON."""

    def has(self, method: str, parameters: dict[str, Any]) -> bool:
        return _question(method, parameters) in self._questions

    def add(
        self, method: str, parameters: dict[str, Any], reply: Any, buffers: list[memoryview]
    ) -> None:
        answer = json.dumps([reply, list(map(_packed, buffers))])
        index = self._answers.setdefault(answer, len(self._answers))
        self._questions[_question(method, parameters)] = index

    def packed(self, state: dict[str, Any]) -> str:
        """In base64, so that no text of the user's can end a script that holds it."""
        whole = {"version": _VERSION, "state": state, "questions": self._questions}
        return _packed(json.dumps(whole | {"answers": [*map(json.loads, self._answers)]}).encode())


def _packed(content: bytes | memoryview) -> str:
    return b64encode(zlib.compress(content)).decode()


def _question(method: str, parameters: dict[str, Any]) -> str:
    return json.dumps(
        [method, parameters], sort_keys=True, separators=(",", ":"), ensure_ascii=False
    )
