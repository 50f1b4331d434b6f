"""What the routes share: their collaborators, and how a refusal becomes a response."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.requests import HTTPConnection

from ..errors import Conflict, NotFound, NotStored, UserError, explain
from ..streams.registry import Registry
from ..streams.stream import Stream

_STATUS: dict[type[Exception], int] = {NotFound: 404, Conflict: 409, NotStored: 507}

BINARY = "application/octet-stream"


class Body(BaseModel):
    """A misspelt key or a value of the wrong type is refused, never ignored or guessed at."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused; `detail` names the cause"},
    422: {"model": Problem, "description": "A value is not valid"},
    507: {"model": Problem, "description": "The state folder cannot be written"},
}


def binary(*types: str) -> dict[str, Any]:
    """OpenAPI's description of a body of bytes."""
    schema = {"type": "string", "format": "binary"}
    return {"content": {kind: {"schema": {} if kind.endswith("json") else schema} for kind in types}}


async def registry_of(connection: HTTPConnection) -> Registry:
    registry: Registry = connection.app.state.registry
    return registry


Streams = Annotated[Registry, Depends(registry_of)]


async def _named(name: str, streams: Streams) -> Stream:
    return streams.get(name)


Named = Annotated[Stream, Depends(_named)]


def status_of(error: UserError) -> int:
    return _STATUS.get(type(error), 422)


async def refusal(request: Request, error: Exception) -> Response:
    """FastAPI's own answer to an invalid request would quote it, password and all."""
    if isinstance(error, RequestValidationError):
        error = UserError(explain(error.errors()))
    assert isinstance(error, UserError)
    return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, status_of(error))
