"""Packets to pictures, for files and network streams alike."""

import os
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from ..errors import UserError
from .contrast import Contrast
from .damage import Damage
from .frames import DEFAULT_INTERVAL, MAX_PIXELS, Picture, check_size
from .rendering import Renderer
from .timing import Backlog, Timeline

_PROBING = {"max_pixels": str(2 * MAX_PIXELS)}  # Looser, so that a refusal can name the size.
_ONE_THREAD_PIXELS = 1920 * 1088  # Each further thread holds a camera's picture back by one more frame.
_LONGEST_SKIP = 8  # Pictures. More make a cut.
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg would film a text file.
_UNORDERED = ("avi", "asf")  # They stamp packets in the order of decoding, not of showing.


def open_container(target: Any, options: dict[str, str] | None = None, **more: Any) -> InputContainer:
    """Whichever thread opens a container must also close it."""
    return av.open(target, "r", container_options=options, options=_PROBING, **more)


def video_stream(container: InputContainer) -> av.VideoStream:
    """The largest video track that is not cover art, nor the still beside an animation."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    readable = [s for s in streams if s.codec_context is not None]
    if streams and not readable:
        raise UserError("its video is in a codec that FFmpeg cannot decode")
    if not readable or readable[0].codec_context.name in _TEXT_CODECS:
        raise UserError("it holds no video")
    stream = max(readable, key=lambda s: (s.frames != 1, _pixels(s)))
    check_size(stream.codec_context.width, stream.codec_context.height)
    return stream


def _pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _codec(stream: av.VideoStream) -> av.VideoCodecContext:
    """WebM keeps transparency beside the picture, where FFmpeg's own decoders do not look."""
    library = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(stream.codec_context.name)
    if library and {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode") == "1":
        return cast(av.VideoCodecContext, av.CodecContext.create(library, "r"))
    return stream.codec_context


def has_timestamps(container: InputContainer) -> bool:
    """For MJPEG and bare streams FFmpeg makes them up, at 25 a second unless it knows better."""
    return not container.format.flags & av.format.Flags.no_timestamps.value


class Decoder:
    """Decodes a container's video, marking cuts and damage. `recorded` is as in `Picture`."""

    def __init__(self, container: InputContainer, *, recorded: bool, contrast: Contrast | None = None) -> None:
        self.stream = video_stream(container)
        self.barren = 0  # Packets in a row that were decoded and gave no picture.
        self._codec = _codec(self.stream)
        self._contrast = contrast or Contrast()
        self._unordered = container.format.name in _UNORDERED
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
        self._renderer = Renderer(self._contrast)
        self._damage = Damage(banded=self._codec.name in ("h264", "hevc"))
        self._cut = True

        codec = self._codec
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
            now = self._timeline.advance(self._stamp(frame), None if self._recorded else arrival)
            yield Picture(
                self._renderer.size(frame),
                partial(self._renderer.render, frame),
                now,
                captured_at,
                cut=self._cut or self._timeline.jumped,
                damaged=self._damage.present,
                recorded=self._recorded,
                skipped=self._skipped,
            )
            self._cut, self._skipped = False, 0

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        pts = frame.dts if self._unordered else frame.pts
        return float(pts * (self.stream.time_base or 0)) if self._stamped and pts is not None else None

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        self.barren += 1
        try:
            frames = self._codec.decode(packet)
        except av.error.EOFError:
            return []
        except av.FFmpegError:
            self._damage.sent(packet, failed=True)
            return []
        self._damage.sent(packet, failed=False)
        self.barren *= not frames
        return frames

    def _keep_up(self, packet: av.Packet) -> list[av.VideoFrame]:
        """If decoding is slower than the camera, skips to a later keyframe, so that no backlog builds up."""
        started = time.monotonic()
        if self._backlog.too_long:
            self._skipping = True
        elif self._skipping and packet.is_keyframe:
            self._codec.flush_buffers()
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
            aspect = self.stream.sample_aspect_ratio or self._codec.sample_aspect_ratio
            self._renderer = Renderer.of(frame, self._contrast, aspect)
        self._cut |= self._damage.healed_by(frame)
