"""Single images: those of a folder, and those that a camera or a browser sends."""

import io
from collections.abc import Iterator
from functools import partial

import av
from av import VideoFrame

from ..errors import UserError
from .contrast import Contrast
from .decoding import open_container, video_stream
from .frames import MAX_PIXELS, Picture, check_size
from .jpeg import stated_size
from .rendering import Renderer

_FORMATS = {"format_whitelist": "png_pipe,apng,bmp_pipe,webp_pipe,webp_anim,pgm_pipe,ppm_pipe"}


class Unreadable(UserError):
    def __init__(self, message: str = "it is not a whole, readable image") -> None:
        super().__init__(message)


class StillDecoder:
    """For one source's images. The content decides the format, and an EXIF orientation is applied."""

    def __init__(self, contrast: Contrast | None = None) -> None:
        self._contrast = contrast or Contrast()

    def decode(self, data: bytes) -> Picture:
        return self.picture(next(decode_frames(data)))

    def picture(self, frame: VideoFrame) -> Picture:
        renderer = Renderer.of(frame, self._contrast)
        return Picture(renderer.size(frame), partial(renderer.render, frame), 0.0, recorded=True)


def decode_frames(data: bytes) -> Iterator[VideoFrame]:
    """At least one, and more if the image is animated."""
    frame = None
    try:
        for frame in _decode_jpeg(data) if data.startswith(b"\xff\xd8") else _decode_other(data):
            if frame.is_corrupt:
                raise Unreadable
            yield frame
    except av.FFmpegError:
        raise Unreadable from None
    if frame is None:
        raise Unreadable


def _decode_jpeg(data: bytes) -> list[VideoFrame]:
    check_size(*stated_size(data) or (0, 0))
    codec = av.CodecContext.create("mjpeg", "r")
    codec.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}  # Or half a JPEG would pass.
    codec.thread_count = 1
    return codec.decode(av.Packet(data))


def _decode_other(data: bytes) -> Iterator[VideoFrame]:
    with open_container(io.BytesIO(data), _FORMATS) as container:
        stream = video_stream(container)
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        stream.codec_context.thread_count = 1
        yield from container.decode(stream)
