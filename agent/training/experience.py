"""What is remembered of each frame, and which memories a step replays."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..checkpoint import Arrays
from ..frames import Region
from ..inference.observer import Observation
from ..inference.witness import Frame
from ..replay.buffer import ReplayBuffer
from ..replay.crops import make_crop, shows_motion
from ..replay.handlings import handling_view
from ..replay.scrubbing import scrubbed
from ..replay.views import MOVERS, NO_TRACK, make_view, packed
from ..teaching.lessons import Named
from ..teaching.teacher import Teacher
from ..tracking.causes import Cause
from .schedule import CLICKED, CLICKED_AT_FIRST, HANDLED, LABELLED, RECENT_CROPS, RECENT_VIEWS

_LONGEST_INTERVAL = 1.3  # Usual steps. A frame from further ahead would teach the one-step forecast to blur.
_ACTIVITY_SPAN = 50  # Crops.
_ASTIR = 0.2  # Cells per frame. What moves faster and is no track may yet be a thing.


class Experience:
    def __init__(self, teacher: Teacher, rng: np.random.Generator) -> None:
        self._teacher, self._rng = teacher, rng
        self.crops = ReplayBuffer("glimpse", recent=32, lasting=128, turnover=0.01, rng=rng)
        self.views = ReplayBuffer("view", recent=24, lasting=128, turnover=0.03, rng=rng)
        self.handlings = ReplayBuffer("handling", recent=8, lasting=64, turnover=0.1, rng=rng)
        self._offered: tuple[Frame, Named, Sequence[Cause]] | None = None
        self._noted = 0
        self._stand_in = False  # Whether the only crop is of one frame, from which the predictor learns nothing.
        self.activity = 1.0  # The share of recent crops that showed motion.

    def __bool__(self) -> bool:
        return bool(self.crops and self.views)

    def offer(self, frame: Frame, named: Named, causes: Sequence[Cause]) -> None:
        """A frame to remember. That waits for the next step, where it can run beside inference."""
        self._offered = frame, named, causes

    def catch_up(self) -> None:
        if self._offered is not None:
            (frame, named, causes), self._offered = self._offered, None
            for cause in causes:
                self.handlings.add(handling_view(cause, self._teacher.eyes.general(cause.sight.picture)))
            observation = frame.observation
            self._remember_crop(observation)
            if not observation.intervals[1]:
                self._note_activity(False)
            if observation.intervals[1] or not self.views:
                self._remember_view(frame, named)

    def _note_activity(self, moving: bool) -> None:
        self._noted += 1
        self.activity += (1 / min(self._noted, _ACTIVITY_SPAN)) * (moving - self.activity)

    def _remember_crop(self, observation: Observation) -> None:
        digest, intervals = observation.digest, observation.intervals
        if digest.summary["age"] == 3 and all(intervals) and intervals[1] < _LONGEST_INTERVAL:
            crop = make_crop(*digest.crop, intervals)
            moving = shows_motion(crop)
            if self._stand_in:
                self.crops.discard(lambda other: not other["pace"].all())
            self.crops.add(crop, worth_keeping=moving)
            self._stand_in = False
            self._note_activity(moving)
        elif not self.crops:
            self.crops.add(make_crop(*digest.crop, (0, 0)), worth_keeping=False)
            self._stand_in = True

    def _remember_view(self, frame: Frame, named: Named) -> None:
        observation, moment = frame.observation, frame.moment
        eventful = any(track.moving and track.id not in named.resting for track in named.tracking.tracks)
        if not self.views or (observation.key and (eventful or named.clicked)):
            pictures = np.stack([moment.thumbnail, (observation.earlier if frame.follows else moment).thumbnail])
            general = observation.general()
            view = make_view(
                pictures,
                **_followed(frame, named),
                travel=observation.digest.travel,
                size=moment.size,
                general=general and packed(general[0]),
            )
            if eventful or not self.views:
                self.views.add(view, worth_keeping=eventful)
            self._add_labelled_view(view, named.clicked)

    def name_track(self, track: int, name: int) -> None:
        """A click also names its thing in remembered views."""
        labelled_views = self._teacher.labelled_views
        showing = {id(view["pictures"]): view for view in (*self.views, *labelled_views) if track in view["tracks"]}
        labelled_views.discard(lambda view: track in view["tracks"])
        for view in showing.values():
            self._add_labelled_view(view, {track: name})

    def scrub(self, regions: list[Region]) -> None:
        """Crops do not say where they were cut, so they all go. Each later frame brings a new one."""
        self.catch_up()
        self.crops.discard(lambda _: True)
        for views in (self.views, self.handlings):
            views.rewrite(partial(scrubbed, regions=regions))

    def _add_labelled_view(self, view: Arrays, clicked: Mapping[int, int]) -> None:
        """Only a click names a track here. Recognition would store its mistakes as samples."""
        pairs = zip(view["tracks"], view["names"], strict=True)
        names = np.array([clicked.get(track, name) for track, name in pairs], view["names"].dtype)
        if names.any():
            # A thing that rests for hours must not crowd out its other poses.
            worthy = bool(names[view["moving"]].any()) or not self._teacher.labelled_views.full
            self._teacher.labelled_views.add({**view, "names": names}, worth_keeping=worthy)

    def draw_crop(self) -> Arrays:
        return self.crops.draw(RECENT_CROPS)

    def draw_view(self) -> Arrays:
        return self._teacher.eyes.completed(self._choose_view())

    def _choose_view(self) -> Arrays:
        teacher, choice = self._teacher, self._rng.random()
        if teacher.clicks and choice < (CLICKED if teacher.labelled_views else CLICKED_AT_FIRST):
            return teacher.draw_sample()
        labelled = teacher.labelled_views and choice < LABELLED
        unlabelled = self.handlings if self.handlings and self._rng.random() < HANDLED else self.views
        return (teacher.labelled_views if labelled else unlabelled).draw(RECENT_VIEWS)


def _followed(frame: Frame, named: Named) -> dict[str, Any]:
    """The tracks as a view holds them. What is known by look alone is left open, lest mistakes teach themselves."""
    moment, travel = frame.moment, frame.observation.digest.travel
    tracks = [track for track in named.tracking.tracks if track.id not in named.resting]
    tracks = sorted(tracks, key=lambda track: (track.id not in named.clicked, not track.moving, -track.area))[:MOVERS]
    movers, ids, moving = (
        np.zeros((MOVERS, *moment.grid), np.float32),
        np.full(MOVERS, NO_TRACK),
        np.zeros(MOVERS, bool),
    )
    for slot, track in enumerate(tracks):
        movers[slot], ids[slot], moving[slot] = moment.on_grid(moment.ids == track.id), track.id, track.moving
    astir = np.abs(travel - np.median(travel[:, ::4, ::4], (1, 2), keepdims=True)).max(0) > _ASTIR
    doubtful = (moment.on_grid(moment.ids > 0) > 0) | (astir & (named.tracking.camera_speed < 0.5))
    return {"movers": movers, "tracks": ids, "moving": moving, "known": movers.any(0) | ~doubtful}
