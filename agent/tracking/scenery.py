"""The scene as it last lay at rest, and how far each point has come from its place in it.

Everything lies on a grid of cells of a few pixels. Velocities and shifts are complex numbers, x + iy, in cells.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from .boxes import bounds, grown, pieces, reframed, whole
from .changes import edge_strength

LEAST = 14  # Cells in the smallest thing whose handling is seen.
SLOW = 0.07  # Cells a frame: the flow's noise at rest.
FAR = 1000.0  # The shift of what came from outside the frame.
_LOOK_EVERY = 0.13  # Seconds between searches for what has come to rest.
_QUIET = 0.25  # Seconds without change after which a thing that stands free has come to rest.
_PATIENCE = 3.0  # The same for what never stands free, such as an arm that reaches into the frame.
_SHADOW, _LUMA, _CHROMA = 0.2, 9, 7  # Colours differ by this share of the brighter plus grey levels, or in chroma.
_TWITCH = 9  # Grey levels of change between two searches that end a cell's quiet.
_EYE = np.eye(3)


class Sight(NamedTuple):
    """One frame."""

    picture: np.ndarray  # RGB, with 2×2 pixels for each cell.
    colours: np.ndarray  # YCrCb.
    flow: np.ndarray  # complex64, without the camera's.
    camera: np.ndarray  # 2×3: the camera's flow at (x, y, 1).
    ids: np.ndarray  # Of the tracks.
    odd: np.ndarray  # Where it is unlike the scenery.
    shift: np.ndarray  # complex64: how far each point has come since it was part of the scenery.
    seconds: float  # Since the frame before.

    def camera_at(self, point: complex) -> complex:
        return complex(*(self.camera @ (point.real, point.imag, 1)))


def differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Where two YCrCb pictures differ by more than a soft shadow would make them."""
    luma, red, blue = cv2.split(cv2.absdiff(a, b))
    allowed = cv2.convertScaleAbs(cv2.extractChannel(cv2.max(a, b), 0), alpha=_SHADOW, beta=_LUMA)
    return (luma > allowed) | (cv2.max(red, blue) > _CHROMA)


def despeckled(mask: np.ndarray) -> np.ndarray:
    return cv2.medianBlur(mask.view(np.uint8), 3).view(bool)


def contrast(picture: np.ndarray, mask: np.ndarray) -> float:
    window = (bounds(mask).grown(2) & whole(mask)).window
    return edge_strength(picture[window], mask[window])


def as_pairs(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., None].view(np.float32)


def as_complex(pairs: np.ndarray) -> np.ndarray:
    return pairs.view(np.complex64)[..., 0]


class Scenery:
    """`picture` is in the newest frame's coordinates. It takes in a thing only once all of that thing is still."""

    def __init__(self, colours: np.ndarray) -> None:
        height, width = colours.shape[:2]
        self.grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
        self.picture = self._anchor = self._searched = colours
        self._pose = _EYE  # From the frame to `_anchor`, which is resampled seldom so that it stays sharp.
        self._shift: np.ndarray = np.zeros((height, width, 2), np.float32)
        self._quiet = np.zeros((height, width), np.float32)
        self._waited = 0.0

    def see(
        self,
        picture: np.ndarray,
        colours: np.ndarray,
        flow: np.ndarray,
        camera: np.ndarray,
        ids: np.ndarray,
        seconds: float,
    ) -> Sight:
        """`flow` is H×W×2, with the camera's."""
        own = flow
        if camera.any():
            own = flow - cv2.transform(self.grid, camera)
            self._pose = self._pose @ (_EYE - np.vstack([camera, np.zeros(3)]))
            self.picture = self._carried(self._anchor)
        odd = differ(colours, self.picture)
        shift = cv2.remap(self._shift, self.grid - flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        shift += own
        vectors = as_complex(shift)
        for edge in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
            vectors[edge][odd[edge]] = FAR
        vectors[~odd & (np.abs(as_complex(own)) < SLOW)] = 0
        self._shift, self._waited = shift, self._waited + seconds
        return Sight(picture, colours, as_complex(own), camera, ids, odd, vectors, seconds)

    def settle(self, sight: Sight) -> list[np.ndarray]:
        """Takes in what has come to rest, and returns those regions. Each is a thing, or the place that one left."""
        if self._waited < _LOOK_EVERY:
            return []
        change = cv2.absdiff(sight.colours, self._carried(self._searched))
        calm = cv2.blur(cv2.extractChannel(change, 0), (3, 3)) < _TWITCH
        calm &= np.abs(sight.flow) < 3 * SLOW
        self._quiet = (self._carried(self._quiet) + np.float32(self._waited)) * calm
        settled = list(self._still_regions(sight))
        fresh = (calm & ~grown(sight.odd, 1) & (sight.shift == 0)) | (self._quiet > _PATIENCE) | self._new_ground()
        for region in settled:
            fresh |= region
        self._shift[fresh] = 0
        self.picture = self._anchor = cv2.copyTo(sight.colours, fresh.view(np.uint8), self._relit(sight))
        self._searched, self._pose, self._waited = sight.colours, _EYE, 0.0
        return settled

    def _still_regions(self, sight: Sight) -> Iterator[np.ndarray]:
        frame, odd = whole(sight.odd), despeckled(sight.odd)
        for box, piece in pieces(odd, LEAST):
            if box.grown(1) & frame == box.grown(1) and np.mean(self._quiet[box.window][piece] > _QUIET) > 0.85:
                odd[box.window][piece] = False
                yield reframed(piece, box, frame)
        # On a busy table changes run together and never all rest at once. So places that no mover is near go first,
        # unless they show something new, which may be the lower half of what a hand still holds.
        still = self._quiet > _QUIET
        busy = grown(despeckled(odd & ~still), 2)
        for box, piece in pieces(despeckled(odd & still), LEAST):
            if np.mean(sight.ids[box.window][piece] > 0) < 0.5 and np.mean(busy[box.window][piece]) < 0.1:
                region = reframed(piece, box, frame)
                if contrast(sight.colours, region) < contrast(self.picture, region):
                    yield region

    def _relit(self, sight: Sight) -> np.ndarray:
        """A copy of `picture` under the frame's light, which hidden parts of it have to keep up with."""
        now, before = (picture[::6, ::6].reshape(-1, 3).astype(np.float32) for picture in (sight.colours, self.picture))
        gain, (_, red, blue) = np.median((now[:, 0] + 4) / (before[:, 0] + 4)), np.median(now - before, 0)
        return cv2.transform(self.picture, np.array([[gain, 0, 0, 0], [0, 1, 0, red], [0, 0, 1, blue]]))

    def _new_ground(self) -> np.ndarray | bool:
        """What the camera has turned to since the last search."""
        if self._pose is _EYE:
            return False
        flags, seen = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, np.ones(self._quiet.shape, np.uint8)
        return cv2.warpAffine(seen, self._pose[:2], seen.shape[::-1], flags=flags) == 0

    def _carried(self, picture: np.ndarray) -> np.ndarray:
        """From the time of the last search to now."""
        if self._pose is _EYE:
            return picture
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            picture, self._pose[:2], picture.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
