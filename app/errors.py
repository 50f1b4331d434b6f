"""The exceptions that reach users, and pydantic's complaints as one sentence."""

from collections.abc import Mapping, Sequence
from typing import Any


class UserError(Exception):
    """Its message is one line that names the cause and holds no secret: show it without a traceback."""


class NotFound(UserError):
    """No such stream, field or label."""


class Conflict(UserError):
    """The request is sound, but the stream's present state does not allow it."""


class NotStored(UserError):
    """The state folder could not be written."""


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Names each place and what it should hold. Text is never quoted, since it may be a secret."""
    return "; ".join(_explain(error) for error in errors[:5])


def _explain(error: Mapping[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return "the text is not valid JSON"
    place = ".".join(str(part)[:60] for part in error["loc"] if part not in ("body", "query", "path"))
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if error["type"] == "extra_forbidden":
        message = "there is no such key"
    elif error["type"] == "missing":
        message = "is required"
    elif isinstance(error.get("input"), bytes):
        message = "send JSON, with 'Content-Type: application/json'"
    elif isinstance(error.get("input"), int | float):
        message += f", got {error['input']!r:.40}"
    return f"{place}: {message}" if place else message
