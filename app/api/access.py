"""Who may do what: the tokens, and the cookies that were traded for them."""

import hmac
from dataclasses import dataclass
from enum import StrEnum

from starlette.requests import HTTPConnection

from .sign_ins import SignIn, SignIns


class Access(StrEnum):
    FULL = "full"
    VIEW = "view"


@dataclass(frozen=True)
class Caller:
    access: Access | None
    sign_in: SignIn | None = None


class Tokens:
    """With no `full` token, everyone who passes the Host and Origin checks has full access."""

    def __init__(self, full: str | None, view: str | None, sign_ins: SignIns) -> None:
        self.required = full is not None
        self.sign_ins = sign_ins
        self._tokens = {access: token for access, token in ((Access.FULL, full), (Access.VIEW, view)) if token}

    def caller(self, connection: HTTPConnection) -> Caller:
        if not self.required:
            return Caller(Access.FULL)
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        return Caller(self.access_of(bearer.strip())) if scheme.lower() == "bearer" else self.browser(connection)

    def browser(self, connection: HTTPConnection) -> Caller:
        cookie = connection.cookies.get(cookie_name(connection), "")
        for access, token in self._tokens.items():
            if sign_in := self.sign_ins.find(token, cookie):
                return Caller(access, sign_in)
        return Caller(None)

    def access_of(self, offered: str) -> Access | None:
        for access, token in self._tokens.items():
            if hmac.compare_digest(token.encode(), offered.encode(errors="replace")):
                return access
        return None


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies between ports, and two servers on one host must not sign each other out."""
    port = connection.headers.get("host", "").rpartition(":")[2]
    return f"ownflow-sign-in-{port}" if port.isascii() and port.isdecimal() else "ownflow-sign-in"
