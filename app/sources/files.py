"""Video files, read as a player shows them."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from ..errors import UserError
from .contrast import SAMPLES, Contrast
from .decoding import Decoder, has_timestamps, open_container, video_stream
from .frames import SIZE_LIMIT, Picture

Warn = Callable[[str], None]

_END_TOLERANCE = 0.25  # Seconds by which a whole file may fall short of its stated length.


def read_video(path: Path, warn: Warn) -> Generator[Picture]:
    """Every picture. `warn` hears of damage and of an early end."""
    try:
        with _open(path) as container:
            yield from _read(
                container, Contrast(partial(_sample, path)), lambda problem: warn(f"{path.name} {problem}")
            )
    except UserError as error:
        raise UserError(f"cannot read {path.name}: {error}") from None


def count_video(path: Path, most: int | None = None) -> int:
    """By a readable file's index, or else by its packets, of which no more than `most` are read."""
    with _open(path) as container:
        stream = video_stream(container)
        packets = (p for p in _packets(container) if p and p.size and p.stream_index == stream.index)
        indexed = 0 if container.format.name == "avi" else stream.frames  # AVI counts the empty places in a gap.
        return indexed or sum(1 for _ in islice(packets, most))


def _open(path: Path) -> InputContainer:
    try:
        return open_container(f"file:{path}")  # The prefix keeps a colon from naming a protocol.
    except OSError as error:
        raise UserError(str(error.strerror).lower()) from None
    except av.FFmpegError:
        raise UserError("it is not a video, or its recording stopped before its index was written") from None


def _sample(path: Path) -> Iterator[av.VideoFrame]:
    if not path.is_file():  # A pipe can be read only once.
        return
    with _open(path) as container, suppress(av.FFmpegError):
        stream = video_stream(container)
        yield from islice(container.decode(stream), SAMPLES)
        for share in range(1, SAMPLES + 1) if container.duration else ():
            container.seek((container.start_time or 0) + (container.duration or 0) * share // SAMPLES)
            yield from islice(container.decode(stream), 1)


def _read(container: InputContainer, contrast: Contrast, warn: Warn) -> Generator[Picture]:
    decoder = Decoder(container, recorded=True, contrast=contrast)
    count = damaged = 0
    end = 0.0
    for packet in _packets(container):
        if packet is not None and (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        for picture in decoder.pictures(packet):
            count, damaged = count + 1, damaged + picture.damaged
            yield picture
    if not count:
        raise UserError(f"it holds no frame that is whole and at most {SIZE_LIMIT}")
    stated = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg shortens its duration to suit the file's size.
        stated = float(decoder.stream.frames * (decoder.stream.time_base or 0))
    end -= min(container.start_time or 0, 0) / av.time_base  # A clock that is about to wrap starts below 0.
    if has_timestamps(container) and end < stated - max(_END_TOLERANCE, 2 * decoder.interval):
        warn(f"is truncated: it ends after {count} frames, at {end:.1f} s of {stated:.1f} s")
    if damaged:
        warn(f"is damaged or truncated: {damaged} of its {count} frames were not learned from")


def _packets(container: InputContainer) -> Generator[av.Packet | None]:
    try:
        yield from container.demux()
    except av.FFmpegError:
        yield None  # What the decoder still holds is good.
