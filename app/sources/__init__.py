"""Where frames come from.

The names here load no video library. `opening` reads every picture of a source, and `live` keeps the newest.
"""

from .addresses import scrub
from .frames import MAX_PIXELS, Frame, Picture, Size, Sizing
from .jpeg import MAX_JPEG_BYTES, check_jpeg
from .spec import Kind, SourceSpec, parse_source, split_name

__all__ = [
    "MAX_JPEG_BYTES",
    "MAX_PIXELS",
    "Frame",
    "Kind",
    "Picture",
    "Size",
    "Sizing",
    "SourceSpec",
    "check_jpeg",
    "parse_source",
    "scrub",
    "split_name",
]
