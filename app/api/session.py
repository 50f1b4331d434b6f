"""Signing the viewer in and out."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel

from .access import Access, Tokens, cookie_for, cookie_name
from .common import Body

router = APIRouter(prefix="/session", tags=["session"])

_COOKIE_SECONDS = 30 * 24 * 3600


class Session(BaseModel):
    access: Access
    token_required: bool


class SignIn(Body):
    token: str


async def _tokens(request: Request) -> Tokens:
    tokens: Tokens = request.app.state.tokens
    return tokens


Keys = Annotated[Tokens, Depends(_tokens)]


def _session(access: Access | None, tokens: Tokens, complaint: str) -> Session:
    if access is None:
        raise HTTPException(401, complaint, {"WWW-Authenticate": "Bearer"})
    return Session(access=access, token_required=tokens.full is not None)


@router.get("")
async def read_session(request: Request, tokens: Keys) -> Session:
    """What the caller may do."""
    return _session(tokens.access(request), tokens, "you are signed out")


@router.post("")
async def sign_in(body: SignIn, request: Request, response: Response, tokens: Keys) -> Session:
    """Trade a token for a cookie."""
    if tokens.full is None:
        return Session(access=Access.FULL, token_required=False)
    cookie = cookie_for(body.token.strip())
    session = _session(tokens.redeem(cookie), tokens, "that is not this server's token")
    secure = request.scope["scheme"] == "https"
    response.set_cookie(cookie_name(request), cookie, _COOKIE_SECONDS, secure=secure, httponly=True, samesite="strict")
    return session


@router.delete("", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    """Remove the cookie."""
    response.delete_cookie(cookie_name(request), httponly=True, samesite="strict")
