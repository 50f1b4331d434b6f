"""What really acts on what: each contact from its first evidence until its marks have faded."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from ..tuning import Transport
from .bodies import Body
from .boxes import Box, bounds, grown
from .causes import Cause, Kind, actor_of, lifted, why_changed, why_started
from .interaction import REACTION, Imprint, Mark
from .layer import median
from .scenery import SLOW, Scenery, Sight, as_complex
from .tracks import Tracker, Tracking

_PIXELS = 320 * 240  # Much larger frames are shrunk to this. A cell is then 2×2 pixels.
_PAST = 2.5, 80  # Seconds and frames for which a cause is looked back for.
_THING = 40  # Cells that a thing must have. Smaller regions are scraps of shadows and leaves.
_PROOF = 2.5  # Cells that it must go before its contact is believed,
_PROBATION = 0.6  # and the seconds that it has for that, in which its outline may also grow.
_GRACE = 0.4  # Seconds for which a contact is still listed after the last sign of it.
_SCRAP = 0.25  # A companion below this share of both the thing and its actor is a shadow that goes along.
_CLEAR = 0.6  # Widths that a thing has gone from its place when its outline is good enough to learn from.


class Contact(NamedTuple):
    """The track `other` acts on `track`, whose box is in the frame's pixels."""

    kind: Kind
    track: int
    other: int | None
    box: Box
    score: float


class Handling(NamedTuple):
    """One frame's result, which later frames leave as it is."""

    contacts: tuple[Contact, ...] = ()
    imprints: tuple[Imprint, ...] = ()
    causes: tuple[Cause, ...] = ()  # Those that have just become sure enough to learn from.


class _Episode:
    """One thing and its actor. `shift` is how far the thing has come from its place in `scenery`."""

    def __init__(self, cause: Cause, scenery: np.ndarray, shift: complex) -> None:
        self.kind, self.scenery = cause.kind, scenery
        self.thing, self.actor = (Body(mask, cause.sight.colours) for mask in (cause.thing, cause.actor))
        self.suffered, self.dealt = Mark(), Mark()
        self.shift = self.travel = shift  # With the camera's motion, and without.
        ids = cause.sight.ids[cause.actor]
        self.track, self.other = 0, int(np.sort(ids)[len(ids) // 2]) if len(ids) else 0
        self.age = self.parted = 0.0  # Seconds, the second since the two were last seen to move together.
        self.taught = False

    @property
    def listed(self) -> bool:
        return bool(self.track) and self.parted < _GRACE and not self.thing.lost

    def follow(self, sight: Sight) -> None:
        self.age, self.parted = self.age + sight.seconds, self.parted + sight.seconds
        if self.thing.lost:
            return
        velocity = median(sight.flow[self.thing.mask()])
        self.shift, self.travel = self.shift + self.thing.velocity, self.travel + velocity
        if self.parted < _GRACE and abs(velocity) > SLOW:
            if self.age < _PROBATION and self.kind == "carries":
                self.thing.grow(sight, self.scenery, self.shift)
            vacated = self.kind == "carries" and self.thing.mask(self.thing.offset - self.shift)
            actor = actor_of(self.thing.mask(), velocity, sight, vacated)
            if np.count_nonzero(actor) > _SCRAP * min(self.thing.area, self.actor.area):
                self.actor, self.parted = Body(actor, sight.colours), 0.0
                self.actor.velocity = self.thing.velocity


class Contacts:
    """Each frame takes a call of `carry`, then the tracker's update, then a call of `update`."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._scenery: Scenery | None = None
        self._past: deque[Sight] = deque(maxlen=_PAST[1])
        self._episodes: list[_Episode] = []
        self._held: set[int] = set()

    def cut(self) -> None:
        """The next frame does not follow the last."""
        self._scenery, self._episodes, self._held = None, [], set()
        self._past.clear()

    def carry(self, frame: np.ndarray, flow: np.ndarray, held: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Adds to the `held` masks those of the things being acted on, which the tracker would join to their actors."""
        height, width = self._shape = frame.shape[:2]
        scale = math.sqrt(_PIXELS / (height * width))
        size = round(width * scale), round(height * scale)
        self._picture = frame if scale > 0.8 else cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        self._colours = cv2.cvtColor(cv2.pyrDown(self._picture), cv2.COLOR_RGB2YCrCb)
        self._cell = width / self._colours.shape[1]
        self._flow = cv2.resize(flow, self._colours.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        self._flow *= 1 / self._cell
        for episode in self._episodes:
            for body in (episode.thing, episode.actor):
                body.follow(self._colours, as_complex(self._flow))
        own = {}
        for episode in self._episodes:
            if episode.listed:
                mask = self._in_frame(episode.thing.mask())
                same = (id for id, other in held.items() if other.shape == mask.shape and other[mask].mean() > 0.5)
                episode.track = next(same, episode.track)
                own[episode.track] = mask
        for id in self._held - own.keys() - held.keys():
            self._tracker.release(id)
        self._held = set(own)
        return {**held, **{id: mask for id, mask in own.items() if id not in held}}

    def update(self, tracking: Tracking, seconds: float, transport: Transport = "eq16") -> Handling:
        colours = self._colours
        if self._scenery is None or self._scenery.picture.shape != colours.shape:
            self.cut()
            self._scenery = Scenery(colours)
        ids = cv2.resize(tracking.instances, colours.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        camera = tracking.camera / (1, 1, self._cell)
        self._past.append(self._scenery.see(self._picture, colours, self._flow, camera, ids, seconds))
        while len(self._past) > 3 and len(self._past) * seconds > _PAST[0]:
            self._past.popleft()
        sight = self._past[-1]
        for episode in self._episodes:
            episode.follow(sight)
        self._find_starts(self._scenery, sight)
        causes = self._find_changes(self._scenery, sight, tracking)
        for episode in self._episodes:
            causes += self._review(episode, sight, tracking, transport)
        self._episodes = [
            episode
            for episode in self._episodes
            if (not episode.suffered.faded if episode.track else episode.age < _PROBATION and not episode.thing.lost)
        ]
        return Handling(self._contacts(), self._imprints(), tuple(causes))

    def _find_starts(self, scenery: Scenery, sight: Sight) -> None:
        known = np.zeros_like(sight.odd)
        for episode in self._episodes:
            if not episode.thing.lost and (episode.parted < _GRACE or episode.age < _PROBATION):
                known |= grown(episode.thing.mask(), 2)
        for thing, shift in lifted(scenery, sight, known):
            if cause := why_started(thing, shift, list(self._past)):
                self._episodes.append(_Episode(cause, scenery.picture, shift))

    def _find_changes(self, scenery: Scenery, sight: Sight, tracking: Tracking) -> list[Cause]:
        before, causes = scenery.picture, []
        for region in scenery.settle(sight):
            if np.count_nonzero(region) >= _THING and (found := why_changed(region, before, list(self._past))):
                causes += found
                if found[0].kind == "sets down":
                    episode = _Episode(found[0], before, 0j)
                    episode.thing, episode.taught, episode.actor.lost = Body(region, sight.colours), True, True
                    episode.track = self._id_for(episode, tracking)
                    self._episodes.append(episode)
        return causes

    def _review(self, episode: _Episode, sight: Sight, tracking: Tracking, transport: Transport) -> list[Cause]:
        thing, actor = episode.thing, episode.actor
        source = float(episode.parted == 0)
        area = 0 if episode.taught or thing.lost else np.count_nonzero(thing.mask())
        if not episode.track and area >= _THING and abs(episode.travel) > _PROOF:
            episode.track, source = self._id_for(episode, tracking), 1.0
        if not episode.track:
            return []
        episode.suffered.advance(thing, actor, source, sight.seconds, transport)
        episode.dealt.advance(actor, thing, REACTION * source, sight.seconds, transport)
        if area >= _THING and abs(episode.travel) > _CLEAR * area**0.5:
            episode.taught = True
            return [Cause(episode.kind, sight, thing.mask(), actor.mask() & ~thing.mask() & (not actor.lost))]
        return []

    def _id_for(self, episode: _Episode, tracking: Tracking) -> int:
        """The thing's own track if it has one, and not the one that it shares with its actor."""
        id = tracking.under(self._in_frame(episode.thing.mask()))
        taken = {other.track for other in self._episodes if other.listed}
        return self._tracker.new_id() if id in {0, episode.other} | taken else id

    def _in_frame(self, mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask.view(np.uint8) * np.uint8(255), self._shape[::-1]) > 127

    def _contacts(self) -> tuple[Contact, ...]:
        frame = Box(0, 0, *self._shape[::-1])
        return tuple(
            Contact(
                episode.kind,
                episode.track,
                episode.other or None,
                Box(*(round(side * self._cell) for side in bounds(episode.thing.mask()))) & frame,
                episode.suffered.psi,
            )
            for episode in self._episodes
            if episode.listed
        )

    def _imprints(self) -> tuple[Imprint, ...]:
        return tuple(
            mark.imprint(thing, other)
            for e in self._episodes
            for mark, thing, other in ((e.suffered, e.thing, e.actor), (e.dealt, e.actor, e.thing))
            if not mark.faded
        )
