"""An open network container's pictures, for as long as the camera sends new ones."""

import time
from collections.abc import Generator, Iterable

import av
from av.container import InputContainer

from ..errors import UserError
from .causes import ENDED, SILENT, TIMEOUT
from .decoding import Decoder
from .frames import SIZE_LIMIT, Picture
from .pulse import Pulse

QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0", "max_ts_probe": "0"}
KEYFRAME_WAIT = 300.0  # Seconds for which data may flow before the first whole picture.

_REPLAY_SECONDS = 1.0  # What a server has kept comes at once. Known data that goes on coming is a scene that repeats.
_HOPELESS_KEYS = 3  # Key packets that gave no whole picture.
_HOPELESS_PACKETS = 30  # Packets that gave no picture at all, after some did: the codec has changed.


def read_stream(
    container: InputContainer, packets: Iterable[av.Packet], pulse: Pulse, *, finite: bool = False
) -> Generator[Picture]:
    """Only a `finite` one ends without a `UserError`. What a server replays from before a freeze is passed over."""
    if finite and pulse.streamed:
        raise UserError(ENDED)  # What is left of a live playlist that has been closed.
    playlist = container.format.name == "hls"
    decoder = Decoder(container, recorded=finite or playlist)
    connected = whole_at = time.monotonic()
    known_since: float | None = None
    replaying, had_whole, keys, stamp = not finite, False, 0, None
    for packet in packets:
        if packet.size and packet.stream_index == decoder.stream.index:
            mark = (packet.pts or 0) if playlist else 0  # Other streams count from each connection's start.
            if replaying and pulse.has_seen(memoryview(packet), mark):
                known_since = known_since or time.monotonic()
                replaying = playlist or time.monotonic() - known_since < _REPLAY_SECONDS
            else:
                replaying = False
            before, stamp = stamp, None if packet.pts is None else float(packet.pts * packet.time_base)
            if not replaying:
                pulse.beat(0 if before is None or stamp is None else stamp - before)
                pulse.remember(memoryview(packet), mark)
                pulse.streamed = not finite
            keys += packet.is_keyframe
        elif packet.size and pulse.time_left(connected) < 0:
            raise UserError(SILENT)
        for picture in decoder.pictures(packet):
            if not replaying:
                yield picture if had_whole else picture.after_cut()
                had_whole |= not picture.damaged
            if not picture.damaged:
                whole_at, keys = time.monotonic(), 0
        hopeless = keys >= _HOPELESS_KEYS or (had_whole and decoder.barren >= _HOPELESS_PACKETS)
        if time.monotonic() - whole_at > (TIMEOUT if hopeless else max(KEYFRAME_WAIT, pulse.patience)):
            raise UserError(f"the camera sends data, but no whole picture of at most {SIZE_LIMIT}")
    if not finite:
        raise UserError(ENDED)
