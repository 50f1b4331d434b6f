"""TIFF, of which FFmpeg reads only the first page, and no floats."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from av import VideoFrame

from ..errors import UserError
from .frames import check_size

_BATCH_BYTES = 64 * 2**20  # OpenCV walks the file from its start for each call.
_FORMATS = {
    "uint8": {1: "gray", 3: "rgb24", 4: "rgba"},
    "uint16": {1: "gray16le", 3: "rgb48le", 4: "rgba64le"},
    "float32": {1: "grayf32le", 3: "gbrpf32le", 4: "gbrapf32le"},
}


def count_pages(path: Path) -> int:
    """0 if it is not a readable TIFF."""
    try:
        if not path.is_file():
            return 0
        with path.open("rb") as file:
            if file.read(4) not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
                return 0
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # It complains of every private tag.
        return cv2.imcount(str(path).encode().decode())  # A name that is not UTF-8 would crash it.
    except OSError, UnicodeError, cv2.error:
        return 0


def read_pages(path: Path, wanted: range) -> Iterator[VideoFrame]:
    batch = 1
    while wanted:
        try:
            _, pages = cv2.imreadmulti(str(path), wanted[0], min(batch, len(wanted)), flags=cv2.IMREAD_UNCHANGED)
        except cv2.error:
            pages = ()
        if not pages:
            raise UserError(f"its page {wanted[0] + 1} is not a whole, readable image")
        yield from map(_frame, pages)
        wanted = wanted[len(pages) :]
        batch = max(_BATCH_BYTES // pages[0].nbytes, 1) if wanted.step == 1 else 1


def _frame(page: np.ndarray) -> VideoFrame:
    check_size(page.shape[1], page.shape[0])
    if page.dtype.name not in _FORMATS:
        page = page.astype(np.float32)
    if page.ndim == 3:
        page = page[..., [0, 0, 0, 1] if page.shape[2] == 2 else [2, 1, 0, 3][: page.shape[2]]]
    return VideoFrame.from_ndarray(np.ascontiguousarray(page), _FORMATS[page.dtype.name][np.atleast_3d(page).shape[2]])
