"""What one frame says of each pixel: is it part of a thing, or of the background?"""

from typing import NamedTuple

import cv2
import numpy as np

from .background import ODD, RESTLESS, UNIT, WARM, Background
from .boxes import Box, bounds, filled, grown, pieces, whole
from .changes import Changes, edge_strength
from .parallax import own_flow
from .registration import Registration, sparse

LEAST = 12  # Pixels in the smallest thing.
_FRAMES, _LESSON = 6, 0.8  # The most frames, and seconds, between those that a settled background learns from.
LEVELS = np.array([[1, 2, 2]], np.float32)  # What luma and chroma count for in a difference of colours.
_FRINGE = np.ones((11, 11), np.uint8)  # As far as its colour spreads.
_EDGE = 0.43  # The share of the strongest change nearby at which a thing ends.
_HALO = np.ones((9, 9), np.uint8)  # As far as the flow of a thing spreads beyond it.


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
        self.registration = Registration(*frame.shape[:2])
        self._everywhere = np.ones(frame.shape[:2], bool)
        self._grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        self._settle(frame)

    def _settle(self, frame: np.ndarray) -> None:
        self.background = Background(frame)
        self.changes = Changes(self.background.picture)
        self.registration.anchor()
        self._waited, self._frames = 0.0, 0

    def look(
        self, frame: np.ndarray, flow: np.ndarray, owners: np.ndarray, taken: np.ndarray, seconds: float
    ) -> Evidence:
        """`owners` numbers the layers of the last frame, and `taken` is where its things were."""
        registration, travelled = self.registration, self.registration.travels
        source, colours = registration.grid - flow, cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb)
        last, self._grey = self._grey, cv2.extractChannel(colours, 0)
        moves = cv2.absdiff(self._grey, _fetched(last, source))
        # The camera's motion is read from what keeps still, and keeps its looks.
        doubt = np.square(self.background.speed[sparse] * 20) + np.square(
            np.square(cv2.blur(moves, _HALO.shape)[sparse] / 4)
        )
        own = registration.follow(flow, ~taken[sparse] / (1 + doubt), (last, self._grey), seconds)
        heirs = cv2.remap(owners, source, None, cv2.INTER_NEAREST)
        busy = taken | (heirs > 0)
        if travelled != registration.travels:
            self._settle(frame)
            self.background.forget(grown(busy, 2) | registration.travels)
        if registration.travels:
            registration.anchor()
            own = own_flow(own, busy)
        self._flows = flow, own
        unmoved = _fetched(last, source + own) if registration.travels else registration.carry(last)
        stays = cv2.absdiff(self._grey, unmoved)
        own = own.view(np.complex64)[..., 0]
        self._speed = np.abs(own)
        least: float | np.ndarray = 0.08 + (0.03 * registration.speed + 0.1 if registration.speed else 0)
        if registration.travels:
            least = np.maximum(0.35 * cv2.dilate(self._speed, _HALO), least + 0.2)
        spills = cv2.subtract(cv2.GaussianBlur(moves, (3, 3), 0), cv2.GaussianBlur(stays, (3, 3), 0)) > 1
        moving = (self._speed > least) & ~spills
        if registration.travels:  # The flow of a bare road is a guess.
            moving &= cv2.subtract(cv2.blur(stays, _HALO.shape), cv2.blur(moves, _HALO.shape)) > 0
        usual = registration.to_frame(self.background.usual)
        fast = moving & (self._speed > 3 * usual + least)
        state = fast.view(np.uint8) * np.uint8(64)
        known = self.background.known
        if not registration.travels:
            oddness = self._compare_colours(frame, colours, busy)
            if (risen := self._risen(fast & registration.to_frame(known) & ~taken & (usual < RESTLESS), own)).any():
                self.forget(risen)
            known = registration.to_frame(self.background.known)
            state += (oddness + np.uint8(1)) * known
        errors, young = cv2.merge([stays, moves]), registration.to_frame(self.background.young)
        odds = cv2.LUT(state, _ODDS)
        return Evidence(colours, own, moving, known, odds, (odds > -0.3) | ~known, heirs, errors, usual, young, seconds)

    def _compare_colours(self, frame: np.ndarray, colours: np.ndarray, busy: np.ndarray) -> np.ndarray:
        """The oddness of each of the frame's pixels."""
        background, registration = self.background, self.registration
        self._in_view = registration.to_background(self._everywhere)
        clear = self._in_view & ~registration.to_background(busy)
        if registration.speed:
            registration.refine(self._grey, background.luma, clear & background.known)
        relit = background.relit(registration.to_background(frame), clear)
        self.picture = colours if relit is frame else cv2.cvtColor(relit, cv2.COLOR_RGB2YCrCb)
        oddness = background.oddness(self.picture, background.picture)
        self._oddness = cv2.GaussianBlur(cv2.threshold(oddness, 2 * ODD - 2, 0, cv2.THRESH_TRUNC)[1], (3, 3), 0)
        return registration.to_frame(self._oddness)

    def flow_at(self, point: complex) -> complex:
        """What the camera's motion adds to the flow there."""
        if not self.registration.speed:
            return 0j
        flow, own = self._flows
        at = min(max(int(point.imag), 0), flow.shape[0] - 1), min(max(int(point.real), 0), flow.shape[1] - 1)
        return complex(*(flow[at] - own[at]))

    def learn(self, taken: np.ndarray, things: np.ndarray, seconds: float) -> None:
        """`things` are those parts of what is `taken` that have ids."""
        background, registration = self.background, self.registration
        if registration.travels:
            return
        self._waited, self._frames = self._waited + seconds, self._frames + 1
        clear = self._in_view & ~registration.to_background(taken)
        unseen = np.count_nonzero(clear & ~background.known) > clear.size // 300
        if background.looks < WARM or self._waited > _LESSON or self._frames >= (2 if unseen else _FRAMES):
            speed, odd = registration.to_background(self._speed), self._oddness > ODD
            free = self._in_view & ~registration.to_background(things)
            background.learn(self.picture, speed, odd, clear, free, self._waited)
            self._waited = self._frames = 0
        if registration.due:
            background.move(registration)
            self.changes.move(registration)
            registration.anchor()

    def is_ghost(self, box: Box, mask: np.ndarray) -> bool:
        """Whether an outline is that of something in the background's picture, which is no longer there."""
        to_frame = self.registration.to_frame
        if to_frame(self.background.known)[box.window][mask].mean() <= 0.4:
            return False
        now, usual = (
            edge_strength(to_frame(each)[box.window], mask) for each in (self.picture, self.background.picture)
        )
        return now < 0.95 * usual

    def ripples(self, box: Box, mask: np.ndarray) -> bool:
        """Whether a region's differences from the background cancel out over a few pixels, as those of water do."""
        if self.registration.travels:
            return False
        now, usual = (self.registration.to_frame(each)[box.window] for each in (self.picture, self.background.picture))
        change, where = cv2.subtract(now, usual, dtype=cv2.CV_16S), mask.view(np.uint8)
        lasting, total = (sum(cv2.mean(np.abs(each), where)) for each in (cv2.blur(change, _HALO.shape), change))
        return lasting < 0.45 * total

    def excuse(self, ripples: np.ndarray) -> None:
        self.background.expect(self.registration.to_background(self._speed * ripples / 8))

    def sharpened(self, things: np.ndarray) -> np.ndarray:
        """A mask without its fringe. Blur and compression spread a strong colour well beyond the thing that has it."""
        box, to_frame = bounds(things), self.registration.to_frame
        if self.registration.travels or not box.area:
            return things
        window = (box.grown(6) & whole(things)).window
        change = cv2.transform(cv2.absdiff(self.picture, self.background.picture), LEVELS / 2)
        change = cv2.GaussianBlur(to_frame(change)[window] * things[window], (3, 3), 0)
        strong = change > cv2.convertScaleAbs(cv2.dilate(change, _FRINGE), alpha=_EDGE)
        strong |= things[window] & ~to_frame(self.background.known)[window]
        sharp = things.copy()
        sharp[window] &= filled(~grown(~grown(strong, 2), 2)) | ~grown(~things[window], 5)
        return sharp

    def forget(self, where: np.ndarray) -> None:
        self.background.forget(self.registration.to_background(grown(where, 2)))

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
            moved = _fetched(usual, source)
            stays, moves = (cv2.mean(cv2.absdiff(now[window], other), where)[0] for other in (usual[window], moved))
            if moves + 0.3 < 0.7 * stays and box.width < moving.shape[1]:
                speeds = np.abs(flow[window])
                body = piece & (speeds > 0.3 * np.median(speeds[piece]))
                risen[window] |= body
                columns, rows = np.rint(source[body]).astype(int).clip(0, np.subtract(registration.size, 1)).T
                risen[rows, columns] = True  # Where it stood.
        return risen


def _fetched(picture: np.ndarray, source: np.ndarray) -> np.ndarray:
    return cv2.remap(picture, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _odds() -> np.ndarray:
    """By state: 0 for an unknown background or 1 + the oddness, and 64 more where the pixel moves."""
    colour = ((np.arange(-1, 63) - ODD) / UNIT).clip(-3, 3)
    still, moving = colour.copy(), colour + 0.7
    still[0], moving[0] = -1.5, 1.0
    return np.concatenate([still, moving, np.zeros(128)]).astype(np.float32)


_ODDS = _odds()
