"""Why a network camera gave no pictures, in words that hold no part of its address but the host."""

import http.client
import socket
import ssl

import av

from ..errors import UserError

TIMEOUT = 8.0  # Seconds that a camera has to take a connection.

SILENT = "the camera sent nothing in time"
ENDED = "the camera ended the stream"
NOT_VIDEO = "the address does not lead to a supported video stream, or its playlist leads off the network"

_STATUSES = {
    400: "the camera rejected the request (400): check the path",
    401: "the camera refused the user or the password (401); "
    "if the password holds a % sign, give it apart from the address",
    403: "the camera forbids this user to see this stream, or has locked the account (403)",
    404: "the camera has no stream at this path (404)",
    423: "the camera has locked the account (423)",
    429: "the camera has had too many requests (429)",
    500: "the camera reported a fault of its own (5xx); it may have too many viewers",
}
_FFMPEG_STATUSES: dict[type[Exception], int] = {
    av.error.HTTPBadRequestError: 400,
    av.error.HTTPUnauthorizedError: 401,
    av.error.HTTPForbiddenError: 403,
    av.error.HTTPNotFoundError: 404,
    av.error.HTTPTooManyRequestsError: 429,
    av.error.HTTPServerError: 500,
}


class LoginRefused(UserError):
    """Trying again soon could lock the account, or keep it locked."""


def refusal(status: int, *, signed_in: bool) -> UserError:
    cause = _STATUSES.get(min(status, 500), f"the camera rejected the request ({status})")
    locks = status in (401, 423, 429) or (status == 403 and signed_in)
    return LoginRefused(cause) if locks else UserError(cause)


def explain(error: BaseException | str, host: str, *, signed_in: bool = False) -> UserError:
    """FFmpeg's errors and Python's may quote the URL, so neither their text nor their traceback may pass."""
    match error:
        case UserError():
            return error
        case av.FFmpegError() if type(error) in _FFMPEG_STATUSES:
            return refusal(_FFMPEG_STATUSES[type(error)], signed_in=signed_in)
        case socket.gaierror() | UnicodeError():
            return UserError(f"the host name {host} is not known")
        case ConnectionRefusedError():
            return UserError("the connection was refused: check the port, and that the camera is on")
        case ssl.SSLError():
            return UserError("the connection broke: check that this port speaks TLS 1.2 or later")
        case ConnectionError() | EOFError() | http.client.IncompleteRead():
            return UserError("the camera dropped the connection")
        case TimeoutError() | av.error.ExitError():
            return UserError(SILENT)
        case ValueError() | http.client.HTTPException():
            return UserError(NOT_VIDEO)
    return UserError(f"the connection failed: {getattr(error, 'strerror', None) or type(error).__name__}")
