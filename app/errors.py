"""The exceptions that reach users, and pydantic's complaints as one sentence."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_PROBLEMS = {
    "json_invalid": "the text is not valid JSON",
    "extra_forbidden": "there is no such key",
    "missing": "is required",
}


class UserError(Exception):
    """Its message is one line that names the cause and holds no secret: show it without a traceback."""


class BadValue(UserError):
    """One input is at fault. A form can put its own name for `field` before `problem`."""

    def __init__(self, message: str, field: str = "", problem: str = "") -> None:
        super().__init__(message)
        self.field = field
        self.problem = problem


class NotFound(UserError):
    """No such stream, field or label."""


class Conflict(UserError):
    """The request is sound, but the stream's present state does not allow it."""


class NotStored(UserError):
    """The state folder could not be written."""


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Names each place and what it should hold. Text is never quoted, since it may be a secret."""
    return "; ".join(_explain(error) for error in errors[:5])


def first_bad_value(errors: Sequence[Mapping[str, Any]]) -> BadValue:
    return BadValue(explain(errors), next(iter(_place(errors[0])), ""), _problem(errors[0]))


def _explain(error: Mapping[str, Any]) -> str:
    place = ".".join(_place(error))
    return f"{place}: {_problem(error)}" if place else _problem(error)


def _place(error: Mapping[str, Any]) -> list[str]:
    parts = () if error["type"] == "json_invalid" else error["loc"]
    return [str(part)[:60] for part in parts if part not in ("body", "query", "path")]


def _problem(error: Mapping[str, Any]) -> str:
    if error["type"] in _PROBLEMS:
        return _PROBLEMS[error["type"]]
    if isinstance(error.get("input"), bytes):
        return "send JSON, with 'Content-Type: application/json'"
    message: str = re.sub(r"^(Input|List|String|Tuple) should", "must", error["msg"].removeprefix("Value error, "))
    return f"{message}, got {error['input']!r:.40}" if isinstance(error.get("input"), int | float) else message
