"""Correcting a network camera's address, login or certificate."""

import hashlib
from dataclasses import replace

from ..errors import BadValue, UserError
from ..sources import Kind, SourceSpec
from ..sources.addresses import HIDDEN, Address
from ..state.profile import Camera


def corrected(
    now: SourceSpec,
    source: str | None = None,
    user: str | None = None,
    password: str | None = None,
    certificate: str | None = None,
) -> Camera:
    """What is not given stays, but a login and a certificate never follow the address to another host."""
    if now.kind is not Kind.NETWORK:
        raise UserError(f"only a network camera's address and login can be changed, and this is a {now.kind} stream")
    old = new = Address.parse(now.location)
    if source is not None and source.strip() != now.display:
        new = _address(source)
    if new.host == old.host:
        new = new if new.user or new.password else replace(new, user=old.user, password=old.password)
        certificate = now.certificate if certificate is None else certificate
    new = replace(new, user=new.user if user is None else user, password=new.password if password is None else password)
    camera = Camera(source=replace(new, user="", password="").url, user=new.user, password=new.password)
    return camera.model_copy(update={"certificate": certificate or None})


def digest(source: SourceSpec) -> str:
    return hashlib.sha256(f"{source.location} {source.certificate}".encode()).hexdigest()


def has_login(source: SourceSpec) -> bool:
    return source.kind is Kind.NETWORK and bool((address := Address.parse(source.location)).user or address.password)


def _address(source: str) -> Address:
    """Someone who edits the address that the status shows leaves its mark for the login in place."""
    source = source.replace(f"://{HIDDEN}@", "://", 1)
    try:
        spec = Camera(source=source).spec()
    except UserError as error:
        raise BadValue(str(error), "source", f"is not valid: {error}") from None
    if spec.kind is not Kind.NETWORK:
        problem = "must start with rtsp://, rtsps://, http:// or https://"
    elif HIDDEN in (address := Address.parse(spec.location)).path + address.query:
        problem = f"must be given in full: {HIDDEN} stands for a part that is kept secret"
    else:
        return address
    raise BadValue(f"the address {problem}", "source", problem)
