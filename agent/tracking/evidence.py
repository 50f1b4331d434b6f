"""What one frame says of each pixel: is it part of a thing, or of the background?"""

from typing import NamedTuple

import cv2
import numpy as np

from .background import ODD, UNIT, WARM, Background
from .boxes import Box, grown, pieces
from .changes import Changes, edge_strength
from .registration import Registration, sparse

LEAST = 12  # Pixels in the smallest thing.
_FRAMES, _LESSON = 6, 0.8  # The most frames, and seconds, between those that a settled background learns from.


class Evidence(NamedTuple):
    """In the frame's coordinates."""

    colours: np.ndarray  # YCrCb.
    flow: np.ndarray  # complex64, without the camera's.
    moving: np.ndarray  # Faster than is usual there.
    known: np.ndarray  # Where the background has been seen.
    odds: np.ndarray  # int8-ranged log-odds of a thing, as float32.
    possible: np.ndarray  # Where the background is unknown, or does not explain the colour well.
    carried: np.ndarray  # The number of the layer that each pixel came from, or 0.
    errors: np.ndarray  # H×W×2 uint8: the change of brightness in place, and along the flow.
    usual: np.ndarray  # The usual speed.
    young: np.ndarray  # Where the background has been seen only briefly.
    seconds: float  # Since the last frame.


class Scene:
    """The background as one camera sees it. `look` and `learn` take turns."""

    def __init__(self, frame: np.ndarray) -> None:
        self.background, self.registration = Background(frame), Registration(*frame.shape[:2])
        self.changes = Changes(self.background.picture)
        self._everywhere = np.ones(frame.shape[:2], bool)
        self._waited, self._frames = 0.0, 0
        self._grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)

    def look(
        self, frame: np.ndarray, flow: np.ndarray, owners: np.ndarray, taken: np.ndarray, seconds: float
    ) -> Evidence:
        """`owners` numbers the layers of the last frame, and `taken` is where its things were."""
        background, registration = self.background, self.registration
        own = registration.follow(flow, ~taken[sparse] / (1 + np.square(background.speed[sparse] * 20)))
        self._in_view = registration.to_background(self._everywhere)
        source = registration.grid - flow
        heirs = cv2.remap(owners, source, None, cv2.INTER_NEAREST)
        clear = self._in_view & ~registration.to_background(taken | (heirs > 0))
        colours = cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb)
        last, self._grey = self._grey, cv2.extractChannel(colours, 0)
        if registration.speed:
            registration.refine(self._grey, background.luma, clear & background.known)
        relit = background.relit(registration.to_background(frame), clear)
        self.picture = colours if relit is frame else cv2.cvtColor(relit, cv2.COLOR_RGB2YCrCb)
        self._oddness = cv2.GaussianBlur(
            cv2.threshold(background.oddness(self.picture, background.picture), 2 * ODD - 2, 0, cv2.THRESH_TRUNC)[1],
            (3, 3),
            0,
        )

        own = own.view(np.complex64)[..., 0]
        self._speed = np.abs(own)
        usual = registration.to_frame(background.usual)
        least = 0.08 + (0.03 * registration.speed + 0.1 if registration.speed else 0)
        moving = self._speed > least
        carried = cv2.remap(last, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        stays, moves = (cv2.absdiff(self._grey, other) for other in (registration.carry(last), carried))
        moving &= (
            cv2.subtract(cv2.GaussianBlur(moves, (3, 3), 0), cv2.GaussianBlur(stays, (3, 3), 0)) <= 1
        )  # Flow spills over an edge.
        known = registration.to_frame(background.known)
        fast = moving & (self._speed > 3 * usual + least)
        risen = self._risen(fast & known & ~taken, own)
        if risen.any():
            background.forget(registration.to_background(grown(risen, 2)))
            known = registration.to_frame(background.known)
        state = registration.to_frame(self._oddness) + np.uint8(1)
        state *= known
        state += fast.view(np.uint8) * np.uint8(64)
        errors, young = cv2.merge([stays, moves]), registration.to_frame(background.young)
        odds = cv2.LUT(state, _ODDS)
        return Evidence(colours, own, moving, known, odds, (odds > -0.3) | ~known, heirs, errors, usual, young, seconds)

    def learn(self, taken: np.ndarray, seconds: float) -> None:
        background, registration = self.background, self.registration
        self._waited, self._frames = self._waited + seconds, self._frames + 1
        clear = self._in_view & ~registration.to_background(taken)
        unseen = np.count_nonzero(clear & ~background.known) > clear.size // 300
        if background.looks < WARM or self._waited > _LESSON or self._frames >= (2 if unseen else _FRAMES):
            speed, odd = registration.to_background(self._speed), self._oddness > ODD
            background.learn(self.picture, speed, odd, clear, self._waited)
            self._waited = self._frames = 0
        if registration.due:
            background.move(registration)
            self.changes.move(registration)
            registration.anchor()

    def is_ghost(self, box: Box, mask: np.ndarray) -> bool:
        """Whether an outline is that of something in the background's picture, which is no longer there."""
        pictures = (self.picture, self.background.picture)
        now, usual = (edge_strength(self.registration.to_frame(picture)[box.window], mask) for picture in pictures)
        return (
            now < 1.1 * usual
            and cv2.mean(
                self.registration.to_frame(self.background.known)[box.window].view(np.uint8), mask.view(np.uint8)
            )[0]
            > 0.7
        )

    def compare(self, busy: np.ndarray, ids: np.ndarray) -> None:
        """Looks for lasting changes, outside what is `busy`."""
        registration = self.registration
        busy = registration.to_background(busy) | ~self._in_view
        self.changes.look(self.picture, self.background, busy, registration.to_background(ids))

    def _risen(self, moving: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """Moving regions that look like the background moved on, rather than like something in front of it."""
        risen, registration = np.zeros_like(moving), self.registration
        now = usual = None
        for box, piece in pieces(moving, 2 * LEAST):
            if now is None or usual is None:
                now = registration.to_frame(cv2.extractChannel(self.picture, 0))
                usual = registration.to_frame(self.background.luma)
            window, where = box.window, piece.view(np.uint8)
            source = registration.grid[window] - flow[window][..., None].view(np.float32)
            moved = cv2.remap(usual, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            stays, moves = (cv2.mean(cv2.absdiff(now[window], other), where)[0] for other in (usual[window], moved))
            if moves + 0.3 < 0.7 * stays and box.width < moving.shape[1]:
                speeds = np.abs(flow[window])
                risen[window] |= piece & (speeds > 0.3 * np.median(speeds[piece]))
        return risen


def _odds() -> np.ndarray:
    """By state: 0 for an unknown background or 1 + the oddness, and 64 more where the pixel moves."""
    colour = ((np.arange(-1, 63) - ODD) / UNIT).clip(-3, 3)
    still, moving = colour.copy(), colour + 0.7
    still[0], moving[0] = -1.5, 1.0
    return np.concatenate([still, moving, np.zeros(128)]).astype(np.float32)


_ODDS = _odds()
