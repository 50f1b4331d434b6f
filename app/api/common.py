"""What the routes share: their collaborators, and how a refusal becomes a response."""

import re
from collections.abc import Collection
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import HTTPConnection

from ..errors import BadValue, Conflict, NotFound, NotStored, UserError, first_bad_value
from ..streams.registry import Registry
from ..streams.stream import Stream

_STATUS: dict[type[Exception], int] = {NotFound: 404, Conflict: 409, NotStored: 507}

BINARY = "application/octet-stream"


class Body(BaseModel):
    """A misspelt key or a value of the wrong type is refused, never ignored or guessed at."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Problem(BaseModel):
    detail: str
    field: str | None = Field(None, description="The key that is at fault, if one is")
    problem: str | None = Field(None, description="What is wrong with it, in words that can follow its name")


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused; `detail` names the cause"},
    422: {"model": Problem, "description": "A value is not valid"},
    507: {"model": Problem, "description": "The state folder cannot be written"},
}


def binary(*types: str) -> dict[str, Any]:
    """OpenAPI's description of a body of bytes."""
    schema = {"type": "string", "format": "binary"}
    return {"content": {kind: {"schema": {} if kind.endswith("json") else schema} for kind in types}}


def attachment(file_name: str) -> str:
    """A Content-Disposition for a name in any script."""
    plain = re.sub(r"[^A-Za-z0-9 ._-]", "_", file_name)
    return f'attachment; filename="{plain}"' + ("" if plain == file_name else f"; filename*=UTF-8''{quote(file_name)}")


async def registry_of(connection: HTTPConnection) -> Registry:
    registry: Registry = connection.app.state.registry
    return registry


Streams = Annotated[Registry, Depends(registry_of)]


async def _named(name: str, streams: Streams) -> Stream:
    return streams.get(name)


Named = Annotated[Stream, Depends(_named)]


def check_query(connection: HTTPConnection, known: Collection[str]) -> None:
    """A parameter that is misspelt or given twice would otherwise be ignored, and the answer be to another question."""
    for name in connection.query_params:
        if name not in known:
            others = f"; there {'are' if len(known) > 1 else 'is'} only {', '.join(known)}" if known else ""
            raise BadValue(f"there is no query parameter {name[:60]!r} here{others}", name[:60], "is not known here")
        if len(connection.query_params.getlist(name)) > 1:
            raise BadValue(f"the query parameter {name!r} is given more than once", name, "is given more than once")


async def only_declared_parameters(request: Request) -> None:
    declared = get_flat_params(request.scope["route"].dependant)
    check_query(request, [each.alias for each in declared if each.alias not in request.path_params])


def status_of(error: UserError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 422)


async def refusal(request: Request, error: Exception) -> Response:
    """FastAPI's own answer to an invalid request would quote it, password and all."""
    if isinstance(error, RequestValidationError):
        error = first_bad_value(error.errors())
    assert isinstance(error, UserError)
    body = {"detail": str(error)}
    if isinstance(error, BadValue) and error.field:
        body |= {"field": error.field, "problem": error.problem}
    return JSONResponse({key: text.encode(errors="replace").decode() for key, text in body.items()}, status_of(error))
