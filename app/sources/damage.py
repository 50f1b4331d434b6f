"""Which pictures to distrust. Damage spreads to all that are predicted from a damaged one, with no flag."""

from collections import deque

from av import Packet, VideoFrame
from av.video.frame import PictureType

_IN_FLIGHT = 32  # More packets than any decoder holds back.


class Damage:
    """`present` from the start, or from a loss, until a keyframe that was sent after it.

    Some encoders send no keyframes, and refresh the picture band by band from one key packet to the next.
    There it lasts until the second key packet. Pictures are matched to packets by their timestamps.
    """

    def __init__(self, banded: bool) -> None:
        """`banded` says whether the codec allows that. Of the others, some decoders mark no frame as a key."""
        self._banded = banded
        self.present = True
        self._sent: deque[int | None] = deque(maxlen=_IN_FLIGHT)  # Since the loss.
        self._tainted: list[int | None] = []  # Sent up to the loss, and perhaps still in the decoder.
        self._keys: deque[int | None] = deque(maxlen=_IN_FLIGHT)  # Key packets since the loss.

    def sent(self, packet: Packet | None, failed: bool) -> None:
        if packet is not None:
            self._sent.append(packet.pts)
            if packet.is_keyframe:
                self._keys.append(packet.pts)
        if failed or (packet is not None and packet.is_corrupt):
            self.present, self._tainted = True, [*self._tainted, *self._sent][-_IN_FLIGHT:]
            self._sent.clear()
            self._keys.clear()
        elif len(self._sent) == _IN_FLIGHT:
            self._tainted = []

    def healed_by(self, frame: VideoFrame) -> bool:
        """Whether this decoded frame ends a spell of damage."""
        if frame.is_corrupt:
            self.present = True
            self._keys.clear()
            return False
        if not self.present or (frame.pts is not None and frame.pts in self._tainted):
            return False
        whole = frame.key_frame or frame.pict_type == PictureType.I or frame.pts in list(self._keys)[self._banded :]
        self.present = not whole
        return whole
