"""Signing the viewer in and out."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field

from . import sign_ins
from .access import Access, Tokens, cookie_name
from .common import Body
from .sites import Sites

router = APIRouter(prefix="/session", tags=["session"])


class Session(BaseModel):
    access: Access
    token_required: bool


class SignedIn(Session):
    kept: bool = Field(default=False, description="The token was view-only, and this browser keeps its full access")


class SignIn(Body):
    token: str


async def _tokens(request: Request) -> Tokens:
    tokens: Tokens = request.app.state.tokens
    return tokens


Keys = Annotated[Tokens, Depends(_tokens)]


@router.get("")
async def read_session(request: Request, tokens: Keys) -> Session:
    """What the caller may do."""
    sites: Sites = request.app.state.sites
    if objection := sites.coming_objection(request):
        raise HTTPException(403, objection)
    access = _granted(tokens.caller(request).access, "you are signed out")
    return Session(access=access, token_required=tokens.required)


@router.post("", response_model_exclude_defaults=True)
async def sign_in(body: SignIn, request: Request, response: Response, tokens: Keys) -> SignedIn:
    """Trade a token for a cookie. All tabs of a browser share it, so a view-only token takes no access away."""
    if not tokens.required:
        return SignedIn(access=Access.FULL, token_required=False)
    token, before = body.token.strip(), tokens.browser(request)
    access = _granted(tokens.access_of(token), "that is not this server's token")
    if (before.access, access) == (Access.FULL, Access.VIEW):
        return SignedIn(access=Access.FULL, token_required=True, kept=True)
    cookie = await tokens.sign_ins.begin(token, view_only=access is Access.VIEW, instead_of=before.sign_in)
    _set_cookie(request, response, cookie, sign_ins.SECONDS)
    return SignedIn(access=access, token_required=True)


@router.delete("", status_code=204)
async def sign_out(request: Request, response: Response, tokens: Keys) -> None:
    """End this browser's sign-in, and close its sockets."""
    if sign_in := tokens.browser(request).sign_in:
        await tokens.sign_ins.end(sign_in)
    _set_cookie(request, response, "", 0)


def _granted(access: Access | None, complaint: str) -> Access:
    if access is None:
        raise HTTPException(401, complaint, {"WWW-Authenticate": "Bearer"})
    return access


def _set_cookie(request: Request, response: Response, cookie: str, seconds: int) -> None:
    """With no path, a browser sends it to this API alone, under whatever sub-path a proxy serves that."""
    secure = request.scope["scheme"] == "https"
    framed = secure and bool(request.app.state.sites.frames)  # No strict cookie is sent from another site's frame.
    response.set_cookie(
        cookie_name(request),
        cookie,
        seconds,
        path=None,
        secure=secure,
        httponly=True,
        samesite="none" if framed else "strict",
        partitioned=framed,
    )
