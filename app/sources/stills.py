"""Single images: a folder of them, or the JPEGs that a browser pushes."""

import io
import re
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import av

from ..errors import UserError
from .decoding import Decoder, open_container
from .files import Warn
from .frames import DEFAULT_INTERVAL, Picture

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")

_FORMATS = {"format_whitelist": "jpeg_pipe,mjpeg,png_pipe,apng,bmp_pipe,tiff_pipe,webp_pipe,pgm_pipe,ppm_pipe"}


def decode_still(data: bytes) -> Picture:
    """The content decides the format, and an EXIF orientation is applied."""
    try:
        with open_container(io.BytesIO(data), _FORMATS) as container:
            decoder = Decoder(container, recorded=True)
            if (codec := decoder.stream.codec_context).name == "mjpeg":
                codec.options["err_detect"] = "explode"  # Or half a JPEG would pass.
            picture = next((p for packet in container.demux() for p in decoder.pictures(packet)), None)
    except av.FFmpegError:
        picture = None
    if picture is None or picture.damaged:
        raise UserError("it is not a whole, readable image")
    return picture


def list_images(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 2 comes before 10."""
    try:
        images = [p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    except OSError as error:
        raise UserError(f"cannot list {folder.name}: {error.strerror}") from None
    if not images:
        raise UserError(f"{folder.name} holds no images: expected files ending in {', '.join(SUFFIXES)}")
    return sorted(images, key=_by_number)


def read_folder(folder: Path, warn: Warn) -> Generator[Picture]:
    """Thirty images make a second. `warn` hears of each that is left out."""
    size = None
    for index, path in enumerate(list_images(folder)):
        try:
            picture = decode_still(path.read_bytes())
        except (OSError, UserError) as error:
            warn(f"left out {path.name}: {error.strerror if isinstance(error, OSError) else error}")
            continue
        yield replace(picture, time=index * DEFAULT_INTERVAL, cut=picture.size != size)
        size = picture.size
    if size is None:
        raise UserError(f"none of the images in {folder.name} can be read")


def _by_number(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split("([0-9]+)", path.stem.casefold())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], path.name
