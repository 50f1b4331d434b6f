"""Images in a row: a folder of them, or the pages of a TIFF."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

from av import VideoFrame

from ..errors import UserError
from .contrast import SAMPLES, Contrast
from .files import Warn
from .frames import DEFAULT_INTERVAL, Picture
from .stills import StillDecoder, decode_frames
from .tiff import count_pages, read_pages

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")

_WHOLE = re.compile("([0-9]+)")
_DECIMAL = re.compile("((?:(?<![^=_])-)?[0-9]+(?:[.,][0-9]+(?![.,]?[0-9]))?)")  # Elsewhere a '-' parts words.


def list_images(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 2 comes before 10, and 0.05 before 0.1."""
    try:
        images = [p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    except OSError as error:
        raise UserError(f"cannot list {folder.name}: {error.strerror}") from None
    if not images:
        raise UserError(f"{folder.name} holds no images: expected files ending in {', '.join(SUFFIXES)}")
    return sorted(images, key=partial(_by_number, _WHOLE if _dots_part_counters(images) else _DECIMAL))


def _dots_part_counters(images: Sequence[Path]) -> bool:
    """As in 1.9, 1.10, 1.11. Decimals of uneven length end in no zero, and those of even length sort either way."""
    numbers = (number for path in images for number in _DECIMAL.findall(path.stem))
    tails = {number.replace(",", ".").partition(".")[2] for number in numbers}
    return any(re.fullmatch("[1-9][0-9]*0", tail) for tail in tails) and not any(re.match("0.", tail) for tail in tails)


def _by_number(number: re.Pattern[str], path: Path) -> tuple[list[str | Decimal], str]:
    pieces = number.split(path.stem.casefold())
    return [Decimal(piece.replace(",", ".")) if odd % 2 else piece for odd, piece in enumerate(pieces)], path.name


def read_images(source: Path, warn: Warn) -> Generator[Picture]:
    """Thirty images make a second. `warn` hears of each that is left out."""
    paths = list_images(source) if source.is_dir() else [source]
    decoder = StillDecoder(Contrast(partial(_sample, paths)))
    size, index = None, 0
    for path in paths:
        first = index
        try:
            for picture in map(decoder.picture, _frames(path)):
                yield replace(picture, time=index * DEFAULT_INTERVAL, cut=picture.size != size)
                size, index = picture.size, index + 1
        except (OSError, UserError) as error:
            what = path.name if index == first else f"the rest of {path.name}"
            warn(f"left out {what}: {error.strerror if isinstance(error, OSError) else error}")
            index += 1
    if size is None:
        raise UserError(f"none of the images in {source.name} can be read")


def _frames(path: Path, most: int | None = None) -> Iterator[VideoFrame]:
    """Of a TIFF, no more than about `most`, evenly spread."""
    if pages := count_pages(path):
        return read_pages(path, range(0, pages, max(pages // (most or pages), 1)))
    return decode_frames(path.read_bytes())


def _sample(paths: Sequence[Path]) -> Iterator[VideoFrame]:
    chosen = paths[:: -max(len(paths) // SAMPLES, 1)]
    for path in chosen:
        with suppress(OSError, UserError):
            yield from _frames(path, max(SAMPLES // len(chosen), 1))
