"""Which TLS certificates a camera may show. Python makes every TLS connection, since PyAV's wheel can check none."""

import hashlib
import re
import socket
import ssl
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from ..errors import UserError

_FINGERPRINT = re.compile(r"(?:sha-?256[^:=]*[:=]\s*)?((?:[0-9a-f]{2}[: ]?){32})", re.IGNORECASE)
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_MAX_BYTES = 2**20


class Untrusted(UserError):
    """`fingerprint` is that of the certificate which the camera showed."""

    def __init__(self, message: str, fingerprint: str | None = None) -> None:
        super().__init__(message)
        self.fingerprint = fingerprint


def parse_certificate(text: str, *, allow_files: bool) -> str:
    """A fingerprint, PEM text or the path of either's file, as a fingerprint or PEM text with no private key in it."""
    if match := _FINGERPRINT.fullmatch(text.strip()):
        return "sha256:" + re.sub("[: ]", "", match[1]).lower()
    if allow_files and "-----BEGIN" not in text:
        text = _read(text)
    pem = "".join(f"{block}\n" for block in _PEM.findall(text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except ssl.SSLError, ValueError:
        forms = "a SHA-256 fingerprint of 64 hex digits, or a certificate in PEM form"
        raise UserError(f"a camera's certificate must be {forms}") from None
    return pem


def _read(path: str) -> str:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_MAX_BYTES)
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a path"
        raise UserError(f"the certificate {path[:200]!r} is no SHA-256 fingerprint, nor a file: {cause}") from None
    return data.decode("latin-1") if b"-----BEGIN" in data else ssl.DER_cert_to_PEM_cert(data)


class Trust:
    """The system's authorities, and `certificate` as `parse_certificate` gives it.

    A certificate that is itself the given one passes whatever its names and dates, which cameras rarely get right.
    """

    def __init__(self, certificate: str | None) -> None:
        self._authorities = _PEM.findall(certificate or "")
        self._accepted = {certificate, *(_fingerprint(ssl.PEM_cert_to_DER_cert(pem)) for pem in self._authorities)}
        self._self_signed: set[str] = set()  # Hosts on which asking the authorities again would waste a handshake.

    def secure(self, dial: Callable[[], socket.socket], host: str) -> ssl.SSLSocket:
        """Nothing is sent to a camera before its certificate has passed."""
        fault = "it has changed"
        if host not in self._self_signed:
            try:
                return _shake_hands(self._checking, dial(), host)
            except ssl.SSLCertVerificationError as error:
                fault = error.verify_message.rstrip(".")
            except ssl.SSLError:
                fault = "the camera's ciphers are outdated"
        connection = _shake_hands(self._unchecking, dial(), host)
        shown = _fingerprint(connection.getpeercert(binary_form=True) or b"")
        if shown not in self._accepted:
            connection.close()
            remedy = f"If it is the camera's own, accept it by giving {shown} as this camera's certificate"
            raise Untrusted(f"the certificate of {host} is not trusted ({fault}). {remedy}", shown)
        self._self_signed.add(host)
        return connection

    @cached_property
    def _checking(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # It refuses home-made authorities that browsers accept.
        if self._authorities:
            context.load_verify_locations(cadata="\n".join(self._authorities))
        return context

    @cached_property
    def _unchecking(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_ciphers("DEFAULT:@SECLEVEL=1")  # Older cameras offer RSA key exchange alone, with short keys.
        return context


def _shake_hands(context: ssl.SSLContext, connection: socket.socket, host: str) -> ssl.SSLSocket:
    try:
        return context.wrap_socket(connection, server_hostname=host)
    except TimeoutError:
        raise UserError("the camera sent nothing in time: it is frozen, or this port does not speak TLS") from None


def _fingerprint(der: bytes) -> str:
    return f"sha256:{hashlib.sha256(der).hexdigest()}"
