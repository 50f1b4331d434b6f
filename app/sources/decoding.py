"""Packets to pictures, for files and network streams alike."""

import os
import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from ..errors import UserError
from .damage import Damage
from .frames import DEFAULT_INTERVAL, MAX_PIXELS, Picture, check_size
from .rendering import Renderer
from .timing import Backlog, Timeline

_PROBING = {"max_pixels": str(2 * MAX_PIXELS)}  # Looser, so that a refusal can name the size.
_ONE_THREAD_PIXELS = 1920 * 1088  # Each further thread holds a camera's picture back by one more frame.
_LONGEST_SKIP = 8  # Pictures. More make a cut.
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg would film a text file.

# An address does not tell whether it leads to TLS or to a playlist, so their options are always given.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


def open_container(target: Any, options: dict[str, str] | None = None, **more: Any) -> InputContainer:
    """Whichever thread opens a container must also close it."""
    return av.open(target, "r", container_options=options, options=_PROBING, **more)


def video_stream(container: InputContainer) -> av.VideoStream:
    """The largest video track that is not cover art."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    readable = [s for s in streams if s.codec_context is not None]
    if streams and not readable:
        raise UserError("its video is in a codec that FFmpeg cannot decode")
    if not readable or readable[0].codec_context.name in _TEXT_CODECS:
        raise UserError("it holds no video")
    stream = max(readable, key=_pixels)
    check_size(stream.codec_context.width, stream.codec_context.height)
    return stream


def _pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def has_timestamps(container: InputContainer) -> bool:
    """For MJPEG and bare streams FFmpeg makes them up, at 25 a second unless it knows better."""
    return not container.format.flags & av.format.Flags.no_timestamps.value


class Decoder:
    """Decodes a container's video, marking cuts and damage. `recorded` is as in `Picture`."""

    def __init__(self, container: InputContainer, *, recorded: bool) -> None:
        self.stream = video_stream(container)
        self._recorded = recorded
        self._stamped = has_timestamps(container)
        rate = self.stream.average_rate if self._stamped else self.stream.codec_context.framerate
        rate = rate or self.stream.guessed_rate
        self.interval = float(1 / rate) if rate and rate <= 1000 else DEFAULT_INTERVAL
        self._timeline = Timeline(self.interval)
        self._packet_timeline = Timeline(self.interval)
        self._packet_time = 0.0
        self._idle_since = time.monotonic()
        self._backlog = Backlog()
        self._skipped = 0
        self._skipping = False
        self._layout: tuple[int, int, str] | None = None
        self._renderer = Renderer()
        self._damage = Damage()
        self._cut = True

        codec = self.stream.codec_context
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        codec.thread_type = av.codec.context.ThreadType.AUTO
        codec.thread_count = min(os.cpu_count() or 1, 4) if _pixels(self.stream) > _ONE_THREAD_PIXELS else 1
        for other in container.streams.video:
            if other.index != self.stream.index:  # Or HLS would fetch every rendition.
                other.discard = av.stream.Discard.all

    def pictures(self, packet: av.Packet | None) -> Iterator[Picture]:
        """What this packet completes. None, or an empty packet, drains the decoder."""
        if packet is not None and packet.stream_index != self.stream.index:
            return
        arrival, captured_at = time.monotonic(), time.time()
        frames = self._decode(packet) if self._recorded or not packet else self._keep_up(packet)
        for frame in frames:
            self._inspect(frame)
            stamp = frame.time if self._stamped else None
            yield Picture(
                self._renderer.size(frame),
                partial(self._renderer.render, frame),
                self._timeline.advance(stamp, None if self._recorded else arrival),
                captured_at,
                cut=self._cut,
                damaged=self._damage.present,
                recorded=self._recorded,
                skipped=self._skipped,
            )
            self._cut, self._skipped = False, 0

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            frames = self.stream.codec_context.decode(packet)
        except av.error.EOFError:
            return []
        except av.FFmpegError:
            self._damage.sent(packet, failed=True)
            return []
        self._damage.sent(packet, failed=False)
        return frames

    def _keep_up(self, packet: av.Packet) -> list[av.VideoFrame]:
        """If decoding is slower than the camera, skips to a later keyframe, so that no backlog builds up."""
        started = time.monotonic()
        if self._backlog.too_long:
            self._skipping = True
        elif self._skipping and packet.is_keyframe:
            self.stream.codec_context.flush_buffers()
            self._skipping = False
            self._cut |= self._skipped > _LONGEST_SKIP
        self._skipped += self._skipping
        frames = [] if self._skipping else self._decode(packet)
        stamp = float(packet.dts * packet.time_base) if self._stamped and packet.dts is not None else None
        before, self._packet_time = self._packet_time, self._packet_timeline.advance(stamp)
        covered = max(self._packet_time - before, started - self._idle_since)  # A stated rate may be wrong.
        self._idle_since = time.monotonic()
        self._backlog.add(self._idle_since - started, covered)
        return frames

    def _inspect(self, frame: av.VideoFrame) -> None:
        layout = (frame.width, frame.height, frame.format.name)
        if layout != self._layout:
            self._layout, self._cut = layout, True
            self._renderer = Renderer.of(frame, self.stream.sample_aspect_ratio)
        self._cut |= self._damage.healed_by(frame)
